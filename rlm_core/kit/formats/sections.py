"""Where a span lies in its document: in which definition, commit or table, or under which headings."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ...errors import InputError
from ...text.corpus import Corpus, Document, Span
from ..code.definitions import Definition, parse_code, piece_at, pieces
from .content_types import content_type
from .git_log import commit_start, git_sections, is_git_log
from .headings import KINDS, find_headings
from .json_text import speaker_of
from .table_filtering import MARKDOWN_TABLE
from .tables import table_of

_T = TypeVar("_T")
Section = tuple[int, tuple[str, ...]]

_BLOCK = 64 << 20
_MOST_SCANNED, _REACH = 8 << 20, 1 << 20
_CLEAR_HEADING = re.compile(rb"\n\n(?=#{1,6} [^\n]++\n\n)")
_LONGEST_TITLE = 80
_MOST_KEPT = 2048

# A stored text is a new corpus each time that it is opened, so it is known by its path.
_STORED: dict[tuple[Any, ...], Any] = {}
_IN_MEMORY: WeakKeyDictionary[Corpus, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()


def sections(document: Document) -> Sequence[Section]:
    """Where each heading, commit or definition starts, with its title after those above it.

    Where a definition ends, the one around it starts again; at the top level, with no titles.
    """
    if _once(_kind, document.whole) != "code":
        return _once(_sections, document.whole)
    return [
        section
        for found in parse_code(pieces(document))
        if found
        for section in _scopes(found.piece, found.definitions)
    ]


def section_of(span: Span, *, nearby: bool = False) -> str:
    """The definition around a span, its path of headings or its commit, or its speaker.

    With `nearby`, an enormous text is read back only a megabyte or two for headings.
    """
    document = span.document
    is_code = _once(_kind, document.whole) == "code"
    found = _once(_sections, _region(document, span.start) if nearby or is_code else document.whole)
    if not (number := bisect_right(found, span.start, key=itemgetter(0))):
        return speaker_of(span)
    start, titles = found[number - 1]
    if span.corpus.origins:  # A line that was filtered out may have been a nearer heading.
        numbers = Span(
            span.corpus, document.entry.start if is_code else start, span.start + 1
        ).numbers()
        if numbers[-1] - (1 if is_code else numbers[0]) != len(numbers) - 1:
            return ""
    return section_name(document, titles)


def section_name(document: Document, titles: Sequence[str]) -> str:
    """A section's titles as one, such as `Class.method` or `Guide > Install`."""
    return ("." if _once(_kind, document.whole) == "code" else " > ").join(titles)


def prepare_sections(spans: Iterable[Span]) -> None:
    """Parse the source files of many spans on all cores, before `section_of` is asked about each."""
    code = (span for span in spans if _once(_kind, span.document.whole) == "code")
    wanted = dict.fromkeys(piece_at(span.document, span.start) for span in code)
    for found in filter(None, parse_code(p for p in wanted if _key(_sections, p) not in _kept(p))):
        _kept(found.piece)[_key(_sections, found.piece)] = _scopes(found.piece, found.definitions)


def header_of(span: Span) -> str:
    """The header of the table among whose rows a span starts, or an empty string."""
    tables = _once(_tables, span.document.whole)
    number = bisect_right(tables, span.start, key=itemgetter(0))
    return tables[number - 1][2] if number and span.start < tables[number - 1][1] else ""


def _once(compute: Callable[[Span], _T], span: Span) -> _T:
    kept, key = _kept(span), _key(compute, span)
    if (found := kept.get(key)) is None:
        kept[key] = found = compute(span)
    return found


def _kept(span: Span) -> dict[tuple[Any, ...], Any]:
    kept = _STORED if span.corpus.path else _IN_MEMORY.setdefault(span.corpus.complete(), {})
    if len(kept) >= _MOST_KEPT:
        kept.clear()
    return kept


def _key(compute: object, span: Span) -> tuple[Any, ...]:
    entry = span.document.entry
    return compute, span.corpus.path, entry.source, entry.kind, span.start, span.end


def _kind(whole: Span) -> str:
    return "git" if is_git_log(whole) else content_type(whole.document)


def _region(document: Document, offset: int) -> Span:
    """The stretch that tells the section at an offset."""
    whole = document.whole
    if (kind := _once(_kind, whole)) == "code":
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


def _sections(region: Span) -> list[Section]:
    if (kind := _once(_kind, region.document.whole)) == "code":
        return _scopes(region, found.definitions) if (found := next(parse_code([region]))) else []
    return list(git_sections(region) if kind == "git" else _headings(region, kind))


def _scopes(piece: Span, definitions: Sequence[Definition]) -> list[Section]:
    """A constant or a field of one line is no section of its own."""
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
    return [section for section in paths.items() if section[0] < piece.document.entry.end]


def _headings(region: Span, kind: str) -> Iterator[Section]:
    path: dict[int, str] = {}
    for block in region.blocks(_BLOCK) if kind in KINDS else ():
        for offset, mark in find_headings(block, kind):
            title = mark.decode().strip()
            level = int(kind == "text" and title.startswith(("CHAP", "Chap")))
            if kind == "markdown" and (hashes := re.match(r"#+\s+", title)):
                level, title = hashes[0].count("#"), title[hashes.end() :]
            elif kind == "markdown":
                underline = region.corpus.line_at(offset).end + 1
                level = 1 if region.corpus.data[underline : underline + 1] == b"=" else 2
            path = {n: above for n, above in path.items() if n < level}
            path[level] = title[:_LONGEST_TITLE]
            yield offset, tuple(path.values())


def _tables(whole: Span) -> list[tuple[int, int, str]]:
    """Where the rows of each table start and end, and its header."""
    (corpus, start, end), kind, tables = whole, _once(_kind, whole), []
    if kind == "table":
        with suppress(InputError):  # A broken table can still be searched.
            if (table := table_of(whole.document)) and table.heading:
                tables.append((table.body.start, end, table.heading.text))
    elif kind == "markdown" and corpus.data.find(b"|", start, end) >= 0:
        for found in re.compile(MARKDOWN_TABLE).finditer(corpus.data, start, end):
            header = found[1].partition(b"\n")[0]
            tables.append((found.start() + len(header), found.end(), header.decode().strip()))
    return tables
