"""Chunks of a fixed number of lines, characters, paragraphs or other units, which may overlap."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from rlm_core import Count, Document, InputError, Offset, Span, line_ends

_BLANK_LINES = re.compile(rb"\n(?>[ \t\r\f\v]*+\n)++")
_FEW = 200
_LEADING_SPACE = re.compile(rb"\s*")


def lines(document: Document, /, *, size: Count = 100, overlap: Offset = 0) -> Iterator[Span]:
    """Put `size` lines in each chunk."""
    return windows(document.whole, map(line_ends, document.whole.blocks()), size, overlap)


def chars(document: Document, /, *, size: Count = 4000, overlap: Offset = 0) -> Iterator[Span]:
    """Put `size` characters in each chunk."""
    step, rest = step_size(size, overlap), document.whole
    is_ascii = rest.length == rest.size

    def end_of(count: int) -> int:
        end = min(rest.start + count, rest.end)
        if is_ascii:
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
    """Put `size` paragraphs in each chunk. A blank line ends a paragraph."""
    whole, data = document.whole, document.corpus.data
    lead = _LEADING_SPACE.match(data, whole.start, whole.end)
    breaks = _BLANK_LINES.finditer(data, lead.end() if lead else whole.start, whole.end)
    return windows(whole, in_batches(found.end() for found in breaks), size, overlap)


def documents(document: Document, /) -> Iterator[Span]:
    """Make one chunk of each document."""
    yield document.whole


def step_size(size: int, overlap: int) -> int:
    """How far each chunk starts after the one before."""
    if overlap >= size:
        raise InputError(f"`overlap` must be less than `size`, so from 0 to {size - 1}.")
    return size - overlap


def windows(
    whole: Span, ends: Iterable[Sequence[int] | Any], size: int, overlap: int
) -> Iterator[Span]:
    """Chunks of `size` units. `ends` has the units' end offsets in batches, such as arrays."""
    step, seen, covered = step_size(size, overlap), 0, whole.start
    starts = deque([whole.start])
    for batch in ends:
        starts.extend(map(int, batch[(-seen - 1) % step :: step]))
        first = size - seen - 1
        for end in batch[first if first >= 0 else first % step :: step]:
            covered = int(end)
            yield Span(whole.corpus, starts.popleft(), covered)
        seen += len(batch)
    if covered < whole.end:
        yield Span(whole.corpus, starts[0], whole.end)


def in_batches(ends: Iterable[int]) -> Iterator[list[int]]:
    """Single offsets as `windows` takes them."""
    ends = iter(ends)
    while batch := list(islice(ends, 4096)):
        yield batch
