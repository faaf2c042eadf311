"""The rows of documents and of stored results, staged for DuckDB."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from rlm_core import (
    TYPED,
    ColumnType,
    Document,
    InputError,
    Key,
    Span,
    TableSource,
    ValueSample,
    column_types,
    numbered,
    parse_record,
    result_record,
    table_of,
    to_json,
    usual_mark,
)

from .staging import LINE, SOURCE, TEXT, VALUE, Staged, stage_records, stage_tables, too_wide

Record = dict[Key, Any]


def stage_documents(
    source: TableSource, file: IO[bytes], scratch: Path, wanted: Collection[str]
) -> Staged:
    """The table that some documents make up. A column that one of them lacks is null there."""
    documents = source.documents
    if source.member == "lines":
        return stage_records(
            _lines(documents), file, scratch, partial(_judge, texts=[SOURCE, TEXT])
        )
    tables = [table for document in documents if (table := table_of(document))]
    if (
        len(tables) == len(documents)
        and len({(*t.columns, t.delimiter) for t in tables}) == 1
        and tables[0].columns
    ):
        return stage_tables(tables, file)
    typed = all(document.entry.kind == TYPED for document in documents)
    judge = partial(_judge, texts=[SOURCE], mark=usual_mark(source.sources), typed=typed)
    return stage_records(_records(source), file, scratch, judge, wanted)


def stage_results(
    rows: Iterable[tuple[Any, dict[str, Any]]],
    labels: Sequence[str],
    file: IO[bytes],
    scratch: Path,
    wanted: Collection[str],
) -> Staged:
    """Stored results. A record that was stored with its fields alone gets them as its `text`."""

    def records() -> Iterator[Record]:
        for result, metadata in rows:
            record = result_record(result, metadata, labelled=bool(labels))
            if isinstance(fields := metadata.get("fields"), dict) and fields:
                texts = (
                    value if isinstance(value, str) else to_json(value) for value in fields.values()
                )
                record.setdefault(TEXT, " | ".join(texts))
                record.update((key, None) for key, value in fields.items() if value == "")
            yield record

    # The labels 1.10 and 1.1 are two.
    words = not all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in labels)
    return stage_records(
        records(), file, scratch, partial(_judge, texts=[SOURCE, TEXT, *[VALUE] * words]), wanted
    )


def _judge(
    samples: dict[Key, ValueSample], texts: Collection[Key], mark: str = "", *, typed: bool = False
) -> dict[Key, ColumnType]:
    """The keys in `texts` are text whatever they hold. Where values are `typed`, so is every string."""
    own = {key: sample for key, sample in samples.items() if key not in texts}
    types = dict(zip(own, column_types(list(own.values()), mark), strict=True))
    for key, judged in types.items():
        if typed and str in own[key].kinds and (judged.numeric or not judged.plain):
            types[key] = ColumnType(
                problem=f"holds {'numbers' if judged.numeric else 'dates'} as text"
            )
    return dict.fromkeys(samples, ColumnType()) | types


def _lines(documents: Sequence[Document]) -> Iterator[Record]:
    for document in documents:
        source, pages = document.source, document.entry.pages
        for lines in numbered(document):
            for text, line in zip(lines.texts, lines.numbers, strict=True):
                yield {
                    SOURCE: source,
                    LINE: line,
                    ("meta", "page"): bisect_right(pages, line) or None,
                    TEXT: text,
                }


def _records(source: TableSource) -> Iterator[Record]:
    spellings: dict[str, str] = {}
    for document in source.documents:
        data, numbers, at, row = (
            document.corpus.data,
            document.whole.numbers(),
            document.entry.start,
            0,
        )
        # Rows that a query stored may say where they came from.
        typed, place = document.entry.kind == TYPED, document.source
        for span, record in _own_records(source, document, spellings):
            row, at = row + data[at : span.start].count(b"\n"), span.start
            if not (typed and "line" in record and "source" in record):
                record[SOURCE], record[LINE] = place, numbers[row]
            yield record


def _own_records(
    source: TableSource, document: Document, spellings: dict[str, str]
) -> Iterator[tuple[Span, Any]]:
    if not (table := table_of(document)):
        for span in source.json_spans(document):
            if (record := parse_record(span)) is None:
                raise InputError(
                    f"{document.source}, line {span.line}, is no JSON object, so it has no columns. "
                    "Remove it with a filter, or name the source `lines` to read the text by lines."
                )
            yield span, record
        return
    names = [spellings.setdefault(name.strip().casefold(), name) for name in table.names]
    names = names if len(set(names)) == len(names) else table.names
    for span, cells in table.rows():
        if len(cells) > len(names):
            raise too_wide(span)
        yield span, {name: cell or None for name, cell in zip(names, cells, strict=True)}
