"""The everyday filters."""

from rlm_core import Components, hookimpl

from .path_and_lines import lines, path
from .ranked_search import bm25
from .regex_search import regex, substring


@hookimpl
def rlm_filters() -> Components:
    """Declare the filters."""
    return {"regex": regex, "substring": substring, "bm25": bm25, "path": path, "lines": lines}
