"""Searching the lines of JSON as they read without their escapes."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from re import _constants as op  # type: ignore[attr-defined]
from typing import Any

from .character_classes import CHARACTER_NODES, Node
from .hyperscan_translation import REST, HyperscanTranslation
from .search import Data, Searcher, candidate_ends, compile_database, matching_keys, searcher

_LINE_FEED = re.compile(b"\n")
# Hardly any program escapes these, or the four letters beyond ASCII whose other case is among them.
_PLAIN = re.compile("[0-9A-Za-z_.,:-]")
_PLAIN_ESCAPED = r"\\u(?i:00(?:2[c-e]|3[0-9a]|[46][1-9a-f]|[57][0-9a]|5f)|013[01]|017f|212a)"
_ESCAPE = r"\\(?:r\\n|[^u\n]|u[0-9A-Fa-f]{4}(?:\\u[0-9A-Fa-f]{4})?)"


class _Prefilter(HyperscanTranslation):
    """Matches each line of JSON in which the pattern may match once the escapes are gone."""

    widened = False

    def _line(self, nodes: list[Node], flags: int) -> str:
        self.exact = False
        return f"(?:{self._sequence(nodes, flags)}|{_PLAIN_ESCAPED}){REST}\\n"

    def _node(self, node: Node, flags: int) -> str:
        if node[0] in (op.AT, op.ASSERT, op.ASSERT_NOT, op.GROUPREF, op.GROUPREF_EXISTS):
            self.widened = True
            return "" if node[0] is op.AT else super()._node(node, flags)
        pattern = super()._node(node, flags)
        if node[0] in CHARACTER_NODES and not _is_plain(node):
            self.widened = True
            return f"(?:{pattern}|{_ESCAPE})"
        return pattern

    def _repeat(self, least: int, _most: int, nodes: list[Node], flags: int) -> str:
        body = self._sequence(nodes, flags)
        return body and f"(?:{body}){'+' if least else '*'}"


def _is_plain(node: Node) -> bool:
    if node[0] is not op.LITERAL and (node[0] is not op.IN or node[1][0][0] is op.NEGATE):
        return False
    items = [node] if node[0] is op.LITERAL else node[1]
    if any(kind is op.CATEGORY for kind, _ in items):
        return False
    ends = ((value, value) if kind is op.LITERAL else value for kind, value in items)
    return all(_PLAIN.match(chr(n)) for low, high in ends for n in range(low, high + 1))


@lru_cache(maxsize=16)
def _prefilter(tree: Any, is_ascii: bool) -> Any:
    translation = _Prefilter(tree, is_ascii)
    if not translation.widened:  # It gains only where a plain character is escaped.
        return _plain_escapes()
    return compile_database(translation.line_patterns[:1])


@lru_cache(maxsize=1)
def _plain_escapes() -> Any:
    return compile_database([f"{_PLAIN_ESCAPED}{REST}\\n"])


def with_escaped(
    search: Searcher, data: Data, ranges: Sequence[tuple[int, int]], base: int, found: "array[int]"
) -> "array[int]":
    """The offsets of a scan, with the further lines in some ranges that match without their escapes."""

    def scan(block: bytes) -> "array[int]":
        own = searcher(search.compiled, search.pattern, block.isascii())
        return own.scan(block, 0, len(block), 0)[0]

    more = {}
    for start, end in ranges:
        if data.find(b"\\", start, end) < 0:
            continue
        if database := _prefilter(search.tree, search.is_ascii):
            ends = candidate_ends(database, 1, memoryview(data)[start:end], start)
        else:
            ends = [each.start() for each in _LINE_FEED.finditer(data, start, end)]
        for last in ends:
            first = max(data.rfind(b"\n", start, last) + 1, start)
            known = bisect_left(found, base + first) < bisect_right(found, base + last)
            if not known and data.find(b"\\", first, last) >= 0:
                more[base + first] = _unescaped(data[first:last]) + b"\n"
    return array("q", sorted([*found, *matching_keys(more, scan)])) if more else found


def locate_escaped(search: Searcher, line: bytes) -> int:
    """Where in a line of JSON the first match without its escapes is, or 0."""
    from rlm_core import escaped_offsets  # noqa: PLC0415

    text = _unescaped(line) + b"\n"
    offset = searcher(search.compiled, search.pattern, text.isascii()).locate(text, 0, len(text), 0)
    return escaped_offsets(line)(offset)


def _unescaped(line: bytes) -> bytes:
    """It stays one line, so that `^` and `$` keep their meaning."""
    from rlm_core import unescape  # noqa: PLC0415 - Most searches never get here.

    return unescape(line).replace(b"\n", b" ")
