"""Finding a source file's definitions, comments and strings. It runs in a worker process, and
imports nothing from rlm.
"""

import gc
import marshal
import re
import time
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

# The grammars name their nodes by common conventions, so these hold for all of them.
_NODES = {
    "lead": r"(?!doc_)\w*comment|decorator|attribute_item",
    "text": r"\w*(_content|string_fragment)|(jsx_)?text|regex_pattern|escape_sequence|string_start"
    r"|(raw|ansi_c|nowdoc|system_lib)_string|(verbatim_string|char|character|rune)_literal"
    r"|heredoc_body|shebang|hash_bang_line",
    "import": r"\w*import_(\w+_)?(statement|declaration)|\w*use_declaration|using_directive|preproc_include",
    "declared": r"(?!\w*(parameter|using|attribute))\w+_(declaration|definition|item|def)",
}
_KINDS = {"preproc": "macro", "const": "constant", "namespace": "module", "public": "field"}
# Patterns that gather the comments above a definition take quadratic time, and are not needed.
_DOCUMENTATION = r"(?m)\(comment\)\* @doc\s+\.|^\s*\(#\S+ @doc .*\)$"
_MODIFIERS = re.compile(rb"[\w \t*&]*")
_PUNCTUATION = re.compile(rb"[^\w\n]{0,80}(?:\n|\Z)")
_SPACED = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))
_PATH = re.compile(rb"[\w.-]*+(?>/[\w.-]++)++")
_CLASS_MACRO = re.compile(
    rb"(?:(?<=class )|(?<=struct ))[A-Z][A-Z\d_]++(?= +(?!final\b)\w+\s*(?:final\s*)?[:{])"
)
_STATEMENT = re.compile(rb"\n([ \t]*+)(?:(?:async +)?(def|class) +([\w\x80-\xff]+)|[\w@])")
_READ_BYTES, _LONGEST_LEAD, _LONGEST_NAME, _DEEPEST = 1 << 14, 200, 200, 12
_SECONDS, _SECONDS_A_BYTE = 2, 4e-6

Tag = tuple[int, int, int, str, tuple[str, ...]]
"""A definition's start and end, where its name is, its kind, and its name after its owners'."""


@cache
def load_language(module: str, function: str) -> "Language":
    """The grammar that a function of `tree_sitter_MODULE` gives."""
    from tree_sitter import Language  # noqa: PLC0415

    return Language(getattr(import_module(f"tree_sitter_{module}"), function)())


def read_tags(source: bytes, grammar: tuple[str, ...], with_names: bool) -> tuple[bytes, str]:
    """The definitions and the edges of comments and strings, packed; and the names in the code.

    Both are empty if parsing takes far longer than real code does.
    """
    from tree_sitter import Parser  # noqa: PLC0415

    language, query = _query(*grammar)
    deadline = time.process_time() + _SECONDS + _SECONDS_A_BYTE * len(source)

    if grammar[0] == "cpp":  # Its grammar takes `class EXPORTED Name {` for a function.
        source = _CLASS_MACRO.sub(lambda macro: b" " * len(macro[0]), source)

    def read(offset: int, _: object) -> bytes:
        return source[offset : offset + _READ_BYTES] if time.process_time() < deadline else b""

    tree = Parser(language).parse(read)
    if time.process_time() >= deadline:
        return b"", ""
    texts, imports, leads, tags = _captured(source, query, tree.root_node)
    edges = _edges(texts)
    if tree.root_node.has_error and grammar[0] == "python":
        tags = [tag for tag in tags if tag[3] not in ("function", "class")]
        tags += _by_indentation(source, edges, leads)
    definitions = list(_nested([_widened(source, tag, leads) for tag in tags]))
    names = _names(source, edges, imports) if with_names else ""
    return marshal.dumps((definitions, edges.tobytes())), names


