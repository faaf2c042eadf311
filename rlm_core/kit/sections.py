"""Where a span lies in its document: in which definition, commit or table, or under which headings."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

from ..errors import InputError
from ..text.corpus import Corpus, Document, Span
from .code.definitions import Definition, Parsed, parse_code, piece_at, pieces
from .formats.content_types import content_type
from .formats.git_log import commit_start, git_sections, is_git_log
from .formats.headings import KINDS, find_headings, markdown_blocks
from .formats.json_text import speaker_of
from .formats.table_filtering import MARKDOWN_TABLE
from .formats.tables import table_of

Section = tuple[int, tuple[str, ...]]

_BLOCK = 64 << 20
_MOST_SCANNED, _REACH = 8 << 20, 1 << 19
_CLEAR_HEADING = re.compile(rb"\n\n(?=#{1,6} [^\n]++\n\n)")
_LONGEST_TITLE = 80
_MOST_KEPT = 1024


@dataclass
class _Structure:
    """What is known of a document so far. `regions` has the sections of each stretch that was read."""

    kind: str
    regions: dict[tuple[int, int], list[Section]] = field(default_factory=dict)
    tables: list[tuple[int, int, str]] | None = None

    def sections_in(self, region: Span) -> list[Section]:
        if (found := self.regions.get(region[1:])) is None:
            if self.kind == "code":
                found = _scopes(next(parse_code([region])))
            elif self.kind == "git":
                found = list(git_sections(region))
            else:
                found = list(_headings(region, self.kind))
            self.regions[region[1:]] = found
        return found

    def name(self, titles: Sequence[str]) -> str:
        return ("." if self.kind == "code" else " > ").join(titles)


# A stored text is a new corpus each time that it is opened, so it is known by its path.
_STORED: dict[tuple[Any, ...], _Structure] = {}
_IN_MEMORY: WeakKeyDictionary[Corpus, dict[tuple[Any, ...], _Structure]] = WeakKeyDictionary()


def sections(document: Document) -> Sequence[Section]:
    """Where each heading, commit or definition starts, with its title after those above it.

    Where a definition ends, the one around it starts again; at the top level, with no titles.
    """
    if (structure := _structure(document)).kind != "code":
        return structure.sections_in(document.whole)
    if (spans := pieces(document))[1:]:
        prepare_sections(spans)
    return [section for piece in spans for section in structure.sections_in(piece)]


def section_of(span: Span, *, nearby: bool = False) -> str:
    """The definition around a span, its path of headings or its commit, or its speaker.

    With `nearby`, an enormous text is read back at most a megabyte for headings.
    """
    structure = _structure(document := span.document)
    is_code = structure.kind == "code"
    region = _region(document, structure.kind, span.start) if nearby or is_code else document.whole
    found = structure.sections_in(region)
    if not (number := bisect_right(found, span.start, key=itemgetter(0))):
        return "" if is_code else speaker_of(span)
    start, titles = found[number - 1]
    if span.corpus.origins:  # A line that was filtered out may have been a nearer heading.
        start = document.entry.start if is_code else start
        numbers = Span(span.corpus, start, span.start + 1).numbers()
        if numbers[-1] - (1 if is_code else numbers[0]) != len(numbers) - 1:
            return ""
    return structure.name(titles)


def section_name(document: Document, titles: Sequence[str]) -> str:
    """A section's titles as one, such as `Class.method` or `Guide > Install`."""
    return _structure(document).name(titles)


def prepare_sections(spans: Iterable[Span]) -> None:
    """Parse the source files of many spans on all cores, before `section_of` is asked about each."""
    wanted: dict[Span, _Structure] = {}
    for span in spans:
        if (structure := _structure(document := span.document)).kind == "code":
            piece = piece_at(document, span.start)
            wanted |= {} if piece[1:] in structure.regions else {piece: structure}
    for (piece, structure), found in zip(wanted.items(), parse_code(wanted), strict=True):
        structure.regions[piece[1:]] = _scopes(found)


