"""A Python pattern, rewritten as byte patterns for Hyperscan.

The two dialects differ in many small ways, so nothing is passed through: the pattern is parsed by
`re` itself, and `re` is asked which characters each literal or set matches. What Hyperscan cannot
do (look-around, back-references, Unicode word boundaries) is widened, never narrowed.
"""

import re
from re import _constants as op  # type: ignore[attr-defined]
from typing import Any

from .character_classes import CHARACTER_NODES, REPEATS, Node, character_class

REST = r"[^\n]*"
_ENDS = (op.AT_END, op.AT_END_STRING)
# Hyperscan unrolls counted repeats, and takes seconds to compile long ones.
_MOST_UNROLLED = 2000


class HyperscanTranslation:
    """Each of `line_patterns` matches once, at its line feed, in every line that matches.

    If `exact`, there is one and it matches no other line; `match_pattern` then finds the match itself.
    """

    def __init__(self, tree: Any, is_ascii: bool) -> None:
        self.exact = True
        self._ascii = is_ascii
        flags, nodes = tree.state.flags, list(tree)
        main = self._line(nodes, flags)
        # What a top-level look-around demands must be somewhere in the line, too.
        demanded = [list(value[1]) for kind, value in nodes if kind is op.ASSERT]
        candidates = [main, *(self._line(inner, flags) for inner in demanded)]
        self.line_patterns = [p for p in candidates if self.exact or not re.match(p, "\n")]
        self.match_pattern = main.replace(REST + r"\n", "")

    def _line(self, nodes: list[Node], flags: int) -> str:
        """The nodes and then the rest of the line. Hyperscan takes `$` only as the line feed."""
        if not nodes:
            return REST + r"\n"
        kind, value = nodes[-1]
        if kind is op.AT and value in _ENDS:
            tail = r"\n"
        elif kind is op.SUBPATTERN:
            tail = self._line(list(value[3]), self._scoped(flags, value))
        elif kind is op.BRANCH:
            tail = f"(?:{'|'.join(self._line(list(branch), flags) for branch in value[1])})"
        else:
            return self._sequence(nodes, flags) + REST + r"\n"
        return self._sequence(nodes[:-1], flags) + tail

    def _sequence(self, nodes: list[Node], flags: int) -> str:
        return "".join(self._node(node, flags) for node in nodes)

    def _node(self, node: Node, flags: int) -> str:  # noqa: PLR0911
        kind, value = node
        if kind in CHARACTER_NODES:
            pattern, any_byte = character_class(node, flags, self._ascii).as_bytes
            self.exact &= any_byte is None
            return pattern
        if kind in REPEATS:
            self.exact &= kind is not op.POSSESSIVE_REPEAT
            return self._repeat(value[0], value[1], list(value[2]), flags)
        if kind is op.SUBPATTERN:
            return self._sequence(value[3], self._scoped(flags, value))
        if kind is op.BRANCH:
            return f"(?:{'|'.join(self._sequence(branch, flags) for branch in value[1])})"
        if kind is op.AT and value in (op.AT_BEGINNING, op.AT_BEGINNING_STRING):
            return "^"
        if kind is op.AT and value is op.AT_BOUNDARY and (self._ascii or flags & re.ASCII):
            return r"(?:\b)"
        self.exact = False
        if kind is op.ATOMIC_GROUP:
            return self._sequence(value, flags)
        return "" if kind in (op.AT, op.ASSERT, op.ASSERT_NOT) else REST

    def _repeat(self, least: int, most: int, nodes: list[Node], flags: int) -> str:
        body, weight = self._sequence(nodes, flags), 1
        if len(nodes) == 1 and nodes[0][0] in CHARACTER_NODES:
            if run := character_class(nodes[0], flags, self._ascii).as_bytes[1]:
                body, most = run, min(most * 4, op.MAXREPEAT)
            weight = 50 if body.startswith("(") else 1
        else:
            weight = 50 + len(body) // 4
        if not body or most == 0:
            return ""
        if (least if most == op.MAXREPEAT else most) * weight > _MOST_UNROLLED and most > 1:
            least, most, self.exact = min(least, max(1, 200 // weight)), op.MAXREPEAT, False
        return f"(?:{body}){{{least},{'' if most == op.MAXREPEAT else most}}}"

    def _scoped(self, flags: int, group: Any) -> int:
        _, added, removed, _ = group
        if added & (re.ASCII | re.UNICODE):
            # `re` does not always honour these in a group, so it gets the last word.
            flags, self.exact = flags & ~(re.ASCII | re.UNICODE), False
        return int((flags | added) & ~removed)
