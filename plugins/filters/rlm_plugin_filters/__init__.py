"""The everyday filters."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .patterns import regex, substring
from .places import lines, path
from .ranked import bm25


@hookimpl
def rlm_filters() -> dict[str, Callable[..., Any]]:
    """Declare the filters."""
    return {"regex": regex, "substring": substring, "bm25": bm25, "path": path, "lines": lines}
