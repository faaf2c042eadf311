"""The definitions in source files. A file is parsed when it is first needed, on any free core."""

import marshal
import re
from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise, starmap
from typing import NamedTuple

import xxhash

from ...text.corpus import Corpus, Document, Span
from ..segments import by_segment
from ..worker_map import map_in_workers
from .grammars import MOST_PARSED_BYTES, grammar_of
from .tags import read_tags

_PIECE_BYTES = 1 << 18
_TOP_LEVEL = re.compile(rb"\n\n(?=[^\s})\]])")
_MOST_KEPT_FILES = 12_000
_TOO_SLOW = "Parsing a source file ran out of time. Leave it out with `glob` or `exclude`."
_VALUES = ("constant", "variable", "field", "property", "macro", "static", "prototype", "event")

# By a hash of the text, so that after an edit only the edited file is parsed again.
_KEPT: dict[tuple[object, int], bytes] = {}


class Definition(NamedTuple):
    """A function, class, constant and so on, with the comments and decorators above it.

    `at` is where its name is. `path` ends in that name, after those of what it belongs to, and
    `depth` counts the definitions around it.
    """

    start: int
    end: int
    at: int
    kind: str
    path: tuple[str, ...]
    depth: int

    @property
    def is_value(self) -> bool:
        """Whether it is a constant, a field or the like, rather than a function or a type."""
        return self.kind in _VALUES


class Parsed(NamedTuple):
    """What parsing found in a `piece` of a source file."""

    piece: Span
    definitions: list[Definition]
    edges: Sequence[int]

    def is_code(self, offset: int) -> bool:
        """Whether an offset is outside all comments and strings."""
        return bisect_right(self.edges, offset - self.piece.start) % 2 == 0


def piece_at(document: Document, offset: int) -> Span:
    """What is parsed to read an offset: the whole file, or of an enormous one some definitions."""
    whole = document.whole
    if whole.size <= MOST_PARSED_BYTES:
        return whole
    number = (offset - whole.start) // _PIECE_BYTES
    number -= offset < _cut(whole, number)
    return whole.cut(_cut(whole, number), _cut(whole, number + 1))


def pieces(document: Document) -> list[Span]:
    """All the pieces in which a source file is parsed."""
    whole = document.whole
    if whole.size <= MOST_PARSED_BYTES:
        return [whole]
    cuts = [_cut(whole, number) for number in range(whole.size // _PIECE_BYTES + 2)]
    return [whole.cut(start, end) for start, end in pairwise(cuts) if start < end]


def parse_code(spans: Iterable[Span]) -> Iterator[Parsed | None]:
    """What each piece holds, or None if it has no grammar or cannot be parsed."""
    return starmap(_unpack, _packed(spans))


def definitions(document: Document) -> list[Definition]:
    """The definitions of a source file in order, each before those inside it."""
    return [each for found in parse_code(pieces(document)) if found for each in found.definitions]


def parsed_ahead(documents: Iterable[Document]) -> Iterator[Document]:
    """The same documents. While the caller works on one, other cores parse those that follow."""
    own = [(document, pieces(document) if grammar_of(document) else []) for document in documents]
    parsed = _packed(span for _, spans in own for span in spans)
    for document, spans in own:
        deque(islice(parsed, len(spans)), 0)
        yield document


def outer_definitions(head: Span) -> Iterator[tuple[int, bytes]]:
    """The offset of each top-level function or type in a file's start, and its line up to its name."""
    data, hidden = head.corpus.data, 0
    for found in filter(None, parse_code([head])):
        for each in found.definitions:
            if each.start >= hidden and (not each.is_value or each.kind == "prototype"):
                hidden = hidden if each.kind == "module" else each.end
                start = max(data.rfind(b"\n", each.start, each.at) + 1, each.start)
                yield each.at, data[start : each.at] + each.path[-1].encode()


def symbol_index(
    corpus: Corpus, files: Sequence[Span]
) -> Iterator[tuple[Parsed | None, list[str]]]:
    """What each file holds, and the names in its code. It is kept with the text, file by file."""
    values = by_segment(corpus, "symbols-1", files, lambda new: _read(new, with_names=True))
    for span, (packed, names) in zip(files, values, strict=True):
        yield _unpack(span, _keep(_key(span), packed)), names.split()


def _cut(whole: Span, number: int) -> int:
    """The first start of a top-level paragraph, or else of a line, after so many pieces' bytes."""
    data, start = whole.corpus.data, min(whole.start + number * _PIECE_BYTES, whole.end)
    if number <= 0:
        return whole.start
    stop = min(start + _PIECE_BYTES, whole.end)
    if found := _TOP_LEVEL.search(data, start, stop):
        return found.end()
    return data.find(b"\n", start, stop) + 1 or whole.cut(start, start).start


def _packed(spans: Iterable[Span]) -> Iterator[tuple[Span, bytes]]:
    keyed = [(span, key := _key(span), _KEPT.get(key) if key[0] else b"") for span in spans]
    new = _read((span for span, _, packed in keyed if packed is None), with_names=False)
    for span, key, packed in keyed:
        yield span, _keep(key, next(new)[0]) if packed is None else packed


def _key(span: Span) -> tuple[object, int]:
    grammar = grammar_of(span.document)
    return grammar, xxhash.xxh3_128_intdigest(span.view) if grammar else 0


def _keep(key: tuple[object, int], packed: bytes) -> bytes:
    if len(_KEPT) >= _MOST_KEPT_FILES:
        _KEPT.clear()
    _KEPT[key] = packed
    return packed


def _read(spans: Iterable[Span], *, with_names: bool) -> Iterator[tuple[bytes, str]]:
    calls = ((bytes(s.view), tuple(grammar_of(s.document) or ()), with_names) for s in spans)
    return map_in_workers(read_tags, calls, _TOO_SLOW)


def _unpack(span: Span, packed: bytes) -> Parsed | None:
    if not packed:
        return None
    (tags, edges), base = marshal.loads(packed), span.start
    found = [Definition(base + a, base + b, base + c, d, e, f) for a, b, c, d, e, f in tags]
    return Parsed(span, found, array("I", edges))
