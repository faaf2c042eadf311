"""A context as the records of a map."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from rlm_core import (
    TYPED,
    Corpus,
    Document,
    InputError,
    Span,
    Table,
    TableReading,
    TableSource,
    are_records,
    choices,
    column_names,
    content_type,
    parse_record,
    records,
    result_record,
    table_of,
)

Unit = Literal["records", "lines", "documents", "chunks"]
_PLACE = "source", "line", "page"


class Record(NamedTuple):
    """`text` is the one line that the model is shown, under `header`. `fields` are its own columns.

    A `ragged` row has cells beyond them. A row of results or of a query has the `origin` of the record
    that it came from, and the former has no `span`.
    """

    span: Span | None
    text: str
    header: str = ""
    fields: dict[str, Any] | None = None
    ragged: bool = False
    origin: dict[str, Any] | None = None

    def where(self) -> dict[str, Any]:
        """Its `source`, `line` and `page`, as far as they are known."""
        return self.origin or (self.span.where() if self.span else {})

    def metadata(self) -> dict[str, Any]:
        """What a row of the results says of its record: its fields, or else its text."""
        own: dict[str, Any] = {"fields": self.fields} if self.fields else {}
        text = {"text": self.span.text} if self.span and (self.ragged or not own) else {}
        return self.where() | text | own


def records_of(
    corpus: Corpus, unit: Unit, columns: Sequence[str], reading: TableReading
) -> Iterator[Record]:
    """Every record that is not blank. With `columns`, the model is shown only those.

    `reading` is told of the rows of tables that were not taken as records.
    """
    whole_files = unit == "records" and are_records(list(corpus.documents()))
    for document in corpus.documents():
        table = table_of(document) if unit == "records" else None
        if table:
            with reading.active():
                rows = table.rows()
            yield from _rows(table, rows, columns, document.source)
        elif unit == "records" and content_type(document) in ("json", "jsonl"):
            yield from _objects(TableSource([document], "top" * whole_files), columns)
        elif columns:
            raise InputError(
                f"`columns` is for the records of tables and JSON, and {document.source} has none."
            )
        else:
            yield from (record_of([span]) for span in _spans(document, unit) if not span.blank)


def record_of(spans: Sequence[Span]) -> Record:
    """Some text as one record."""
    return Record(spans[-1], one_line("\n".join(span.text for span in spans)))


def _spans(document: Document, unit: Unit) -> Iterator[Span]:
    if unit == "documents":
        return iter([document.whole])
    return document.whole.lines() if unit == "lines" else records(document)


def _rows(
    table: Table, rows: Iterator[tuple[Span, list[str]]], columns: Sequence[str], source: str
) -> Iterator[Record]:
    names = table.names
    known = {name.strip().casefold(): number for number, name in enumerate(names)}
    for column in columns:
        if column.strip().casefold() not in known:
            raise InputError(
                f"{source} has no column '{column}'. Columns: {choices(column, names)}."
            )
    shown = [known[column.strip().casefold()] for column in columns] or range(len(names))
    units = dict(enumerate(table.units))
    titles = (f"{names[number]} {units.get(number, '')}".rstrip() for number in shown)
    named = any(name != f"column{place}" for place, name in enumerate(names, 1))
    header = " | ".join(titles) if named else ""
    for span, cells in rows:
        chosen = [cells[n] if n < len(cells) else "" for n in shown] if columns else cells
        yield Record(
            span,
            one_line(" | ".join(chosen)),
            one_line(header),
            dict(zip(names, cells, strict=False)),
            len(cells) > len(names),
        )


def _objects(source: TableSource, columns: Sequence[str]) -> Iterator[Record]:
    (document,) = source.documents
    wanted, seen = {column.strip().casefold() for column in columns}, dict[str, None]()
    for span in source.json_spans(document):
        if (fields := parse_record(span)) is None:
            yield record_of([span])
            continue
        seen |= dict.fromkeys(fields) if wanted else {}
        # The rows that a query stored may say where they came from.
        cites = document.entry.kind == TYPED and {"source", "line"} < fields.keys()
        is_place = cites and isinstance(fields["line"], int | None)
        origin = {key: fields.get(key) for key in _PLACE} if is_place else {}
        own = {key: value for key, value in fields.items() if key not in origin}
        yield Record(span, _as_json(fields if wanted else own, wanted), "", own, origin=origin)
    _require_keys(document.source, wanted, seen)


def records_of_results(
    name: str, rows: Iterable[dict[str, Any]], columns: Sequence[str], *, labelled: bool
) -> Iterator[Record]:
    """Stored results as records, with the columns that SQL gives them."""
    wanted, seen = {column.strip().casefold() for column in columns}, dict[str, None]()
    for row in rows:
        metadata = dict(row["metadata"] or {})
        metadata.pop("by", None)
        origin = {key: metadata.pop(key) for key in _PLACE if key in metadata}
        record = result_record(row["result"], metadata, labelled=labelled)
        names = column_names(record)[0]
        fields = {names[key]: record[key] for key in names}
        if isinstance(fields["value"], dict):  # Its keys are columns too.
            del fields["value"]
        seen |= dict.fromkeys(fields) if wanted else {}
        yield Record(None, _as_json(fields, wanted), "", fields, origin=origin)
    _require_keys(name, wanted, seen)


def _as_json(fields: dict[str, Any], wanted: set[str]) -> str:
    shown = {key: value for key, value in fields.items() if not wanted or key.casefold() in wanted}
    return one_line(json.dumps(shown, ensure_ascii=False))


def _require_keys(source: str, wanted: set[str], seen: dict[str, None]) -> None:
    if absent := min(wanted - {key.casefold() for key in seen}, default=None):
        raise InputError(
            f"No record of {source} has the key '{absent}'. Keys: {choices(absent, seen)}."
        )


def one_line(text: str) -> str:
    """A line break inside a record must not start what looks like another."""
    return "\\n".join(text.strip().splitlines())
