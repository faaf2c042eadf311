"""Chunkers that count lines, characters or paragraphs."""

import re
from collections.abc import Iterator

from rlm_core import Count, Document, Offset, Span, line_ends

from .windows import in_batches, step_of, windows

_BLANK_LINES = re.compile(rb"\n(?:[ \t\r\f\v]*+\n)++")
_LEADING_SPACE = re.compile(rb"\s*")


def lines(document: Document, /, *, size: Count = 100, overlap: Offset = 0) -> Iterator[Span]:
    """`size` lines in each chunk."""
    return windows(document.whole, map(line_ends, document.whole.blocks()), size, overlap)


def chars(document: Document, /, *, size: Count = 4000, overlap: Offset = 0) -> Iterator[Span]:
    """`size` characters in each chunk."""
    step, rest = step_of(size, overlap), document.whole
    plain = rest.length == rest.size

    def end_of(count: int) -> int:
        if plain:
            return min(rest.start + count, rest.end)
        return rest.start + len(rest.head(count * 4).text[:count].encode())

    while rest.size:
        end = end_of(size)
        yield Span(rest.corpus, rest.start, end)
        if end == rest.end:
            return
        rest = Span(rest.corpus, end_of(step) if overlap else end, rest.end)


def paragraphs(document: Document, /, *, size: Count = 20, overlap: Offset = 0) -> Iterator[Span]:
    """`size` paragraphs in each chunk. Blank lines end a paragraph."""
    whole, data = document.whole, document.corpus.data
    lead = _LEADING_SPACE.match(data, whole.start, whole.end)
    breaks = _BLANK_LINES.finditer(data, lead.end() if lead else whole.start, whole.end)
    return windows(whole, in_batches(found.end() for found in breaks), size, overlap)
