"""Finding a table's delimiter, and its header under any title, from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from ...text.corpus import Span
from .csv_rows import cells_of, rows_in

# In order of preference where two fit: commas are the likeliest to be part of the values.
DELIMITERS = "\t;|,"

_ROWS, _BYTES, _MOST_TITLE_ROWS = 100, 1 << 19, 40
_LONGEST_HEADER, _JUDGED_COLUMNS = 1 << 23, 200
NUMBER = r"[-+−(]?[$€£]? ?[-+.]?\d[\d.,:/'\s+TZeE-]*[%)$€£]?"  # noqa: RUF001
MISSING = frozenset(["", "-", "?", "na", "n/a", "nan", "null", "none", "\\n"])


class Row(NamedTuple):
    """A sampled row. `cells` are stripped, and stop at the last that is not empty."""

    span: Span
    cells: list[str]
    width: int

    @property
    def filled(self) -> int:
        """The number of cells that are not empty."""
        return len(self.cells) - self.cells.count("")


class Layout(NamedTuple):
    """A table's `header`, if it has one, and its first `rows`. Its data begins at `start`."""

    delimiter: str
    header: Row | None
    rows: list[Row]
    start: int
    width: int

    @property
    def convincing(self) -> bool:
        """Whether this is a table even though nothing, such as a file's name, says so."""
        rows = [self.header, *self.rows] if self.header else self.rows
        if len(rows) < 2 or _usual([row.filled for row in rows])[0] < 2:
            return False
        if _usual([row.width for row in rows])[1] < 0.85:
            return False
        if self.header and _evidence(self.header, self.rows) > 0 and _terse(self.header):
            return True
        if len(rows) < 3 or (self.header and not _terse(self.header) and self.width < 3):
            return False
        # In prose and code, a space follows the comma.
        return sum(_spaced(row, self.delimiter) for row in rows) < len(rows) / 2


def layout_of(whole: Span, delimiters: str = DELIMITERS) -> Layout:
    """The best reading of a text as a table. With none of `delimiters`, it has one column."""
    data = whole.corpus.data
    if stated := re.compile(rb'"?sep=([\t!#-~])"?[,;\t]*\n', re.I).match(data, *whole[1:]):
        whole, delimiters = whole.cut(stated.end(), whole.end), stated[1].decode()
    first_line = data.find(b"\n", whole.start, whole.start + _LONGEST_HEADER) - whole.start
    head = whole.head(max(first_line, 0) + _BYTES)
    present = [mark for mark in delimiters if data.find(mark.encode(), *head[1:]) >= 0]
    samples = {mark: _sample(head, whole, mark) for mark in present or delimiters[-1]}
    delimiter = max(samples, key=lambda mark: _regularity(samples[mark]))
    if not _regularity(samples[delimiter])[0]:
        return _one_column(whole, _sample(head, whole, delimiters[-1]), delimiters[-1])
    rows = samples[delimiter]
    top = next(n for n in range(len(rows)) if not _is_title(rows, n, delimiter))
    width = _usual([row.width for row in rows[top:]])[0]
    if not _is_header(rows[top], rows[top + 1 :]):
        # Without a header to mark the table's top, a sparse row of the full width is data.
        top = next((n for n in range(top) if rows[n].width == width and not _comment(rows[n])), top)
        width = max(len(row.cells) for row in rows[top:])
        return Layout(delimiter, None, rows[top:], rows[top].span.start, width)
    width = len(rows[top].cells)
    if (usual := _usual([len(row.cells) for row in rows[top:]]))[1] >= 0.5:
        width = max(width, usual[0])
    return Layout(delimiter, rows[top], rows[top + 1 :], rows[top].span.end + 1, width)


