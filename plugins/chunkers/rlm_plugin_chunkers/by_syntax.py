"""The chunker for source code."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

from rlm_core import Count, Document, Span, fit, language

from .by_tokens import SIZE, fits, line_start, packed

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# Each language's module is `tree_sitter_NAME`; the second name is its function for the grammar.
_GRAMMARS = {
    name: (name, "language") for name in "bash c cpp go java javascript python ruby rust".split()
} | {
    "csharp": ("c_sharp", "language"),
    "php": ("php", "language_php"),
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
}
# A syntax tree is many times the size of its source, and files this large are generated.
_MOST_BYTES = 4 << 20
_DEEPEST = 24


def code(document: Document, /, *, size: Count = SIZE) -> Iterator[Span]:
    """Keep functions and classes whole, with their comments, in chunks of at most `size` tokens."""
    whole = document.whole
    if fits(whole, size):
        return iter([whole])
    name = "tsx" if document.source.endswith(".tsx") else language(document)
    if name not in _GRAMMARS or whole.size > _MOST_BYTES:
        return fit(whole, size)
    from tree_sitter import Parser  # noqa: PLC0415

    # A header file may be C or C++, and the grammar of C++ reads both.
    grammar = _grammar("cpp" if document.source.endswith(".h") else name)
    tree = Parser(grammar).parse(bytes(whole.view))
    return _split(whole, [tree.root_node], 0, whole, size)


@cache
def _grammar(name: str) -> "Language":
    from tree_sitter import Language  # noqa: PLC0415

    module, function = _GRAMMARS[name]
    return Language(getattr(import_module(f"tree_sitter_{module}"), function)())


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
