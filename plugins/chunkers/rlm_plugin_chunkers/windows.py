"""Grouping a document's units (lines, paragraphs, sections) into chunks that may overlap."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from rlm_core import InputError, Span


def step_of(size: int, overlap: int) -> int:
    """How far each chunk starts after the one before."""
    if overlap >= size:
        raise InputError(f"`overlap` must be less than `size`: 0 to {size - 1}.")
    return size - overlap


def windows(
    whole: Span, ends: Iterable[Sequence[int] | Any], size: int, overlap: int
) -> Iterator[Span]:
    """Chunks of `size` units. `ends` has the units' end offsets in batches, such as arrays."""
    step, seen, covered = step_of(size, overlap), 0, whole.start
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
