"""Reading a line's severity from its words, and whether it reports a change."""

from collections.abc import Sequence
from string import punctuation
from typing import NamedTuple

from .digest_types import ERROR, NORMAL, WARNING
from .masking import MASK


def _spellings(words: str) -> frozenset[bytes]:
    return frozenset(w.encode() for v in words.split() for w in (v, v.title(), v.upper()))


_LEVELS = {
    **dict.fromkeys(_spellings("trace debug dbg verbose fine info inf information notice"), NORMAL),
    **dict.fromkeys(_spellings("warn warning wrn"), WARNING),
    **dict.fromkeys(_spellings("error err fatal ftl severe crit critical emerg panic"), ERROR),
}
_LETTERS = {b"V": NORMAL, b"D": NORMAL, b"I": NORMAL, b"W": WARNING, b"E": ERROR, b"F": ERROR}
_NUMBERS = {b"40": WARNING, b"50": ERROR, b"60": ERROR} | {
    b"%d" % status: NORMAL if status < 500 else ERROR for status in range(400, 600)
}
_LEVEL_KEYS = _spellings("level lvl severity levelname loglevel")
_FAILURE = _spellings(
    "error fatal panic exception traceback fail fails failed failure denied refused timeout timed "
    "unable cannot unreachable unavailable crash crashed segfault killed abort aborted corrupt "
    "corrupted"
)
_CHANGE = _spellings(
    "config configuration reconfigured setting settings reload reloaded reloading deploy deployed "
    "deploying deployment rollout rollback upgrade upgraded upgrading migration migrated restart "
    "restarted restarting rotated flag enabled disabled changed switched switching failover applied "
    "installed revoked expired revert reverted"
)
_SPACES = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))

SIGNALS = frozenset([*_LEVELS, *_LETTERS, *_NUMBERS, *_LEVEL_KEYS, *_FAILURE, *_CHANGE])


class Traits(NamedTuple):
    """Lines that differ in any of these never share a template."""

    severity: int
    level: bytes
    status: bytes
    failure: bool
    change: bool


def words_of(masked: bytes) -> list[bytes]:
    """A masked line's words and masks, without punctuation."""
    return masked.translate(_SPACES).replace(MASK, b" \x01 ").split()


def traits_of(words: Sequence[bytes]) -> Traits:
    """A line is as severe as its stated level or HTTP status; with neither, as its words."""
    signals = SIGNALS.intersection(words)
    level = _level(words) if signals else b""
    status = max(signals & _NUMBERS.keys(), default=b"")
    failure = not _FAILURE.isdisjoint(signals)
    if level or status:
        severity = max(_LEVELS.get(level, 0), _LETTERS.get(level, 0), _NUMBERS.get(status, 0))
    else:
        named = any(word.endswith((b"Error", b"Exception")) for word in words[:8])
        severity = ERROR if failure or named else NORMAL
    return Traits(severity, level, status, failure, not _CHANGE.isdisjoint(signals))


def _level(words: Sequence[bytes]) -> bytes:
    """The first level in capitals or after a key such as `level`, or else one near the start."""
    before, early = MASK, b""
    for place, word in enumerate(words):
        if word in _LEVELS:
            if word.isupper() or before in _LEVEL_KEYS:
                return word
            early = early or (word if place < 12 else b"")
        elif word in _LETTERS and before == MASK and place < 10 and MASK in words[:2]:
            return word
        before = word
    return early
