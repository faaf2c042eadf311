"""Loaders for PDF, Office files, HTML, notebooks and archives."""

from collections.abc import Callable

from rlm_core import File, Loaded, hookimpl

from . import loaders


@hookimpl
def rlm_loaders() -> dict[str, Callable[[File], Loaded]]:
    """Declare the loaders."""
    return {
        "pdf": loaders.pdf,
        "office": loaders.office,
        "html": loaders.html,
        "notebook": loaders.notebook,
        "archive": loaders.archive,
    }
