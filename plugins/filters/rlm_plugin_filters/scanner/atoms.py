"""The characters that one atom of a Python pattern matches, as `re` itself tells."""

import re
import sys
from array import array
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby
from re import _compiler, _constants as op, _parser  # type: ignore[attr-defined]
from typing import Any

Node = tuple[object, Any]

ATOMS = (op.LITERAL, op.NOT_LITERAL, op.ANY, op.IN)
REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)

_ASCII = "".join(map(chr, range(128))).replace("\n", "")
# No character above this has case, or is a digit or a space.
_PLAIN_FROM = 0x20000
_MOST_LISTED = 160
_NEVER = 0xFF  # Not a byte of UTF-8.


class Atom:
    """`pattern` matches the UTF-8 bytes of one character, and only the right ones if `exact`.

    An inexact one has `any_byte`, a class of all its bytes, which is faster to repeat.
    """

    def __init__(self, pattern: str, any_byte: str | None = None) -> None:
        self.pattern, self.any_byte, self.exact = pattern, any_byte, any_byte is None


def characters(node: Node, flags: int, is_ascii: bool) -> Atom:
    """What an atom matches in a line of ASCII, or of any text."""
    return _characters(*_hashable(node), flags, is_ascii)


@lru_cache(maxsize=4096)
def _characters(kind: object, value: Any, flags: int, is_ascii: bool) -> Atom:
    atom = _compiled((kind, value), flags)
    narrow = list(map(ord, atom.findall(_ASCII)))
    if is_ascii:
        return Atom(_class(narrow))
    if kind is op.LITERAL and not flags & re.IGNORECASE:
        wide = [chr(value)] if value > 127 and not 0xD800 <= value < 0xE000 else []
    elif _reaches_high(kind, value):
        return _widened(narrow, range(0xC2, 0xF5))
    else:
        wide = atom.findall(_characters_in(128, 0xD800) + _characters_in(0xE000, _PLAIN_FROM))
    if len(wide) > _MOST_LISTED:
        return _widened(narrow, {character.encode()[0] for character in wide})
    options = [_class(narrow)] if narrow or not wide else []
    for prefix, group in groupby(map(str.encode, wide), lambda encoded: encoded[:-1]):
        options.append("".join(map(_byte, prefix)) + _class(encoded[-1] for encoded in group))
    return Atom(options[0] if len(options) == 1 else f"(?:{'|'.join(options)})")


def ranges(node: Node, flags: int, is_ascii: bool) -> list[tuple[str, str]]:
    """The first and last character of each run that an atom matches."""
    return _ranges(_hashable(node), flags, is_ascii)


@lru_cache(maxsize=4096)
def _ranges(node: Node, flags: int, is_ascii: bool) -> list[tuple[str, str]]:
    if node[0] is op.LITERAL and not flags & re.IGNORECASE and 128 <= node[1] < 0xD800:
        return [] if is_ascii else [(chr(node[1]), chr(node[1]))]
    top = sys.maxunicode + 1 if not is_ascii and _reaches_high(*node) else _PLAIN_FROM
    blocks = [(0, 10), (11, 128)] + [(128, 0xD800), (0xE000, top)] * (not is_ascii)
    runs = _compiled(node, flags, repeated=True).findall
    return [(run[0], run[-1]) for block in blocks for run in runs(_characters_in(*block))]


def _hashable(node: Node) -> Node:
    kind, value = node
    return kind, tuple(value) if kind is op.IN else value


def _compiled(node: Node, flags: int, *, repeated: bool = False) -> Any:
    state = _parser.State()
    state.flags = flags
    tree = _parser.SubPattern(state, [node])
    if repeated:
        tree = _parser.SubPattern(state, [(op.MAX_REPEAT, (1, op.MAXREPEAT, tree))])
    return _compiler.compile(tree, flags)


def _reaches_high(kind: object, value: Any) -> bool:
    """Whether an atom, or part of a set, may match characters from `_PLAIN_FROM` on."""
    if kind is op.IN:
        return any(_reaches_high(*item) for item in value)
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
