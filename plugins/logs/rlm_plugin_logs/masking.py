"""Masking lines: each word that holds a digit is replaced by `MASK`.

This is the only step that touches every byte, so it works on whole blocks.
"""

import re
from typing import Literal

import numpy as np
import stringzilla
from numpy.typing import NDArray

from rlm_core import Span

MASK = b"\x01"
BLOCK = 1 << 18
LONGEST = 2048

# An HTTP status that tells of a failure stays.
_KEPT = (
    (b"HTTP/", rb'HTTP/[\d.]+\\?" ([45]\d\d)\b'),
    (b"tatus", rb'tatus(?:_?[cC]ode)?"?[=: ]+"?([45]\d\d)\b'),
)


def mask_lines(block: Span) -> list[bytes]:
    """The masked lines of a block of `BLOCK` that ends in a line feed, up to a bounded length."""
    text = bytes(block.view[: min(block.size - 1, BLOCK + 8 * LONGEST)])
    if b"\x1b" in text:  # A colour's code would take the word after it for part of a number.
        text = re.sub(rb"\x1b\[[\d;]*m", b"", text)
    codes = np.frombuffer(text, np.uint8)
    numerals = codes - 48 < 10
    words = ((codes | 32) - 97 < 26) | numerals | (codes - 45 < 2) | (codes == 95)  # - . _
    masked = _spread(numerals, words, "little") | _spread(numerals, words, "big")
    for sign, kept in _KEPT:
        if stringzilla.contains(text, sign):
            masked[[at for m in re.finditer(kept, text) for at in range(*m.span(1))]] = False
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
