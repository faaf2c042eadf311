"""The characters that a literal, a set or a dot in a Python pattern matches, as `re` itself tells."""

import re
import sys
from array import array
from collections.abc import Collection, Iterable
from functools import cache, cached_property, lru_cache
from itertools import groupby
from re import _compiler, _constants as op, _parser  # type: ignore[attr-defined]
from typing import Any

Node = tuple[object, Any]

CHARACTER_NODES = (op.LITERAL, op.NOT_LITERAL, op.ANY, op.IN)
REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)

_ASCII = "".join(map(chr, range(128))).replace("\n", "")
# No character above this has case, or is a digit or a space.
_UNCASED_FROM = 0x20000
_MOST_LISTED = 160
_NEVER = 0xFF  # Not a byte of UTF-8.


class CharacterClass:
    """What a literal, a set or a dot matches, in a line of ASCII or of any text."""

    def __init__(self, kind: object, value: Any, flags: int, is_ascii: bool) -> None:
        state = _parser.State()
        state.flags = flags
        single = _parser.SubPattern(state, [(kind, value)])
        run = _parser.SubPattern(state, [(op.MAX_REPEAT, (1, op.MAXREPEAT, single))])
        self._runs = _compiler.compile(run, flags).findall
        self._is_ascii, self._reaches_high = is_ascii, _reaches_high(kind, value)
        self._literal = value if kind is op.LITERAL and not flags & re.IGNORECASE else None

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        """The first and last code point of each run that it matches."""
        blocks = [(0, 10), (11, 128)]
        if not self._is_ascii:
            top = sys.maxunicode + 1 if self._reaches_high else _UNCASED_FROM
            blocks += [(128, 0xD800), (0xE000, top)]
        if (point := self._literal) is not None:
            return [(point, point) for start, stop in blocks if start <= point < stop]
        runs = (run for block in blocks for run in self._runs(_characters_in(*block)))
        return [(ord(run[0]), ord(run[-1])) for run in runs]

    @cached_property
    def as_bytes(self) -> tuple[str, str | None]:
        """A pattern for the UTF-8 bytes of one character, and None if it matches only the right ones.

        Otherwise the second item is a class of all those bytes, which is faster to repeat.
        """
        narrow = [ord(character) for character in "".join(self._runs(_ASCII))]
        if self._is_ascii:
            return _class(narrow), None
        if self._reaches_high and self._literal is None:
            return _widened(narrow, range(0xC2, 0xF5))
        points = (n for low, high in self.ranges if low > 127 for n in range(low, high + 1))
        wide = [chr(point).encode() for point in points]
        if len(wide) > _MOST_LISTED:
            return _widened(narrow, {encoded[0] for encoded in wide})
        options = [_class(narrow)] if narrow or not wide else []
        for prefix, group in groupby(wide, lambda encoded: encoded[:-1]):
            options.append("".join(map(_byte, prefix)) + _class(encoded[-1] for encoded in group))
        return options[0] if len(options) == 1 else f"(?:{'|'.join(options)})", None


_cached_class = lru_cache(maxsize=4096)(CharacterClass)


def character_class(node: Node, flags: int, is_ascii: bool) -> CharacterClass:
    """The class of a node whose kind is in `CHARACTER_NODES`."""
    kind, value = node
    return _cached_class(kind, tuple(value) if kind is op.IN else value, flags, is_ascii)


def _reaches_high(kind: object, value: Any) -> bool:
    """Whether a node, or part of a set, may match characters from `_UNCASED_FROM` on."""
    if kind is op.IN:
        return any(_reaches_high(*item) for item in value)
    if kind is op.LITERAL or kind is op.RANGE:
        return bool((value if kind is op.LITERAL else value[1]) >= _UNCASED_FROM)
    return not (kind is op.CATEGORY and value in (op.CATEGORY_DIGIT, op.CATEGORY_SPACE))


def _widened(narrow: list[int], leads: Collection[int]) -> tuple[str, str]:
    pattern = rf"(?:{_class(narrow)}|{_class(leads)}[\x80-\xbf]{{1,3}})"
    if len(leads) < 20:  # With its trailing bytes allowed anywhere, a rare class would be common.
        return pattern, pattern
    return pattern, _class([*narrow, *leads, *range(0x80, 0xC0)])


@cache
def _characters_in(start: int, stop: int) -> str:
    return array("I", range(start, stop)).tobytes().decode(f"utf-32-{sys.byteorder[0]}e")


def _class(members: Iterable[int]) -> str:
    ordered = sorted(members) or [_NEVER]
    if len(ordered) == 1:
        return _byte(ordered[0])
    runs = ([n for _, n in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0]))
    return f"[{''.join(f'{_byte(run[0])}-{_byte(run[-1])}' for run in runs)}]"


def _byte(value: int) -> str:
    """Hyperscan limits a pattern's length, so letters and digits stand for themselves."""
    return chr(value) if bytes([value]).isalnum() else rf"\x{value:02x}"