def header_of(span: Span) -> str:
    """The header of the table among whose rows a span starts, or an empty string."""
    structure = _structure(document := span.document)
    if (tables := structure.tables) is None:
        tables = structure.tables = list(_tables(document, structure.kind))
    number = bisect_right(tables, span.start, key=itemgetter(0))
    return tables[number - 1][2] if number and span.start < tables[number - 1][1] else ""


def _structure(document: Document) -> _Structure:
    corpus, entry = document.corpus, document.entry
    kept = _STORED if corpus.path else _IN_MEMORY.setdefault(corpus.complete(), {})
    key = corpus.path, entry.source, entry.start, entry.end, entry.kind
    if (found := kept.get(key)) is None:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        kept[key] = found = _Structure(
            "git" if is_git_log(document.whole) else content_type(document)
        )
    return found


def _region(document: Document, kind: str, offset: int) -> Span:
    """The stretch that tells the section at an offset."""
    whole = document.whole
    if kind == "code":
        return piece_at(document, offset)
    if whole.size <= _MOST_SCANNED or kind not in (*KINDS, "git"):
        return whole
    block, index = offset - (offset - whole.start) % _REACH, whole.corpus.index
    start = index.line_begin(max(block - _REACH, whole.start))
    if kind == "git":
        start = commit_start(whole, block)
    elif kind == "markdown" and start > whole.start:  # It must not start inside a fence.
        clear = _CLEAR_HEADING.search(whole.corpus.data, start, block)
        start = clear.end() if clear else start
    # A title may be settled by the lines after it, as a commit's is.
    return whole.cut(max(start, whole.start), block + _REACH + _REACH // 64)


def _scopes(parsed: Parsed | None) -> list[Section]:
    """A constant or a field of one line is no section of its own."""
    if parsed is None:
        return []
    piece, definitions, _ = parsed
    paths: dict[int, tuple[str, ...]] = {}
    outer: list[Definition] = []

    def close(offset: int) -> None:
        while outer and outer[-1].end <= offset:
            end = outer.pop().end
            paths[end] = outer[-1].path if outer else ()

    for each in definitions:
        if not each.is_value or piece.corpus.data.find(b"\n", each.at, each.end - 1) >= 0:
            close(each.start)
            outer.append(each)
            paths[each.start] = each.path
    close(piece.end)
    paths.pop(piece.document.entry.end, None)
    return list(paths.items())


def _headings(region: Span, kind: str) -> Iterator[Section]:
    path: dict[int, str] = {}
    for block in region.blocks(_BLOCK) if kind in KINDS else ():
        for offset, level, title in _levelled(block, kind):
            path = {n: above for n, above in path.items() if n < level}
            path[level] = title[:_LONGEST_TITLE]
            yield offset, tuple(path.values())


def _levelled(block: Span, kind: str) -> Iterator[tuple[int, int, str]]:
    """The offset, the level and the title of each heading. A chapter is below a book or a part."""
    if kind == "text":
        for offset, line in find_headings(block, kind):
            yield offset, int(line.startswith((b"CHAP", b"Chap"))), line.decode().strip()
        return
    for each in markdown_blocks(block):
        if title := re.sub(r"^#+(?:\s+|$)", "", each.title.decode()).strip():
            yield each.start, each.level, title


def _tables(document: Document, kind: str) -> Iterator[tuple[int, int, str]]:
    data, (_, start, end) = document.corpus.data, document.whole
    if kind == "table":
        with suppress(InputError):  # A broken table can still be searched.
            if (table := table_of(document)) and table.heading:
                yield table.body.start, end, table.heading.text
    elif kind == "markdown" and data.find(b"|", start, end) >= 0:
        for found in re.compile(MARKDOWN_TABLE).finditer(data, start, end):
            header = found[1].partition(b"\n")[0]
            yield found.start() + len(header), found.end(), header.decode().strip()
