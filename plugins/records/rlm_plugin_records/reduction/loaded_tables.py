"""The tables of a loaded context, seen as columns."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import Any

from rlm_core import (
    Corpus,
    Document,
    InputError,
    LimitError,
    NotFoundError,
    Span,
    check_cancelled,
    choices,
    content_type,
    glob_matcher,
    records,
    table_of,
)

from ..record_reader import distinct, keep_notes
from .table import Origin, Row, Table, named

MOST_BYTES = 300_000_000

_BATCH = 4096
_Batch = tuple[Sequence[Span], dict[str, Sequence[Any]]]


def loaded(corpus: Corpus, name: str, source: str | None) -> tuple[Table, Row]:
    """The records of one table, or of all that a glob selects, and what a reply says of them."""
    documents, notes = _chosen(corpus, name, source), list[str]()
    if (size := sum(document.whole.size for document in documents)) > MOST_BYTES:
        raise LimitError(
            f"A table is reduced in memory, up to {MOST_BYTES:,} bytes, and this has {size:,}. "
            "Filter it, or select the columns that you need, first."
        )
    cells: dict[Origin, list[Any]] = {}
    spellings: dict[str, str] = {}
    sources: list[str] = []
    lines: list[int] = []
    for document in documents:
        data, numbers, at, row = corpus.data, document.whole.numbers(), document.entry.start, 0
        is_table = content_type(document) == "table"
        for spans, columns in _rows(document, notes) if is_table else _objects(document):
            check_cancelled()
            for key, values in columns.items():
                spelling = spellings.setdefault(key.strip().casefold(), key) if is_table else key
                own = cells.setdefault(("field", key if spelling in columns else spelling), [])
                own += [*repeat(None, len(lines) - len(own)), *values]
            sources += repeat(document.source, len(spans))
            for span in spans:
                row, at = row + data[at : span.start].count(b"\n"), span.start
                lines.append(numbers[row])
    for own in cells.values():
        own.extend(repeat(None, len(lines) - len(own)))
    names, renamed = named(cells := cells | {("meta", "source"): sources, ("meta", "line"): lines})
    table = Table(
        len(lines),
        {name: cells[origin].copy for name, origin in names.items()},
        lambda n: {"source": sources[n], "line": lines[n]},
        renamed=renamed,
    )
    read = list(dict.fromkeys(document.source for document in documents))
    more = [f"and {len(read) - 10:,} more"] if read[10:] else []
    return table, {"sources": read[:10] + more, "table_notes": notes}


def _chosen(corpus: Corpus, name: str, source: str | None) -> list[Document]:
    """Several tables are added up only if a glob asks for it: one may be a copy or a summary."""
    tables: list[list[Document]] = []
    for document in corpus.documents():
        if document.entry.kind == "rows" and tables:  # It carries on the table above it.
            tables[-1].append(document)
        elif content_type(document) in ("table", "json", "jsonl"):
            tables.append([document])
    if not tables:
        raise InputError(
            f"The context '{name}' has no table or JSON records. rlm_map makes a table from text."
        )
    found = tables
    if source is not None:
        found = [table for table in tables if table[0].source == source] or [
            table for table in tables if any(_is_called(part.source, source) for part in table)
        ]
        if not found and {*source} & {*"*?[{"}:
            matches = glob_matcher([source])
            if documents := [part for table in tables for part in table if matches(part.source)]:
                return documents
        found = [
            own for table in found if (own := [p for p in table if _is_called(p.source, source)])
        ]
    if len(found) == 1:
        return found[0]
    listed = choices(source or "", (table[0].source for table in found or tables), 12)
    if not found:
        raise NotFoundError(f"No table of '{name}' has the source '{source}'. Tables: {listed}.")
    raise InputError(
        f"'{name}' has several tables. Give one as `source`, or a glob to take them together: {listed}."
    )


def _is_called(source: str, given: str) -> bool:
    """By the end of its path, or by that of its workbook."""
    return f"/{given}!/" in f"/{source}!/"


def _rows(document: Document, notes: list[str]) -> Iterator[_Batch]:
    table = table_of(document)
    assert table
    names, rows = distinct(table.columns), table.rows()
    yield (), dict.fromkeys(names, ())
    while batch := list(islice(rows, _BATCH)):
        spans, cells = zip(*batch, strict=True)
        if wide := next((span for span, own in batch if len(own) > len(names)), None):
            raise InputError(
                f"{document.source}, line {wide.line}, has more cells than the header, so its values "
                "may be under the wrong columns. Put quotes around a cell that holds the delimiter."
            )
        yield spans, dict(zip(names, zip(*cells, strict=True), strict=True))
    keep_notes(notes, table)


def _objects(document: Document) -> Iterator[_Batch]:
    spans = records(document)
    while batch := list(islice(spans, _BATCH)):
        objects = list(map(_object, batch))
        keys = dict.fromkeys(key for found in objects for key in found)
        yield batch, {key: [found.get(key) for found in objects] for key in keys}


def _object(span: Span) -> Row:
    try:
        if isinstance(found := json.loads(span.text), dict):
            return found
    except (ValueError, RecursionError):
        pass
    raise InputError(
        f"{span.document.source}, line {span.line}, is no JSON object, so it has no columns. "
        "Remove it with a filter, or label the records with rlm_map."
    )
