"""The everyday chunkers."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .automatic import auto, stable
from .boundaries import regex
from .plain import chars, documents, lines, paragraphs
from .rows import records
from .sections import markdown
from .packing import tokens
from .syntax import code


@hookimpl
def rlm_chunkers() -> dict[str, Callable[..., Any]]:
    """Declare the chunkers."""
    by_count = (lines, chars, paragraphs, regex, records, documents)
    by_tokens = (tokens, markdown, code, stable, auto)
    return {chunker.__name__: chunker for chunker in (*by_count, *by_tokens)}
