"""CSV and its relatives."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, zip_longest
from typing import Any
from weakref import WeakKeyDictionary

from ...errors import InputError
from ...text.corpus import Corpus, Document, Entry, Span
from .content_types import ROWS, content_type
from .csv_dialect import DELIMITERS, layout_of
from .csv_rows import cells_of, rows_in
from .file_suffixes import suffix_of
from .summary_rows import DOUBTFUL, TOTALS, extras_in, is_second_header, may_have_extras

# For each document of a table that runs over several: that table's fields, without the corpus.
_CONTINUED: WeakKeyDictionary[Corpus, dict[int, tuple[Any, ...]]] = WeakKeyDictionary()
# The notes of the tables that are read as records, by where their rows start.
_NOTED: ContextVar[dict[int, list[str]] | None] = ContextVar("noted", default=None)
_MOST_NOTES = 10
_NO_RECORD = "not taken as a record"


@dataclass(frozen=True)
class Table:
    """A document's layout. `header` is None where the first row is data.

    A document that carries on the table above it has that table's `columns`, and no `header` of
    its own. `heading` is the header in whichever document it lies.

    A column without a name is called `column1`, `column2` and so on, by its place.
    `padded` says that spaces follow the delimiters and are no part of the cells.
    A header of two rows has the cells of the second in `units`.
    """

    header: Span | None
    columns: list[str]
    delimiter: str
    body: Span
    padded: bool = False
    units: Sequence[str] = ()
    heading: Span | None = None

    def records(self) -> Iterator[Span]:
        """Each row that is a record, and not totals or the header again."""
        rows, extras = rows_in(self.body, self.delimiter), self._extras
        if (noted := _NOTED.get()) is not None and (extras or self.units):
            noted[self.body.start] = self.notes("left out")
        return (r for r in rows if extras.get(r.start, DOUBTFUL) == DOUBTFUL) if extras else rows

    def totals(self) -> list[Span]:
        """The rows whose numbers are those of the others, added up."""
        starts = (start for start, what in self._extras.items() if what == TOTALS)
        return [next(rows_in(self.body.cut(at, self.body.end), self.delimiter)) for at in starts]

    def notes(self, fate: str = _NO_RECORD) -> list[str]:
        """For a reply: the rows that are not taken as records, and those that may not be any."""
        corpus, lines = self.body.corpus, dict[str, list[int]]()
        if self.header and self.units:
            lines[f"a second header row, {_NO_RECORD}"] = [self.header.numbers()[-1]]
        for start, what in self._extras.items():
            verdict = (
                "taken as a record. It is named like totals, but its numbers are not the columns' sums"
                if what == DOUBTFUL
                else f"{what}, {fate}"
            )
            lines.setdefault(verdict, []).append(Span(corpus, start, start).line)
        return [self.note(numbers, verdict) for verdict, numbers in lines.items()]

    def note(self, numbers: Sequence[int], verdict: str) -> str:
        """A sentence on some of its lines."""
        listed = ", ".join(map(str, numbers[:10]))
        more = f" and {len(numbers) - 10:,} more" if numbers[10:] else ""
        return f"{self.body.document.source}, line {listed}{more}: {verdict}."

    @cached_property
    def _extras(self) -> dict[int, str]:
        first = (
            next(rows_in(self.header, self.delimiter, strict=False), None) if self.header else None
        )
        header = bytes(first.view) if first else b""
        if not may_have_extras(self.body, self.delimiter, header):
            return {}
        return extras_in(self.rows(every=True), header)

    def rows(self, *, every: bool = False) -> Iterator[tuple[Span, list[str]]]:
        """Each record, or `every` row that is not blank, with at least one cell for each column.

        Raises InputError at a quote that is never closed.
        """
        width = len(self.columns)
        for row in rows_in(self.body, self.delimiter) if every else self.records():
            cells = cells_of(row.text, self.delimiter)
            if len(cells) != width:
                while len(cells) > width and not cells[-1].strip():
                    cells.pop()
                cells += [""] * (width - len(cells))
                if width == 1:
                    cells = [self.delimiter.join(cells)]
            yield row, [cell.strip(" ") for cell in cells] if self.padded else cells


@contextmanager
def collect_table_notes() -> Iterator[Iterable[list[str]]]:
    """Collects the notes of each table whose `records` the block takes. It reads nothing itself."""
    noted: dict[int, list[str]] = {}
    token = _NOTED.set(noted)
    try:
        yield noted.values()
    finally:
        _NOTED.reset(token)


def table_notes(notes: Iterable[str]) -> dict[str, list[str]]:
    """The key of a reply that has the first of these, if there are any."""
    first = list(islice(notes, _MOST_NOTES + 1))
    if first[_MOST_NOTES:]:
        first[_MOST_NOTES] = "Other tables have such rows too."
    return {"table_notes": first} if first else {}


def table_of(document: Document) -> Table | None:
    """The table in a document, if it is one."""
    if content_type(document) != "table":
        return None
    corpus, whole = document.corpus, document.whole
    if corpus.origins and corpus not in _CONTINUED:
        _CONTINUED[corpus] = dict(_continued(corpus.complete()))
    if not (shared := _CONTINUED.get(corpus, {}).get(whole.start)):
        return _table(whole, document.source)
    header, columns, delimiter, start, padded, units = shared
    body = whole.cut(start, whole.end)
    heading = Span(corpus, *header) if header else None
    own = heading if heading and heading.start >= whole.start else None
    return Table(own, columns, delimiter, body, padded, units, heading)


def _continued(corpus: Corpus) -> Iterator[tuple[int, tuple[Any, ...]]]:
    above: list[Entry] = []
    for continues, group in groupby(corpus.entries, lambda entry: entry.kind == ROWS):
        entries = [*above[-1:], *group]
        if continues:
            table = _table(Span(corpus, entries[0].start, entries[-1].end), entries[0].source)
            header, start = table.header and table.header[1:], table.body.start
            shared = header, table.columns, table.delimiter, start, table.padded, table.units
            yield from ((entry.start, shared) for entry in entries)
        above = entries


def _table(whole: Span, source: str) -> Table:
    tabs = suffix_of(source) == ".tsv"
    layout = layout_of(whole, "\t" if tabs else DELIMITERS)
    header = layout.header.span if layout.header else None
    if not (top := header or (layout.rows and layout.rows[0].span)):
        return Table(None, [], layout.delimiter, whole)
    if "\r" in top.head(4096).text.partition('"')[0].rstrip():
        raise InputError(
            f"{source}, line {top.line}: rows end in a bare carriage return here, and in a "
            "line feed elsewhere. Save the file with one kind of line end."
        )
    names = layout.header.cells if layout.header else []
    start, units = layout.start, list[str]()
    spaces = header.text.count(f"{layout.delimiter} ") if header else 0
    if layout.header and is_second_header(layout.header, layout.rows):
        units, end = layout.rows[0].cells, layout.rows[0].span.end
        header, start = whole.cut(layout.header.span.start, end), end + 1
        names = [upper or lower for upper, lower in zip_longest(names, units, fillvalue="")]
    names = names + [""] * (layout.width - len(names))
    columns = [name or f"column{place}" for place, name in enumerate(names, 1)]
    padded = 0 < len(columns) - 1 <= spaces and not any(layout.delimiter in c for c in columns)
    body = whole.cut(start, whole.end)
    return Table(header, columns, layout.delimiter, body, padded, units, header)
