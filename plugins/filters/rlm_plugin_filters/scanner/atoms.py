"""The characters that one atom of a Python pattern matches, as a pattern over UTF-8 bytes."""

import re
import sys
from array import array
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby
from re import _compiler, _parser  # type: ignore[attr-defined]
from re import _constants as op  # type: ignore[attr-defined]
from typing import Any

Node = tuple[object, Any]

_ASCII = "".join(map(chr, range(128))).replace("\n", "")
# No character above this has case, or is a digit or a space.
_PLAIN_FROM = 0x20000
_MOST_LISTED = 160
_NEVER = 0xFF  # Not a byte of UTF-8.


class Atom:
    """`pattern` matches one character, and only the right ones if `exact`.

    An inexact one has `any_byte`, a class of all its bytes, which is faster to repeat.
    """

    def __init__(self, pattern: str, any_byte: str | None = None) -> None:
        self.pattern, self.any_byte, self.exact = pattern, any_byte, any_byte is None


def characters(node: Node, flags: int, is_ascii: bool) -> Atom:
    """What an atom matches in a line of ASCII, or of any text."""
    kind, value = node
    return _characters(kind, tuple(value) if kind is op.IN else value, flags, is_ascii)


@lru_cache(maxsize=4096)
def _characters(kind: object, value: Any, flags: int, is_ascii: bool) -> Atom:
    state = _parser.State()
    state.flags = flags
    atom = _compiler.compile(_parser.SubPattern(state, [(kind, value)]), flags)
    narrow = list(map(ord, atom.findall(_ASCII)))
    if is_ascii:
        return Atom(_class(narrow))
    items = value if kind is op.IN else [(kind, value)]
    if kind is op.LITERAL and not flags & re.IGNORECASE:
        wide = [chr(value)] if value > 127 and not 0xD800 <= value < 0xE000 else []
    elif any(_reaches_high(*item) for item in items):
        return _widened(narrow, range(0xC2, 0xF5))
    else:
        wide = atom.findall(_beyond_ascii())
    if len(wide) > _MOST_LISTED:
        return _widened(narrow, {character.encode()[0] for character in wide})
    options = [_class(narrow)] if narrow or not wide else []
    for prefix, group in groupby(map(str.encode, wide), lambda encoded: encoded[:-1]):
        options.append("".join(map(_byte, prefix)) + _class(encoded[-1] for encoded in group))
    return Atom(options[0] if len(options) == 1 else f"(?:{'|'.join(options)})")


def _reaches_high(kind: object, value: Any) -> bool:
    """Whether part of a set may match characters that `_beyond_ascii` leaves out."""
    if kind is op.LITERAL or kind is op.RANGE:
        return bool((value if kind is op.LITERAL else value[1]) >= _PLAIN_FROM)
    return not (kind is op.CATEGORY and value in (op.CATEGORY_DIGIT, op.CATEGORY_SPACE))


def _widened(narrow: list[int], leads: Iterable[int]) -> Atom:
    leads = list(leads)
    pattern = rf"(?:{_class(narrow)}|{_class(leads)}[\x80-\xbf]{{1,3}})"
    if len(leads) < 20:  # With its trailing bytes allowed anywhere, a rare class would be common.
        return Atom(pattern, pattern)
    return Atom(pattern, _class([*narrow, *leads, *range(0x80, 0xC0)]))


@cache
def _beyond_ascii() -> str:
    points = array("I", range(128, 0xD800)) + array("I", range(0xE000, _PLAIN_FROM))
    return points.tobytes().decode(f"utf-32-{sys.byteorder[0]}e")


def _class(members: Iterable[int]) -> str:
    ordered = sorted(members) or [_NEVER]
    if len(ordered) == 1:
        return _byte(ordered[0])
    runs = ([n for _, n in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0]))
    return f"[{''.join(f'{_byte(run[0])}-{_byte(run[-1])}' for run in runs)}]"


def _byte(value: int) -> str:
    return rf"\x{value:02x}"
