"""Splitting text, and grouping items, under a limit on size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import xxhash

from ..text.corpus import Span
from ..text.tokens import cut_before

_T = TypeVar("_T")
_LEAST_FILL = 0.7


def grouped(
    items: Iterable[_T],
    limit: int,
    size: Callable[[_T], int],
    mark: Callable[[_T], bytes | memoryview | str],
) -> Iterator[list[_T]]:
    """Runs of items whose sizes sum to at most `limit`; a larger item stands alone.

    Filling each group to the brim would let one insertion shift every later group, and void their
    cached replies. So a group ends, among the places where it is nearly full, before the item
    whose `mark` has the least hash.
    """
    held: list[tuple[_T, int, int]] = []
    used = 0
    for item in items:
        marked = mark(item)
        digest = xxhash.xxh3_64_intdigest(marked.encode() if isinstance(marked, str) else marked)
        held.append((item, size(item), digest))
        used += held[-1][1]
        while used > limit and held[1:]:
            places, filled = [], 0
            for number in range(1, len(held)):
                filled += held[number - 1][1]
                places += [number] * (filled >= limit * _LEAST_FILL or number == len(held) - 1)
            cut = min(reversed(places), key=lambda place: held[place][2])
            yield [entry[0] for entry in held[:cut]]
            held = held[cut:]
            used = sum(entry[1] for entry in held)
    if held:
        yield [entry[0] for entry in held]


def filled_groups(
    items: Iterable[_T], most: int, limit: int, size: Callable[[_T], int]
) -> Iterator[list[_T]]:
    """Runs of at most `most` items, each as full as `limit` allows; a larger item stands alone."""
    group, used = list[_T](), 0
    for item in items:
        if group and (len(group) == most or used + size(item) > limit):
            yield group
            group, used = [], 0
        group.append(item)
        used += size(item)
    if group:
        yield group


def split(span: Span, size: int) -> Iterator[Span]:
    """Pieces of at most `size` bytes that end at paragraphs, lines, sentences or words."""
    while span.size:
        yield (piece := cut_before(span, size))
        span = Span(span.corpus, piece.end, span.end)
