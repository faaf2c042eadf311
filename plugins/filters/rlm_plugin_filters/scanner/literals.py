"""Finding the few lines that have a string which every match must contain.

StringZilla uses the processor's widest instructions, and so finds a string several times as fast
as the wheels of Hyperscan do.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from re import _constants as op  # type: ignore[attr-defined]
from typing import Any

import stringzilla

from .character_classes import REPEATS, Node, character_class

# Every match contains at least one of them.
Literals = tuple[bytes, ...]

_MOST_ALTERNATIVES, _MOST_TRIED = 6, 3
# A string is given up on once it has occurred this often, and once more for so many bytes.
_FREE_HITS, _BYTES_PER_HIT = 16, 1 << 13


def required_literals(nodes: Any, flags: int, is_ascii: bool) -> list[Literals]:
    """Some strings, or choices among strings, that a parsed pattern needs. The longest are first."""
    few = (each for each in _required(nodes, flags, is_ascii) if len(each) <= _MOST_ALTERNATIVES)
    return sorted(few, key=lambda each: -min(map(len, each)))[:_MOST_TRIED]


def lines_with(literals: Literals, block: bytes) -> dict[int, bytes] | None:
    """Each line that has one of the strings, by the offset of its line feed. None if they are many."""
    lines = {}
    for literal in literals:
        end = count = 0
        while (at := stringzilla.find(block, literal, end)) >= 0:
            if (count := count + 1) > _FREE_HITS + at // _BYTES_PER_HIT:
                return None
            end = block.index(b"\n", at)
            lines[end] = block[block.rfind(b"\n", 0, at) + 1 : end + 1]
    return lines


def _required(nodes: Any, flags: int, is_ascii: bool) -> Iterator[Literals]:
    def only_character(node: Node) -> bytes:
        ranges = character_class(node, flags, is_ascii).ranges if node[0] is op.LITERAL else ()
        return chr(node[1]).encode() if ranges == [(node[1], node[1])] else b""

    for is_literal, run in groupby(map(only_character, nodes), bool):
        if is_literal:
            yield (b"".join(run),)
    for kind, value in nodes:
        is_group = kind is op.SUBPATTERN and not value[1] & (re.IGNORECASE | re.ASCII | re.UNICODE)
        if is_group or kind is op.ASSERT or (kind in REPEATS and value[0]):
            yield from _required(value[-1], flags, is_ascii)
        elif kind is op.BRANCH and len(value[1]) <= _MOST_ALTERNATIVES:
            branches = [required_literals(branch, flags, is_ascii) for branch in value[1]]
            if all(branches):
                yield tuple(literal for best, *_ in branches for literal in best)
