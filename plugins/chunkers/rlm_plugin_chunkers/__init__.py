"""The everyday chunkers."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .boundaries import regex
from .plain import chars, lines, paragraphs


@hookimpl
def rlm_chunkers() -> dict[str, Callable[..., Any]]:
    """Declare the chunkers."""
    return {"lines": lines, "chars": chars, "paragraphs": paragraphs, "regex": regex}
