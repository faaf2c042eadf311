"""Chunks of at most a number of tokens: the `tokens` chunker, and packing whole units."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

from rlm_core import Count, Document, Offset, Span, check_cancelled, count_tokens, fit

from .by_count import step_size

SIZE = 4000

# Bounds on `count_tokens`: for a run of spaces, and for text such as "aAaA".
_MOST_BYTES_A_TOKEN, _MOST_TOKENS_A_BYTE = 50, 1.25
_DEEPEST_INDENT = 256


def tokens(document: Document, /, *, size: Count = SIZE, overlap: Offset = 0) -> Iterator[Span]:
    """Make chunks of at most `size` tokens that end at a paragraph, line, sentence or word."""
    step, whole = step_size(size, overlap), document.whole
    previous = None
    for piece in [whole] if fits(whole, size) else fit(whole, step):
        start = _overlap_start(previous, piece, size, overlap) if previous else piece.start
        yield piece._replace(start=start)
        previous = piece if overlap else None


def _overlap_start(previous: Span, piece: Span, size: int, overlap: int) -> int:
    """Where to start `piece` so that it repeats at most `overlap` tokens of the one before."""
    data, end, reach = piece.corpus.data, previous.end, overlap * 6
    while reach:
        tail = previous.cut(end - reach, end)
        found = token_cost(tail, size)
        if found <= overlap and fits(tail._replace(end=piece.end), size):
            break
        reach = min(reach - 1, reach * overlap // max(found, overlap + 1))
    tail = previous.cut(end - reach, end)
    for mark in (b"\n", b". ", b" "):
        if (found := data.find(mark, tail.start, end - tail.size // 2)) >= 0:
            return found + len(mark)
    return tail.start


def safe_bytes(tokens: int) -> int:
    """A length of text that surely has no more than so many tokens."""
    return int(tokens / _MOST_TOKENS_A_BYTE)


def token_cost(span: Span, size: int) -> int:
    """The most tokens that a span adds to the text before it. Above `size`, it is not exact."""
    corpus, start, end = span
    if end - start > size * _MOST_BYTES_A_TOKEN:
        return size + 1
    # Within a line, the last character before the span can make its first one dearer.
    joined = start > 0 and corpus.data[start - 1] != ord("\n")
    return count_tokens(corpus.data[start - joined : end])


def fits(span: Span, size: int) -> bool:
    """Whether a span has at most `size` tokens."""
    return span.size <= safe_bytes(size) or token_cost(span, size) <= size


def packed(
    span: Span, cuts: Sequence[int], size: int, split: Callable[[Span, int], Iterator[Span]]
) -> Iterator[Span]:
    """Tile a span with chunks that end at `cuts`. A unit larger than `size` goes to `split`."""
    corpus, start, stop = span
    at, used = start, 0
    while at < stop:
        check_cancelled()
        # Many small units are counted at once, as far as they are sure to fit.
        following = bisect_right(cuts, at)
        reach = max(following, bisect_right(cuts, at + safe_bytes(size - used), following) - 1)
        end = min(cuts[reach], stop) if reach < len(cuts) else stop
        needed = token_cost(Span(corpus, at, end), size)
        if used + needed > size and at > start:
            yield Span(corpus, start, at)
            start, used = at, 0
        if needed > size:
            yield from split(Span(corpus, at, end), size)
            start, needed = end, 0
        at, used = end, used + needed
    if start < stop:
        yield Span(corpus, start, stop)


def line_start(whole: Span, offset: int) -> int | None:
    """The start of an offset's line, if only indentation lies between them."""
    data = whole.corpus.data
    if offset == whole.start or data[offset - 1] == ord("\n"):
        return offset
    first = max(whole.start, offset - _DEEPEST_INDENT)
    before = data[first:offset].rstrip(b" \t")
    return first + len(before) if before.endswith(b"\n") else None
