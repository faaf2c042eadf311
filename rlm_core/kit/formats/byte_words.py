"""Many short texts as integers of eight bytes, so that numpy can compare them all at once."""

from collections.abc import Iterable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

LONGEST = 64
PADDING = bytes(LONGEST + 8)
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], "<u8")
"""For each number from 0 to 8, a mask that keeps so many bytes of a word."""
_MIX = np.uint64(0x9E3779B97F4A7C15)


def words_of(data: bytes, starts: Array, ends: Array) -> list[Array]:
    """The first 8 bytes of each text, then the next 8, up to `LONGEST`. `data` ends in `PADDING`."""
    sizes, anywhere = ends - starts, np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    places = range(0, min(max(sizes.max(initial=0), 1), LONGEST), 8)
    return [anywhere[starts + at] & FIRST_BYTES.take(sizes - at, mode="clip") for at in places]


def hashes_of(words: Iterable[Array], count: int, seed: int = 0) -> Array:
    """A hash of each of `count` texts."""
    hashes = np.full(count, seed, np.uint64)
    for word in words:
        hashes = ((hashes >> np.uint64(29)) ^ hashes ^ word) * _MIX
    return hashes