def _sample(head: Span, whole: Span, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    for span in islice(rows_in(head, delimiter, strict=False), _ROWS):
        if rows and span.end == head.end < whole.end:
            break
        cells = [cell.strip() for cell in cells_of(span.text, delimiter)]
        width = len(cells)
        while cells[1:] and not cells[-1]:
            cells.pop()
        rows.append(Row(span, cells, width))
    return rows


def _usual(values: Sequence[int]) -> tuple[int, float]:
    """The commonest value, the larger of equals, and its share."""
    count, value = max((count, value) for value, count in Counter(values).items())
    return value, count / len(values)


def _regularity(rows: list[Row]) -> tuple[float, int]:
    """How well a delimiter fits; 0 if it does not divide the rows."""
    widths = [row.width for row in rows if not _comment(row)] or [row.width for row in rows]
    divided = [width for width in widths if width > 1]
    if not divided:
        return 0, 0
    share, body = _usual(divided)[1], widths[widths.index(divided[0]) :]
    # Under an undivided first row, a few marks are punctuation in a single column.
    if widths[0] == 1 and (body.count(1) > len(body) / 5 or not body[1:]):
        return 0, 0
    # A wrong delimiter leaves quotes in the middle of cells.
    strays = sum('"' in cell for row in rows[:10] for cell in row.cells)
    return share * len(divided) / len(widths), -strays


def _one_column(whole: Span, rows: list[Row], delimiter: str) -> Layout:
    rows = [row._replace(cells=[delimiter.join(row.cells)], width=1) for row in rows]
    top = next((n for n, row in enumerate(rows) if not _comment(row)), 0)
    gaps = [n for n, pair in enumerate(pairwise(rows[top : top + 8]), top + 1) if _apart(*pair)]
    if len(gaps) == 1 and gaps[0] <= top + 3 and " " in rows[top].cells[0]:
        below = rows[gaps[0]]
        if _terse(below) and _evidence(below, rows[gaps[0] + 1 :]) >= 0:
            top = gaps[0]
    if not rows:
        return Layout(delimiter, None, [], whole.start, 1)
    if _terse(rows[top]) and _is_header(rows[top], rows[top + 1 :]):
        return Layout(delimiter, rows[top], rows[top + 1 :], rows[top].span.end + 1, 1)
    return Layout(delimiter, None, rows[top:], rows[top].span.start, 1)


def _is_title(rows: list[Row], number: int, delimiter: str) -> bool:
    """Whether a row stands above the table: a title, a comment or a line such as `Date:,1 May`."""
    row, below = rows[number], rows[number + 1 :]
    if not below or number >= _MOST_TITLE_ROWS or row.span.line > _MOST_TITLE_ROWS * 2:
        return False
    width = _usual([other.width for other in below])[0]
    named = _evidence(below[0], below[1:])
    if named > 0 and any(re.fullmatch(NUMBER, c) and not _is_year(c) for c in below[0].cells):
        named = 0  # Data with a word in a column of numbers must not displace the header.
    commented = row.cells[0].startswith("#") and (row.width != width or named > 0)
    if commented or (_comment(row) and (named >= 0 or _comment(below[0]))):
        return True
    if row.filled == 1 and (row.cells[0] or width > 2):
        return width > 1
    sparse = len(row.cells) * 2 <= max(other.filled for other in below[:5]) and named >= 0
    labelled = row.cells[0].endswith(":") and not row.cells[-1].endswith(":")
    if sparse or labelled or (row.width < width - 1 and named >= 0):
        return True
    sentence = _spaced(row, delimiter) and not _spaced(below[0], delimiter)
    if named > 0:
        return sentence or len(row.cells) < len(below[0].cells) or _apart(row, below[0])
    return named == 0 and sentence and any(map(str.isdigit, row.span.text)) and _terse(below[0])


def _is_header(row: Row, below: list[Row]) -> bool:
    if row.span.end < row.span.document.entry.end and row.span.corpus.data[row.span.end] != 10:
        return False  # It is longer than the sample.
    evidence, line = _evidence(row, below), row.span.line
    if row.span.corpus.origins is None or row.span.document.whole.line == 1:
        return evidence >= 0
    # A filter kept this row. It is the header only if it was near the top and clearly is one.
    return line <= _MOST_TITLE_ROWS and evidence > 0


def _evidence(row: Row, below: list[Row]) -> int:
    """1 if the row names the columns below it, -1 if it is like them, and 0 if nothing tells."""
    years = set(filter(_is_year, row.cells))
    below = [other for other in below[:30] if other.cells != row.cells]
    alike = 0
    for number, cell in enumerate(row.cells[:_JUDGED_COLUMNS]):
        column = [other.cells[number] for other in below if number < len(other.cells)]
        column = [value for value in column if value.lower() not in MISSING]
        if cell.lower() in MISSING:
            continue
        numeric = column and all(re.fullmatch(NUMBER, value) for value in column)
        if numeric and not re.search(r"\d", cell):
            return 1
        if cell in years and len(years) > 1 and not any(map(_is_year, column)):
            continue
        shape = re.sub(r"\d+", "0", cell)
        alike += bool(
            re.fullmatch(rf"{NUMBER}|\S+@\S+\.\w+|https?://\S+", cell)
            or cell in column
            or (shape != cell and column and all(re.sub(r"\d+", "0", v) == shape for v in column))
        )
    return -bool(alike)


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isdigit() and cell.startswith(("19", "20"))


def _comment(row: Row) -> bool:
    return row.cells[0].startswith(("# ", "##", "// ")) and not row.cells[0].startswith("# of ")


def _terse(row: Row) -> bool:
    return all(cell.count(" ") < 5 and not cell.endswith((".", "!")) for cell in row.cells)


def _spaced(row: Row, delimiter: str) -> bool:
    text = row.span.head(1000).text
    return delimiter != "\t" and text.count(f"{delimiter} ") >= max(len(row.cells) - 1, 1)


def _apart(row: Row, following: Row) -> bool:
    return following.span.start > row.span.end + 1