def _captured(
    source: bytes, query: "Query", root: "Node"
) -> tuple[list[tuple[int, int]], list[bytes], dict[int, int], list[Tag]]:
    """The comments and strings, the imports, the leads and the tags.

    A lead is a comment or decorator on lines of its own. Its start is kept under its end.
    """
    from tree_sitter import QueryCursor  # noqa: PLC0415

    gc.disable()  # A match is several small objects, none of them in a cycle.
    matches = QueryCursor(query).matches(root)
    gc.enable()
    texts, imports, leads, tags = [], [], {}, dict[int, Tag]()
    for _, captures in matches:
        if nodes := captures.get("text"):
            if not nodes[0].child_count or nodes[0].type != "heredoc_body":
                texts.append(nodes[0].byte_range)
        elif nodes := captures.get("lead"):
            start, end = nodes[0].byte_range
            texts += [(start, end)] * ("comment" in nodes[0].type)
            if not source[(line := _line_start(source, start)) : start].strip():
                leads[source.find(b"\n", end - 1, end + _LONGEST_LEAD) + 1 or -1] = line
        elif nodes := captures.get("import"):
            imports.append(source[slice(*nodes[0].byte_range)])
        # Of the tags for one name, the most telling kind wins.
        elif (tag := _tag(source, captures)) and (
            tag[2] not in tags or tag[3] in ("function", "method", "class")
        ):
            tags[tag[2]] = tag
    return texts, imports, leads, list(tags.values())


def _by_indentation(source: bytes, edges: "array[int]", leads: dict[int, int]) -> Iterator[Tag]:
    """Python's functions and classes. After an unclosed bracket, its grammar loses their nesting."""
    outer: list[tuple[int, Tag]] = []
    for line in _STATEMENT.finditer(b"\n%b\n_" % source):
        start, indent = min(line.start(), len(source)), len(line[1])
        if start < len(source) and bisect_right(edges, start + indent) % 2:
            continue
        while outer and outer[-1][0] >= indent:
            tag, end = outer.pop()[1], start
            while leads.get(end, 0) > tag[2]:
                end = leads[end]
            yield tag[0], end, *tag[2:]
        if line[2]:
            kind = "class" if line[2] == b"class" else "function"
            outer.append((indent, (start, 0, line.start(3) - 1, kind, (line[3].decode(),))))


@cache
def _query(module: str, patterns: str, function: str, inherits: str) -> tuple["Language", "Query"]:
    from tree_sitter import Query  # noqa: PLC0415

    language, text = load_language(module, function), ""
    for name in filter(None, [module, inherits]):
        file = Path(import_module(f"tree_sitter_{name}").__path__[0], "queries", "tags.scm")
        text += re.sub(_DOCUMENTATION, "", file.read_text("utf-8")) if file.exists() else ""
    numbers = filter(language.node_kind_is_visible, range(language.node_kind_count))
    kinds = {language.node_kind_for_id(n) or "" for n in numbers if language.node_kind_is_named(n)}
    for capture, form in _NODES.items():
        own = (kind for kind in sorted(kinds) if re.fullmatch(form, kind))
        new = (kind for kind in own if capture != "declared" or f"({kind}" not in text + patterns)
        patterns += "".join(f"\n({kind}) @{capture}" for kind in new)
    query = Query(language, text + patterns)
    for number in range(query.pattern_count):  # Uses are found as words, which misses none.
        start, end = query.start_byte_for_pattern(number), query.end_byte_for_pattern(number)
        if start < len(text.encode()) and b"@definition" not in text.encode()[start:end]:
            query.disable_pattern(number)
    return language, query


def _tag(source: bytes, captures: dict[str, list["Node"]]) -> Tag | None:
    role = next((key for key in captures if key.startswith(("definition.", "declared"))), None)
    if role is None:
        return None
    node, kind = captures[role][0], role.partition(".")[2]
    name = captures["name"][0] if kind else node.child_by_field_name("name")
    if name is None or not name.is_named:
        return None
    kind = kind or _KINDS.get(word := node.type.partition("_")[0], word)
    if node.type.endswith(("_specifier", "declaration")) and _only_mentions(name.parent):
        return None
    if node.type == "function_declarator":
        if name.type == "parenthesized_declarator":  # A pointer to a function.
            return None
        node, kind = _around_declarator(node)
    *owners, name = _name_parts(name)
    if receiver := node.child_by_field_name("receiver"):
        owners += [part for part in _descendants(receiver) if part.type == "type_identifier"][:1]
    path = (source[slice(*part.byte_range)][:_LONGEST_NAME] for part in (*owners, name))
    names = tuple(part.decode(errors="replace") for part in path)
    return (*node.byte_range, name.start_byte, kind, names) if names[-1] else None


