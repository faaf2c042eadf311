"""CSV and its relatives."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import InputError
from ..text.corpus import Document, Span
from .delimited import cells_of, rows_in
from .kinds import content_type
from .layout import DELIMITERS, layout_of
from .names import suffix_of


@dataclass(frozen=True)
class Table:
    """A document's layout. `header` is None where the first row is data.

    A column without a name is called `column1`, `column2` and so on, by its place.
    `padded` says that spaces follow the delimiters and are no part of the cells.
    """

    header: Span | None
    columns: list[str]
    delimiter: str
    body: Span
    padded: bool = False

    def rows(self) -> Iterator[tuple[Span, list[str]]]:
        """Each row that is not blank, with at least one cell for each column.

        Raises InputError at a quote that is never closed.
        """
        width = len(self.columns)
        for row in rows_in(self.body, self.delimiter):
            cells = cells_of(row.text, self.delimiter)
            if len(cells) != width:
                while len(cells) > width and not cells[-1].strip():
                    cells.pop()
                cells += [""] * (width - len(cells))
                if width == 1:
                    cells = [self.delimiter.join(cells)]
            yield row, [cell.strip(" ") for cell in cells] if self.padded else cells


def table_of(document: Document) -> Table | None:
    """The table in a document, if it is one."""
    if content_type(document) != "table":
        return None
    whole, tabs = document.whole, suffix_of(document.source) == ".tsv"
    layout = layout_of(whole, "\t" if tabs else DELIMITERS)
    header = layout.header.span if layout.header else None
    if not (top := header or (layout.rows and layout.rows[0].span)):
        return Table(None, [], layout.delimiter, whole)
    if "\r" in top.head(4096).text.partition('"')[0].rstrip():
        raise InputError(
            f"{document.source}, line {top.line}: rows end in a bare carriage return here, and in a "
            "line feed elsewhere. Save the file with one kind of line end."
        )
    names = layout.header.cells if layout.header else []
    names = names + [""] * (layout.width - len(names))
    columns = [name or f"column{place}" for place, name in enumerate(names, 1)]
    spaces = header.text.count(f"{layout.delimiter} ") if header else 0
    padded = 0 < len(columns) - 1 <= spaces and not any(layout.delimiter in c for c in columns)
    return Table(header, columns, layout.delimiter, whole.cut(layout.start, whole.end), padded)
