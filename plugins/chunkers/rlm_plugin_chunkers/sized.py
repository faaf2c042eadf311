"""Chunkers that need no structure: by tokens, and by document."""

from collections.abc import Iterator

from rlm_core import Count, Document, Offset, Span, fit

from .packing import SIZE, cost, fits
from .windows import step_of


def tokens(document: Document, /, *, size: Count = SIZE, overlap: Offset = 0) -> Iterator[Span]:
    """At most `size` tokens in each chunk, ending at a paragraph, line, sentence or word."""
    step, whole = step_of(size, overlap), document.whole
    previous = None
    for piece in [whole] if fits(whole, size) else fit(whole, step):
        yield piece._replace(start=_tail(previous, piece, size, overlap)) if previous else piece
        previous = piece if overlap else None


def _tail(previous: Span, piece: Span, size: int, overlap: int) -> int:
    """Where to start `piece` so that it repeats at most `overlap` tokens of the one before."""
    data, end, reach = piece.corpus.data, previous.end, overlap * 6
    while reach:
        tail = previous.cut(end - reach, end)
        if (found := cost(tail, size)) <= overlap and fits(tail._replace(end=piece.end), size):
            break
        reach = min(reach - 1, reach * overlap // max(found, overlap + 1))
    tail = previous.cut(end - reach, end)
    for mark in (b"\n", b". ", b" "):
        if (found := data.find(mark, tail.start, end - tail.size // 2)) >= 0:
            return found + len(mark)
    return tail.start


def documents(document: Document, /) -> Iterator[Span]:
    """One chunk for each document."""
    yield document.whole
