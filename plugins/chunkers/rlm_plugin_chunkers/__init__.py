"""The everyday chunkers."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .automatic import auto
from .boundaries import regex
from .plain import chars, lines, paragraphs
from .rows import records
from .sections import markdown
from .sized import documents, tokens
from .stable import stable
from .syntax import code


@hookimpl
def rlm_chunkers() -> dict[str, Callable[..., Any]]:
    """Declare the chunkers."""
    counted = (lines, chars, paragraphs, regex, records, documents)
    sized = (tokens, markdown, code, stable, auto)
    return {chunker.__name__: chunker for chunker in (*counted, *sized)}
