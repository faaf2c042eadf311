"""Masking lines: each word that holds a digit is replaced by `MASK`.

This is the only step that touches every byte, so it works on whole blocks.
"""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from itertools import count, takewhile
from typing import Literal

import numpy as np
import stringzilla
from numpy.typing import NDArray

from rlm_core import Corpus, Span, kept_for_segment, most_workers, segments, without_colours

MASK = b"\x01"
BLOCK = 1 << 18
LONGEST = 2048

# An HTTP status that tells of a failure stays.
_KEPT = (
    (b"HTTP/", rb'HTTP/[\d.]+\\?" [45]\d\d\b'),
    (b"tatus", rb'tatus(?:_?[cC]ode)?"?[=: ]+"?[45]\d\d\b'),
)


Masked = tuple[dict[int, bytes], bytes]
"""A block's distinct masked lines by their first places, and that place for each line, as int32."""


def masked_blocks(segment: Span) -> list[Masked]:
    """The masked lines of each of a segment's blocks of `BLOCK`."""
    kept: list[Masked] = kept_for_segment(segment, "masked", _mask_blocks)
    return kept


@contextmanager
def masking_ahead(corpus: Corpus) -> Iterator[None]:
    """While the block runs, another thread masks and keeps the segments of a large stored text."""
    done = threading.Event()

    def mask() -> None:
        for segment in takewhile(lambda _: not done.is_set(), segments(corpus)):
            if segment.size >= BLOCK:
                masked_blocks(segment)

    with ThreadPoolExecutor(1) as thread:
        if corpus.path and most_workers() > 1:
            thread.submit(copy_context().run, mask)  # What fails here is tried again when needed.
        try:
            yield
        finally:
            done.set()


def _mask_blocks(segment: Span) -> list[Masked]:
    blocks = []
    for lines in map(mask_lines, segment.blocks(BLOCK)):
        firsts: dict[bytes, int] = {}
        places = np.fromiter(map(firsts.setdefault, lines, count()), np.int32, len(lines))
        blocks.append((dict(zip(firsts.values(), firsts, strict=True)), places.tobytes()))
    return blocks


def mask_lines(block: Span) -> list[bytes]:
    """The masked lines of a block of `BLOCK`, up to a bounded length."""
    text = bytes(block.view[: min(block.size - (block.view[-1] == 10), BLOCK + 8 * LONGEST)])
    text = without_colours(text)  # A code would take the word after it for part of a number.
    codes = np.frombuffer(text, np.uint8)
    numerals = codes - 48 < 10
    words = ((codes | 32) - 97 < 26) | numerals | (codes - 45 < 2) | (codes == 95)  # - . _
    masked = _spread(numerals, words, "little") | _spread(numerals, words, "big")
    for sign, kept in _KEPT:
        if stringzilla.contains(text, sign):
            found = np.fromiter(map(re.Match.end, re.finditer(kept, text)), np.intp)
            masked[np.subtract.outer(found, [1, 2, 3])] = False
    shaped = codes * ~masked
    shaped[:1] += masked[:1]
    shaped[1:] += masked[1:] > masked[:-1]
    return shaped.tobytes().translate(None, b"\0\x02\x03\x04\x05\x06").split(b"\n")


def _spread(
    seeds: NDArray[np.bool_], runs: NDArray[np.bool_], order: Literal["little", "big"]
) -> NDArray[np.bool_]:
    """Each seed extended to the end ("little") or the start ("big") of the run that it is in.

    With one bit for each byte, the carry of a single long addition does the extending.
    """
    seed, run = (int.from_bytes(np.packbits(a, bitorder=order), order) for a in (seeds, runs))
    packed = (((run + seed) ^ run | seed) & run).to_bytes((len(runs) + 7) // 8, order)
    return np.unpackbits(np.frombuffer(packed, np.uint8), None, len(runs), order).view(np.bool_)
