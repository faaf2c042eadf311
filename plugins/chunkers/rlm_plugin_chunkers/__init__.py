"""The everyday chunkers."""

from rlm_core import Components, hookimpl

from .by_content_type import auto, stable
from .by_count import chars, documents, lines, paragraphs
from .by_heading import markdown
from .by_pattern import regex
from .by_record import records
from .by_syntax import code
from .by_tokens import tokens


@hookimpl
def rlm_chunkers() -> Components:
    """Declare the chunkers."""
    counting = (lines, chars, paragraphs, regex, records, documents)
    token_limited = (tokens, markdown, code, stable, auto)
    return {chunker.__name__: chunker for chunker in (*counting, *token_limited)}
