"""The everyday filters."""

from rlm_core import Components, hookimpl

from .path_and_lines import lines, path
from .ranked_search import bm25
from .regex_search import regex, substring
from .symbol_search import symbol


@hookimpl
def rlm_filters() -> Components:
    """Declare the filters."""
    return {each.__name__: each for each in (regex, substring, bm25, symbol, path, lines)}
