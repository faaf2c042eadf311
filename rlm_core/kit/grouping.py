"""Grouping items under a limit, so that a change to one leaves distant groups as they were."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import xxhash

from ..text.chunking import Chunk
from ..text.tokens import count_tokens, sample_tokens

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


def merged(chunks: Iterable[Chunk], tokens: int) -> Iterator[Chunk]:
    """Neighbouring chunks joined, also across documents, into ones of at most `tokens` tokens."""

    def size(chunk: Chunk) -> int:
        named = chunk.span.corpus.entries[1:2]
        label = count_tokens(chunk.span.document.source) + 3 if named else 0
        return sum(map(sample_tokens, chunk.spans)) + label

    for group in grouped(chunks, tokens, size, lambda chunk: chunk.span.head(256).view):
        end = max(chunk.span.end for chunk in group)
        yield group[0]._replace(span=group[0].span._replace(end=end))
