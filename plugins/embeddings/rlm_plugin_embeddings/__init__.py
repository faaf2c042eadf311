"""Search and comparison by meaning, with a local model or a provider's."""

try:
    from rlm_core import Components, hookimpl
except ImportError as error:
    raise ImportError(
        "This plugin needs rlm-framework in the same environment, from the same release or a newer "
        f"one. That is not on PyPI: run `pip install .` in its clone. The cause: {error}"
    ) from error

from .download import check_model, download_model
from .search import semantic
from .tools import embed, embed_context, prepare_semantic


@hookimpl
def rlm_filters() -> Components:
    """Declare the filter."""
    return {"semantic": semantic}


@hookimpl
def rlm_helpers() -> Components:
    """Declare what other plugins call."""
    return {"embed": embed, "prepare_semantic": prepare_semantic}


@hookimpl
def rlm_operations() -> Components:
    """Declare `rlm embed`."""
    return {embed_context.name: embed_context}


@hookimpl
def rlm_installers() -> Components:
    """Declare `rlm setup embeddings`."""
    return {"embeddings": download_model}


@hookimpl
def rlm_checks() -> Components:
    """Declare the line of `rlm doctor`."""
    return {"embeddings": check_model}
