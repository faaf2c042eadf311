"""CSV and its relatives."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, zip_longest
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ...errors import InputError, listed
from ...text.corpus import Corpus, Document, Entry, Span
from .column_types import is_sheet, usual_mark
from .content_types import ROWS, content_type
from .csv_dialect import DELIMITERS, is_second_header, layout_of
from .csv_rows import Dialect, cells_of, rows_in
from .file_suffixes import suffix_of
from .table_options import current_reading

if TYPE_CHECKING:
    from .cell_arrays import Block
    from .table_review import Review

# For each document of a table that runs over several: that table's fields, without the corpus.
_CONTINUED: WeakKeyDictionary[Corpus, dict[int, tuple[Any, ...]]] = WeakKeyDictionary()
# The reviews of large stored tables. They hold only offsets.
_REVIEWS: dict[tuple[Any, ...], "Review"] = {}
_WORTH_KEEPING, _MOST_REVIEWS, _MOST_NOTES = 1 << 18, 64, 10
_NO_RECORD = "not taken as a record"


@dataclass(frozen=True)
class Table:
    """A document's layout. `header` is None where the first row is data.

    A document that carries on the table above it has that table's `columns`, and no `header` of
    its own. `heading` is the header in whichever document it lies. Such a table is `continued`,
    which only a transform makes it, and that has left out its totals.

    A column without a name is called `column1`, `column2` and so on, by its place.
    `padded` says that spaces follow the delimiters and are no part of the cells.
    A header of two rows has the cells of the second in `units`.
    """

    header: Span | None
    columns: list[str]
    dialect: Dialect
    body: Span
    padded: bool = False
    units: Sequence[str] = ()
    heading: Span | None = None
    continued: bool = False

    @property
    def delimiter(self) -> str:
        """What stands between its cells."""
        return self.dialect.delimiter

    @property
    def names(self) -> list[str]:
        """The columns, each with a name of its own: one that comes again gets its place added."""
        names: dict[str, None] = {}
        for place, name in enumerate(self.columns, 1):
            own = name
            while own in names:
                own += f"_{place}"
            names[own] = None
        return list(names)

    def records(self) -> Iterator[Span]:
        """Each row that is a record. Raises InputError if the active reading leaves one in doubt."""
        rows, skipped = rows_in(self.body, self.dialect), self.skipped()
        return (row for row in rows if row.start not in skipped) if skipped else rows

    def rows(self, *, every: bool = False) -> Iterator[tuple[Span, list[str]]]:
        """Each record, or `every` row that is not blank, with at least one cell for each column.

        Raises InputError at a quote that is never closed.
        """
        rows = rows_in(self.body, self.dialect) if every else self.records()
        return ((row, self.cells(row)) for row in rows)

    def cells(self, row: Span) -> list[str]:
        """One row's cells, at least one for each column."""
        cells, width = cells_of(row.text, self.dialect), len(self.columns)
        if len(cells) != width:
            while len(cells) > width and not cells[-1].strip():
                cells.pop()
            cells += [""] * (width - len(cells))
            if width == 1:
                cells = [self.delimiter.join(cells)]
        return [cell.strip(" ") for cell in cells] if self.padded else cells

    def blocks(self) -> Iterator["Block"]:
        """Every row that is not blank, as arrays."""
        from .cell_arrays import blocks_of  # noqa: PLC0415

        tail = self.body.cut(self.body.end - 100, self.body.end).text
        body = self.body.head(
            self.body.size - (len(tail) - len(tail.rstrip("\n"))) if self.columns else 0
        )
        regular = not self.padded and self.dialect == Dialect(self.delimiter)
        return blocks_of(body, self.dialect, len(self.columns), self.cells, regular=regular)

    def row_at(self, offset: int) -> Span:
        """The row that starts at an offset."""
        return next(rows_in(self.body.cut(offset, self.body.end), self.dialect))

    def too_wide(self, row: Span) -> InputError:
        """The error for a row that has more cells than there are columns."""
        return InputError(
            f"{row.document.source}, line {row.line}, has more cells than the header, so its values may be "
            "under the wrong columns. Put quotes around a cell that holds the delimiter, or name the column."
        )

    def skipped(self) -> dict[int, str]:
        """What the rows are that the active reading leaves out, by their offsets."""
        reading = current_reading()
        if doubt := self.doubt():
            if not reading.summary_rows:
                raise InputError(doubt)
            reading.doubts[doubt] = None
        reading.notes.update(dict.fromkeys(self.notes("left out")))
        return self._skipped()

    def doubt(self) -> str:
        """A message on the rows that may be no records, if there are any."""
        if not (doubtful := self.review.doubtful):
            return ""
        row = self.row_at(first := min(doubtful))
        lines = [Span(row.corpus, start, start).line for start in islice(doubtful, 1, 6)]
        more = f" So may {len(doubtful) - 1:,} more, from line {lines[0]}." if lines else ""
        return (
            f"{row.document.source}, line {row.line}, may be a record or {doubtful[first]}: "
            f"{row.head(200).text!r}.{more} Set `summary_rows` to keep or drop."
        )

    def notes(self, fate: str = _NO_RECORD) -> list[str]:
        """For a reply: the rows that are not taken as records, and those that may not be any."""
        corpus, lines, skipped = self.body.corpus, dict[str, list[int]](), self._skipped()
        if self.header and self.units:
            lines[f"a second header row, {_NO_RECORD}"] = [self.header.numbers()[-1]]
        for start, what in (self.review.doubtful | skipped).items():
            verdict = (
                f"{what}, {fate}" if start in skipped else f"taken as a record, but may be {what}"
            )
            lines.setdefault(verdict, []).append(Span(corpus, start, start).line)
        if self.header and (above := self.header.document.whole.cut(0, self.header.start)).size:
            rows = rows_in(above, self.dialect, strict=False)
            titles = [row.line for row in rows if row.head(4).text.lower() != "sep="]
            lines |= {"above the header, taken as a title": titles} if titles else {}
        return [self.note(sorted(numbers), verdict) for verdict, numbers in lines.items()]

    def note(self, numbers: Sequence[int], verdict: str) -> str:
        """A sentence on some of its lines."""
        return f"{self.body.document.source}, line {listed(numbers, 10)}: {verdict}."

    @cached_property
    def review(self) -> "Review":
        """The rows that are no records, and those that may be none."""
        return self._reviewed(self.blocks())

    def scan(self, visit: Callable[["Block"], object]) -> None:
        """Show each block to `visit`. The same pass serves the `review`."""

        def visited() -> Iterator["Block"]:
            for block in self.blocks():
                visit(block)
                yield block

        vars(self)["review"] = self._reviewed(blocks := visited())
        deque(blocks, 0)

    def _reviewed(self, blocks: Iterator["Block"]) -> "Review":
        from .table_review import Review, review  # noqa: PLC0415

        reading, body = current_reading(), self.body
        if self.continued or reading.summary_rows == "keep_all":
            return Review()
        mark = reading.decimal_mark or usual_mark([body.document.source])
        key = body.corpus.path, *body[1:], self.dialect, mark
        if not (found := _REVIEWS.get(key)):
            first = self.header and next(rows_in(self.header, self.dialect, strict=False), None)
            header = bytes(first.view) if first else b""
            found = review(body, self.dialect, header, blocks, mark)
            if len(_REVIEWS) >= _MOST_REVIEWS:
                _REVIEWS.clear()
            if body.corpus.path and body.size > _WORTH_KEEPING:
                _REVIEWS[key] = found
        return found

    def _skipped(self) -> dict[int, str]:
        dropped = self.review.doubtful if current_reading().summary_rows == "drop" else {}
        return self.review.left_out | dropped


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
    header, columns, dialect, start, padded, units = shared
    body = whole.cut(start, whole.end)
    heading = Span(corpus, *header) if header else None
    own = heading if heading and heading.start >= whole.start else None
    return Table(own, columns, dialect, body, padded, units, heading, continued=True)


