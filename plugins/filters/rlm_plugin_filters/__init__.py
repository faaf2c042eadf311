"""The everyday filters."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .path_and_lines import lines, path
from .ranked_search import bm25
from .regex_search import regex, substring


@hookimpl
def rlm_filters() -> dict[str, Callable[..., Any]]:
    """Declare the filters."""
    return {"regex": regex, "substring": substring, "bm25": bm25, "path": path, "lines": lines}