def _only_mentions(node: Any) -> bool:
    """Whether it is as in `enum colour c;`, which the queries of C take for a definition."""
    return bool(node.type.endswith("_specifier") and not node.child_by_field_name("body"))


def _around_declarator(node: Any) -> tuple["Node", str]:
    """The function that a declarator of C or C++ opens, or the prototype that it is in."""
    while node.type.endswith("declarator") and node.parent:
        node = node.parent
    kind = "function" if node.type == "function_definition" else "prototype"
    while node.parent and node.parent.type == "template_declaration":
        node = node.parent
    return node, kind


def _name_parts(node: Any) -> Iterator["Node"]:
    """The bare names in `Outer<T>::name`, `*name[3]` and the like."""
    while node.named_child_count:
        if scope := node.child_by_field_name("scope"):
            yield scope.child_by_field_name("name") or scope
        inner = node.child_by_field_name("name") or node.child_by_field_name("declarator")
        if not (inner or node.type.endswith("declarator")):
            break
        node = inner or node.named_children[-1]
    yield node


def _descendants(node: "Node") -> Iterator["Node"]:
    for child in node.named_children:
        yield child
        yield from _descendants(child)


def _line_start(source: bytes, offset: int) -> int:
    first = max(offset - _LONGEST_LEAD, 0)
    return source.rfind(b"\n", first, offset) + 1 or first


def _widened(source: bytes, tag: Tag, leads: dict[int, int]) -> Tag:
    """With the rest of its first and last line, and the comments and decorators just above it."""
    start, end = tag[:2]
    if _MODIFIERS.fullmatch(source, line := _line_start(source, start), start):
        start = line
        while start in leads:
            start = leads[start]
    if source[end - 1] != 10 and (rest := _PUNCTUATION.match(source, end)):
        end = rest.end()
    return start, end, *tag[2:]


def _nested(tags: list[Tag]) -> Iterator[tuple[Any, ...]]:
    """The tags in order, each inside or after the one before, with its whole path and its depth."""
    outer: list[tuple[Any, ...]] = []
    for start, end, at, kind, names in sorted(tags, key=lambda tag: (tag[0], -tag[1], tag[2])):
        # In `a, b int`, neither name is inside the other.
        while outer and (
            outer[-1][1] <= at or (*outer[-1][:2], outer[-1][3]) == (start, end, kind)
        ):
            ended = outer.pop()[1]
            start = max(start, ended) if ended <= at else start  # noqa: PLW2901 - It took a comment.
        limit, above = (outer[-1][1], outer[-1][4]) if outer else (end, ())
        outer.append((start, min(end, limit), at, kind, (above + names)[-_DEEPEST:], len(outer)))
        yield outer[-1]


def _edges(ranges: list[tuple[int, int]]) -> "array[int]":
    """The start and the end of each run of ranges, one after another."""
    edges = array("I")
    for start, end in sorted(ranges):
        if edges and start <= edges[-1]:
            edges[-1] = max(end, edges[-1])
        else:
            edges.extend((start, end))
    return edges


def _names(source: bytes, edges: "array[int]", imports: list[bytes]) -> str:
    """The words of the code; and, each after a slash, those of its imports and of paths in strings."""
    bounds = [0, *edges, len(source)]
    parts = list(map(source.__getitem__, map(slice, bounds, bounds[1:])))
    words = set(b" ".join(parts[::2]).translate(_SPACED).split())
    imported = b" ".join([*imports, *filter(_PATH.fullmatch, parts[1::2])]).translate(_SPACED)
    return b" /".join([b" ".join(words), *set(imported.split())]).decode(errors="replace")
