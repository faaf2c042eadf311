"""Cutting an enormous line into pieces that can be searched one by one, with the same result.

No attempt at a match gets past a character that no part of the pattern matches. So the line
can be cut at such a barrier, if both pieces keep it and the pattern cannot match nothing.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from mmap import mmap
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from .character_classes import CHARACTER_NODES, Node, character_class

_PIECE = 1 << 20


def split_long_line(
    data: bytes | mmap, start: int, end: int, tree: Any
) -> Iterator[tuple[int, int]]:
    """The start and end of each piece of the line `data[start:end]`."""
    barrier = _barrier(tree) if end - start > _PIECE else None
    while barrier and (found := barrier.search(data, start + _PIECE, end)):
        yield start, found.end()
        start = found.start()
    yield start, end


@lru_cache(maxsize=16)
def _barrier(tree: Any) -> re.Pattern[bytes] | None:
    if tree.getwidth()[0] == 0:
        return None
    # With either case of each letter, whatever flags a group may set.
    taken = {
        point
        for node in _character_nodes(tree)
        for own in (re.UNICODE, re.UNICODE | re.IGNORECASE, re.ASCII, re.ASCII | re.IGNORECASE)
        for low, high in character_class(node, own, True).ranges
        for point in range(low, high + 1)
    }
    free = bytes(point for point in range(128) if point not in taken and point != 10)
    return re.compile(b"[%s]" % re.escape(free)) if free else None


def _character_nodes(part: Any) -> Iterator[Node]:
    if isinstance(part, tuple) and part and any(part[0] is kind for kind in CHARACTER_NODES):
        yield part
    elif isinstance(part, tuple | list | _parser.SubPattern):
        for inner in part:
            yield from _character_nodes(inner)
