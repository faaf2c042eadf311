"""Where a span lies in its document: under which headings, and in which table."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ...errors import InputError
from ...text.corpus import Corpus, Document, Span
from .content_types import content_type
from .headings import KINDS, find_headings
from .json_text import speaker_of
from .table_filtering import MARKDOWN_TABLE
from .tables import table_of

_BLOCK = 64 << 20
_LONGEST_TITLE = 80
_MOST_KEPT = 256


class _Structure(NamedTuple):
    """`tables` has where the rows of each start and end, and its header."""

    sections: list[tuple[int, tuple[str, ...]]]
    tables: list[tuple[int, int, str]]


# A stored text is a new corpus each time that it is opened, so it is known by its path.
_STORED: dict[tuple[Any, ...], _Structure] = {}
_IN_MEMORY: WeakKeyDictionary[Corpus, dict[tuple[Any, ...], _Structure]] = WeakKeyDictionary()


def sections(document: Document) -> Sequence[tuple[int, tuple[str, ...]]]:
    """Where each heading or top-level definition starts, with its title after those above it."""
    return _structure(document).sections


def section_of(span: Span) -> str:
    """The path of headings above a span, joined by " > ", or its speaker in a transcript."""
    found = sections(span.document)
    if not (number := bisect_right(found, span.start, key=itemgetter(0))):
        return speaker_of(span)
    start, titles = found[number - 1]
    if span.corpus.origins:  # A line that was filtered out may have been a nearer heading.
        numbers = Span(span.corpus, start, span.start + 1).numbers()
        if numbers[-1] - numbers[0] != len(numbers) - 1:
            return ""
    return " > ".join(titles)


def header_of(span: Span) -> str:
    """The header of the table among whose rows a span starts, or an empty string."""
    tables = _structure(span.document).tables
    number = bisect_right(tables, span.start, key=itemgetter(0))
    return tables[number - 1][2] if number and span.start < tables[number - 1][1] else ""


def _structure(document: Document) -> _Structure:
    corpus, entry = document.corpus, document.entry
    kept = _STORED if corpus.path else _IN_MEMORY.setdefault(corpus.complete(), {})
    key = corpus.path, entry.source, entry.start, entry.end, entry.kind
    if (found := kept.get(key)) is None:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        kind = content_type(document)
        found = _Structure(list(_sections(document.whole, kind)), list(_tables(document, kind)))
        kept[key] = found
    return found


def _sections(whole: Span, kind: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    path: dict[int, str] = {}
    for block in whole.blocks(_BLOCK) if kind in KINDS else ():
        for offset, mark in find_headings(block, kind):
            title = mark.decode().strip()
            level = int(kind == "text" and title.startswith(("CHAP", "Chap")))
            if kind == "markdown" and (hashes := re.match(r"#+\s+", title)):
                level, title = hashes[0].count("#"), title[hashes.end() :]
            elif kind == "markdown":
                underline = whole.corpus.line_at(offset).end + 1
                level = 1 if whole.corpus.data[underline : underline + 1] == b"=" else 2
            path = {n: above for n, above in path.items() if n < level}
            path[level] = title[:_LONGEST_TITLE]
            yield offset, tuple(path.values())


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
