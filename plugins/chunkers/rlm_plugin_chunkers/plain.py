"""Chunkers that count lines, characters or paragraphs."""

import re
from collections.abc import Iterator

from rlm_core import Count, Document, Offset, Span, line_ends

from .windows import in_batches, step_of, windows

_BLANK_LINES = re.compile(rb"\n(?>[ \t\r\f\v]*+\n)++")
_FEW = 200
_LEADING_SPACE = re.compile(rb"\s*")


def lines(document: Document, /, *, size: Count = 100, overlap: Offset = 0) -> Iterator[Span]:
    """`size` lines in each chunk."""
    return windows(document.whole, map(line_ends, document.whole.blocks()), size, overlap)


def chars(document: Document, /, *, size: Count = 4000, overlap: Offset = 0) -> Iterator[Span]:
    """`size` characters in each chunk."""
    step, rest = step_of(size, overlap), document.whole
    plain = rest.length == rest.size

    def end_of(count: int) -> int:
        end = min(rest.start + count, rest.end)
        if plain:
            return end
        # Every byte is at most one character, so this never passes the mark.
        length = rest.corpus.index.characters_in
        count -= length(rest.start, end)
        while count > _FEW and end < rest.end:
            start, end = end, min(end + count, rest.end)
            count -= length(start, end)
        tail = rest.cut(end - 1, end + 4 * count + 4)  # From the last character that was counted.
        return tail.start + len(tail.text[: count + 1].encode())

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
