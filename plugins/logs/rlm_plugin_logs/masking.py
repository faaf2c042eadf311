"""Masking lines: each word that holds a digit is replaced by `MASK`.

This is the only step that touches every byte, so it works on whole blocks.
"""

import re
from string import ascii_letters, digits
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rlm_core import Span

MASK = b"\x01"
BLOCK = 1 << 18
LONGEST = 2048

_WORD = bytes(chr(byte) in f"{ascii_letters}{digits}_.-" for byte in range(256))
# Numbers that say how an event went stay: HTTP statuses, and the levels of glog and pino.
_KEPT = (
    (b"HTTP/", rb'HTTP/[\d.]+\\?" ([45]\d\d)\b'),
    (b"tatus", rb'tatus(?:_?[cC]ode)?"?[=: ]+"?([45]\d\d)\b'),
    (b'"level"', rb'"level": ?([456]0)\b'),
    (b"", rb"\n([IWEF])\d{4}(?:\d{4})? \d\d:"),
)


def mask_lines(block: Span) -> list[bytes]:
    """The masked lines of a block of `BLOCK` that ends in a line feed, up to a bounded length."""
    text = b"".join([b"\n", block.view[: min(block.size - 1, BLOCK + 8 * LONGEST)]])
    if b"\x1b" in text:  # A colour's code would take the word after it for part of a number.
        text = re.sub(rb"\x1b\[[\d;]*m", b"", text)
    codes = np.frombuffer(text, np.uint8)
    words, numerals = np.frombuffer(text.translate(_WORD), np.bool_), codes - 48 < 10
    masked = _spread(numerals, words, "little") | _spread(numerals, words, "big")
    for sign, kept in _KEPT:
        if sign in text:
            masked[[at for m in re.finditer(kept, text) for at in range(*m.span(1))]] = False
    shaped = codes * ~masked
    shaped[1:] += masked[1:] > masked[:-1]
    return shaped.tobytes().translate(None, b"\0\x02\x03\x04").split(b"\n")[1:]


def _spread(
    seeds: NDArray[np.bool_], runs: NDArray[np.bool_], order: Literal["little", "big"]
) -> NDArray[np.bool_]:
    """Each seed extended to the end ("little") or the start ("big") of the run that it is in.

    With one bit for each byte, the carry of a single long addition does the extending.
    """
    seed, run = (int.from_bytes(np.packbits(a, bitorder=order), order) for a in (seeds, runs))
    packed = (((run + seed) ^ run | seed) & run).to_bytes((len(runs) + 7) // 8, order)
    return np.unpackbits(np.frombuffer(packed, np.uint8), None, len(runs), order).view(np.bool_)
