"""The rows of documents and of stored results, staged for DuckDB."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from rlm_core import (
    LINE_BITS,
    TYPED,
    Document,
    Key,
    TableSource,
    numbered,
    result_record,
    table_of,
    to_json,
    value_types,
)

from .record_staging import stage_records
from .table_builder import LINE, SOURCE, TEXT, VALUE, Builder, Staged
from .table_staging import stage_tables

Record = dict[Key, Any]


def stage_documents(source: TableSource, wanted: Collection[str], builder: Builder) -> Staged:
    """The table that some documents make up. A column that one of them lacks is null there."""
    documents = source.documents
    if source.member == "lines":
        return stage_records(_lines(documents), builder, partial(value_types, texts=[SOURCE, TEXT]))
    tables = [table for document in documents if (table := table_of(document))]
    layouts = {(*table.columns, table.delimiter) for table in tables}
    if len(tables) == len(documents) and len(layouts) == 1 and tables[0].columns:
        return stage_tables(tables, builder)
    judge = partial(value_types, texts=[SOURCE], documents=documents)
    return stage_records(_records(source), builder, judge, wanted)


def stage_results(
    rows: Callable[[], Iterable[tuple[Any, dict[str, Any]]]],
    labels: Sequence[str],
    wanted: Collection[str],
    builder: Builder,
) -> Staged:
    """Stored results. A record that was stored with its fields alone gets them as its `text`."""

    def records() -> Iterator[Record]:
        for result, metadata in rows():
            record = result_record(result, metadata, labelled=bool(labels))
            if isinstance(fields := metadata.get("fields"), dict) and fields:
                texts = (v if isinstance(v, str) else to_json(v) for v in fields.values())
                record.setdefault(TEXT, " | ".join(texts))
                record.update((key, None) for key, value in fields.items() if value == "")
            yield record

    # The labels 1.10 and 1.1 are two.
    words = not all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in labels)
    judge = partial(value_types, texts=[SOURCE, TEXT, *[VALUE] * words])
    return stage_records(records(), builder, judge, wanted)


def _lines(documents: Sequence[Document]) -> Iterator[Record]:
    for document in documents:
        entry, pages = document.entry, document.entry.pages
        for lines in numbered(document):
            for text, line in zip(lines.texts, lines.numbers, strict=True):
                yield {
                    SOURCE: entry.source_of(line),
                    LINE: line % (1 << LINE_BITS),
                    ("meta", "page"): bisect_right(pages, line) or None,
                    TEXT: text,
                }


def _records(source: TableSource) -> Iterator[Record]:
    spellings: dict[str, str] = {}
    for document in source.documents:
        data, numbers = document.corpus.data, document.whole.numbers()
        at, row = document.entry.start, 0
        # Rows that a query stored may say where they came from.
        typed, source_of = document.entry.kind == TYPED, document.entry.source_of
        for span, record in source.records(document, spellings):
            row, at = row + data[at : span.start].count(b"\n"), span.start
            if not (typed and "line" in record and "source" in record):
                record[SOURCE] = source_of(numbers[row])
                record[LINE] = numbers[row] % (1 << LINE_BITS)
            yield record
