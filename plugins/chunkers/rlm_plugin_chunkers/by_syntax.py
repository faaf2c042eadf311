"""The chunker for source code."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rlm_core import MOST_PARSED_BYTES, Count, Document, Span, fit, grammar_of, on_all_cores

from .by_tokens import SIZE, fits, line_start, packed, safe_bytes

if TYPE_CHECKING:
    from tree_sitter import Node

_DEEPEST = 24


def may_be_parsed(document: Document, *, size: int = SIZE) -> bool:
    """Whether a document is source code that may be too large for one chunk."""
    return safe_bytes(size) < document.whole.size <= MOST_PARSED_BYTES and bool(
        grammar_of(document)
    )


@on_all_cores(may_be_parsed)
def code(document: Document, /, *, size: Count = SIZE) -> Iterator[Span]:
    """Keep functions and classes whole, with their comments, in chunks of at most `size` tokens."""
    whole = document.whole
    if fits(whole, size):
        return iter([whole])
    if not (grammar := grammar_of(document)) or whole.size > MOST_PARSED_BYTES:
        return fit(whole, size)
    return _split(whole, [grammar.parse(bytes(whole.view)).root_node], 0, whole, size)


def _split(
    whole: Span, parents: Sequence["Node"], depth: int, span: Span, size: int
) -> Iterator[Span]:
    """Cut `span` between the children of `parents`, and go deeper where one is too large."""
    if not parents or depth > _DEEPEST:
        return fit(span, size)
    cuts = sorted({cut for parent in parents for cut in _cuts(whole, parent)})
    children = [child for parent in parents for child in parent.named_children]
    pieces = packed(span, cuts, size, partial(_descend, whole, children, depth))
    # Inside a definition, its opening lines then join the first of its parts.
    return packed(span, [piece.end for piece in pieces], size, fit)


def _descend(
    whole: Span, nodes: Sequence["Node"], depth: int, span: Span, size: int
) -> Iterator[Span]:
    first = bisect_right(nodes, span.start - whole.start, key=lambda node: node.end_byte)
    last = bisect_left(nodes, span.end - whole.start, key=lambda node: node.start_byte)
    return _split(whole, nodes[first:last], depth + 1, span, size)


def _cuts(whole: Span, parent: "Node") -> Iterator[int]:
    """The line starts of a node's children, but for those that belong to what is above them."""
    children, body = parent.named_children, parent.child_by_field_name("body")
    opening = (body or parent).start_byte
    for above, child in zip([None, *children], children, strict=False):
        start = line_start(whole, whole.start + child.start_byte)
        if start is None or child.start_byte <= opening:
            continue
        if not (above and _belongs_to_next(whole, above, start)):
            yield start


def _belongs_to_next(whole: Span, node: "Node", following: int) -> bool:
    """Whether a node is a decorator, or a comment on its own lines just above `following`."""
    if node.type in ("decorator", "attribute_item"):
        return True
    if "comment" not in node.type or line_start(whole, whole.start + node.start_byte) is None:
        return False
    return whole.corpus.data[whole.start + node.end_byte - 1 : following].count(b"\n") < 2