def _continued(corpus: Corpus) -> Iterator[tuple[int, tuple[Any, ...]]]:
    above: list[Entry] = []
    for continues, group in groupby(corpus.entries, lambda entry: entry.kind == ROWS):
        entries = [*above[-1:], *group]
        if continues:
            table = _table(Span(corpus, entries[0].start, entries[-1].end), entries[0].source)
            header, start = table.header and table.header[1:], table.body.start
            shared = header, table.columns, table.dialect, start, table.padded, table.units
            yield from ((entry.start, shared) for entry in entries)
        above = entries


def _table(whole: Span, source: str) -> Table:
    known = "," if is_sheet(source) else "\t" if suffix_of(source) == ".tsv" else ""
    layout = layout_of(whole, known or DELIMITERS)
    header, delimiter = layout.header.span if layout.header else None, layout.dialect.delimiter
    if not (top := header or (layout.rows and layout.rows[0].span)):
        return Table(None, [], layout.dialect, whole)
    if "\r" in top.head(4096).text.partition('"')[0].rstrip():
        raise InputError(
            f"{source}, line {top.line}: rows end in a bare carriage return here, and in a "
            "line feed elsewhere. Save the file with one kind of line end."
        )
    names = layout.header.cells if layout.header else []
    start, units, width = layout.start, list[str](), layout.width
    spaces = header.text.count(f"{delimiter} ") if header else 0
    if layout.header and is_second_header(layout.header, layout.rows):
        units, end = layout.rows[0].cells, layout.rows[0].span.end
        header, start = whole.cut(layout.header.span.start, end), end + 1
        names = [
            f"{upper} {lower}".strip()
            if not upper or (names.count(upper) > 1 and lower != upper)
            else upper
            for upper, lower in zip_longest(names, units, fillvalue="")
        ]
    body = whole.cut(start, whole.end)
    if header and width > len(names):  # A last column without a name counts only if it is used.
        filled = (
            n + 1 for n in reversed(range(len(names), width)) if _is_used(body, layout.dialect, n)
        )
        width = next(filled, len(names))
    names = names + [""] * (width - len(names))
    columns = [name or f"column{place}" for place, name in enumerate(names, 1)]
    padded = 0 < len(columns) - 1 <= spaces and not any(delimiter in c for c in columns)
    return Table(header, columns, layout.dialect, body, padded, units, header)


def _is_used(body: Span, dialect: Dialect, column: int) -> bool:
    mark = re.escape(dialect.delimiter)
    cell = rf"(?>{dialect.quoted()}|[^{mark}\n]*+){mark}"
    filled = re.compile(
        rf"\n(?:{cell}){{{column}}}(?![ {dialect.quote}]*(?:{mark}|\n|\Z))".encode()
    )
    return bool(filled.search(body.corpus.data, body.start - 1, body.end))
