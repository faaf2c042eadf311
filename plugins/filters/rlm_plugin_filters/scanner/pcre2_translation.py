"""A Python pattern, rewritten for PCRE2, whose compiled code is several times as fast as `re`.

As for Hyperscan, `re` parses the pattern and says what each set matches. Nothing is widened here:
what the two engines might backtrack through differently is left to `re`.
"""

import re
from array import array
from itertools import accumulate
from re import _constants as op  # type: ignore[attr-defined]
from typing import Any

import pcre2

from .character_classes import CHARACTER_NODES, REPEATS, Node, character_class

_WORD = op.IN, [(op.CATEGORY, op.CATEGORY_WORD)]
_FEW_STEPS = "(*LIMIT_MATCH=1000)"
_ON_AN_EMPTY_LINE = "" if re.search(r"\B", "") else "(?!^$)"  # It depends on Python's version.


class _UntranslatableError(Exception):
    """The engines may differ on this."""


class Pcre2Matcher:
    """Marks the matching lines of a whole block in one call."""

    def __init__(self, tree: Any, is_ascii: bool, *, gives_up_early: bool) -> None:
        self._ascii, self._groups = is_ascii, set[int]()
        self._marker: Any = None
        try:
            body = self._sequence(tree, tree.state.flags, True)
            whole = rf"{_FEW_STEPS * gives_up_early}(*LF)(?m)(?:{body}).*+\K\n".encode()
            self._marker = pcre2.compile(whole, 0 if is_ascii else pcre2.UNICODE)
        except (_UntranslatableError, RecursionError, pcre2.LibraryError):
            pass

    def line_ends(self, block: bytes, start: int, wanted: int) -> "tuple[array[int], int] | None":
        """The line feeds of the first `wanted` matching lines, plus `start`, and how many follow.

        None if another engine has to do it.
        """
        if self._marker is None or b"\0" in block:
            return None
        try:
            marked, total = self._marker.subn(b"\0", block)
        except pcre2.LibraryError:  # It ran out of stack or steps.
            return None
        sizes = map((1).__add__, map(len, marked.split(b"\0", wanted)))
        return array("q", accumulate(sizes, initial=start - 1))[1:-1], max(total - wanted, 0)

    def _sequence(self, nodes: Any, flags: int, once: bool) -> str:
        """`once` says that every match passes through these nodes exactly once."""
        return "".join(self._node(node, flags, once) for node in nodes)

    def _node(self, node: Node, flags: int, once: bool) -> str:  # noqa: PLR0911
        kind, value = node
        if kind in CHARACTER_NODES:
            return "." if kind is op.ANY else self._class(node, flags)
        if kind in REPEATS:
            return self._repeat(kind, value, flags)
        if kind is op.SUBPATTERN and not value[1] & (re.ASCII | re.UNICODE):
            number, added, removed, nodes = value
            body = self._sequence(nodes, (flags | added) & ~removed, once)
            self._groups |= {number} if once else set()
            return f"(?<g{number}>{body})" if once and number else f"(?:{body})"
        if kind is op.BRANCH:
            return f"(?:{'|'.join(self._sequence(branch, flags, False) for branch in value[1])})"
        if kind in (op.ASSERT, op.ASSERT_NOT):
            behind, sign = "<" if value[0] < 0 else "", "=" if kind is op.ASSERT else "!"
            return f"(?{behind}{sign}{self._sequence(value[1], flags, False)})"
        if kind is op.AT:
            return self._anchor(value, flags)
        ignore_case = flags & re.IGNORECASE
        if kind is op.GROUPREF and value in self._groups and (self._ascii or not ignore_case):
            return rf"(?{'i' if ignore_case else ''}:\k<g{value}>)"
        raise _UntranslatableError

    def _repeat(self, kind: object, value: Any, flags: int) -> str:
        least, most, nodes = value
        body = self._sequence(nodes, flags, False)
        single = len(nodes) == 1 and nodes[0][0] in CHARACTER_NODES
        if kind is op.POSSESSIVE_REPEAT and not single:
            raise _UntranslatableError
        manner = {op.MIN_REPEAT: "?", op.POSSESSIVE_REPEAT: "+"}.get(kind, "")
        count = f"{{{least},{'' if most == op.MAXREPEAT else most}}}{manner}"
        return body + count if single else f"(?:{body}){count}"

    def _anchor(self, which: object, flags: int) -> str:
        if which not in (op.AT_BOUNDARY, op.AT_NON_BOUNDARY):
            return "^" if which in (op.AT_BEGINNING, op.AT_BEGINNING_STRING) else "$"
        word = self._class(_WORD, flags & ~re.IGNORECASE)
        edge = r"\b" if self._ascii else f"(?(?<={word})(?!{word})|(?={word}))"
        return edge if which is op.AT_BOUNDARY else f"(?!{edge}){_ON_AN_EMPTY_LINE}"

    def _class(self, node: Node, flags: int) -> str:
        found = character_class(node, flags, self._ascii).ranges
        if len(found) == 1 and found[0][0] == found[0][1]:
            return _character(found[0][0])
        listed = "".join(f"{_character(low)}-{_character(high)}" for low, high in found)
        return f"[{listed}]" if listed else r"[^\s\S]"


def _character(point: int) -> str:
    return rf"\x{point:02x}" if point < 128 else chr(point)
