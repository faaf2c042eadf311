"""Finding a table's delimiter, and its header under any title, from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from ...text.corpus import Span
from .column_types import MISSING
from .csv_rows import Dialect, cells_of, rows_in
from .numbers import read_number

# In order of preference where two fit: commas are the likeliest to be part of the values.
DELIMITERS = "\t;|,"

_ROWS, _BYTES, _MOST_TITLE_ROWS = 100, 1 << 19, 40
_LONGEST_HEADER, _JUDGED_COLUMNS = 1 << 23, 200
NUMBER = r"[-+−(]?[$€£]? ?[-+.]?\d[\d.,:/'\s+TZeE-]*[%)$€£]?"  # noqa: RUF001
_PERIOD = r"\d+(?:[-/]\d+)+(?:[ T][\d:]+)?|\d+\.\d\d?\.\d+"
_UNIT = (
    r"(?i)[(\[].*[)\]]|(?:in )?(?:[$€£¥%#°]|°?[cfk]|[kmcµunMG]?(?:g|m|l|s|w|wh|v|a|b|pa|hz|j|n|mol)"
    r"|usd|eur|gbp|chf|jpy|t|h|d|lbs?|oz|ft|in|mi|mph|rpm|ppm|bar|psi|deg\w*|sec\w*|min|minutes|hours"
    r"|days|years|pcs|pieces|units?|count|percent|text|str|string|int|integer|float|number|date|bool"
    r"|[ymd]{2,4}[-/.][ymd]{2}[-/.][ymd]{2,4})[23²³]?(?:/\w{1,4})?"
)
_PLACEHOLDERS = MISSING | {"unknown", "pending", "tbd", "tba", "missing", "absent", "error", "free"}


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

    dialect: Dialect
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
        return sum(_spaced(row, self.dialect.delimiter) for row in rows) < len(rows) / 2


def layout_of(whole: Span, delimiters: str = DELIMITERS) -> Layout:
    """The best reading of a text as a table. With none of `delimiters`, it has one column."""
    data = whole.corpus.data
    if stated := re.compile(rb'"?sep=([\t!#-~])"?[,;\t]*\n', re.I).match(data, *whole[1:]):
        whole, delimiters = whole.cut(stated.end(), whole.end), stated[1].decode()
    first_line = data.find(b"\n", whole.start, whole.start + _LONGEST_HEADER) - whole.start
    head = whole.head(max(first_line, 0) + _BYTES)
    present = [mark for mark in delimiters if data.find(mark.encode(), *head[1:]) >= 0]
    dialects = (_quoting(head, mark) for mark in present or delimiters[-1])
    samples = {dialect: _sample(head, whole, dialect) for dialect in dialects}
    dialect = max(samples, key=lambda each: _regularity(samples[each]))
    if not _regularity(rows := samples[dialect])[0]:
        dialect = Dialect(delimiters[-1])
        return _one_column(whole, _sample(head, whole, dialect), dialect)
    top = next(n for n in range(len(rows)) if not _is_title(rows, n, dialect.delimiter))
    top += _notes_above(rows[top:])
    width = _usual([row.width for row in rows[top:]])[0]
    second = is_second_header(rows[top], rows[top + 1 :])
    if not _is_header(rows[top], rows[top + 1 + second :]):
        # Without a header to mark the table's top, a sparse row of the full width is data.
        top = next((n for n in range(top) if rows[n].width == width and not _comment(rows[n])), top)
        width = max(len(row.cells) for row in rows[top:])
        return Layout(dialect, None, rows[top:], rows[top].span.start, width)
    header = rows[top]
    return Layout(dialect, header, rows[top + 1 :], header.span.end + 1, header.width)


def is_second_header(header: Row, rows: Sequence[Row]) -> bool:
    """Whether the first of `rows` has units or names, above columns of numbers."""
    if len(rows) < 3:
        return False
    cells, words = rows[0].cells, []
    for number in range(min(max(header.width, len(cells)), _JUDGED_COLUMNS)):
        below = [c for row in rows[1:30] for c in row.cells[number : number + 1]]
        below = [cell for cell in below if cell.lower() not in MISSING]
        if below and all(re.fullmatch(NUMBER, cell) for cell in below):
            words.append(cells[number] if number < len(cells) else "")
    named = [word for word in words if word.lower() not in _PLACEHOLDERS]
    if not named or any(re.fullmatch(NUMBER, word) for word in named):
        return False
    if all(re.fullmatch(_UNIT, cell) for cell in cells if cell not in ("", "-")):
        return True
    # One word in a column of numbers may be a record's. So may the same word in several.
    merged = any(right in ("", left) for left, right in pairwise(header.cells))
    return len(named) > 1 and (merged or len(set(named)) == sum(map(bool, words)))


def _quoting(head: Span, delimiter: str) -> Dialect:
    """The usual quoting, unless the text is well formed only in another."""

    def fits(line: str, dialect: Dialect) -> bool:
        mark = re.escape(delimiter)
        cell = rf"(?> *{dialect.quoted()} *|[^{mark}{dialect.quote}]*+)"
        return bool(re.fullmatch(rf"{cell}(?>{mark}{cell})*+", line))

    usual, lines = Dialect(delimiter), head.head(1 << 14).text.split("\n")[:_ROWS]
    if len(quoting := [line for line in lines if "'" in line]) * 2 >= len(lines) - 1:
        for single in (Dialect(delimiter, "'", "'"), Dialect(delimiter, "'", "\\")):
            if quoting and all(fits(line, single) for line in quoting[:-1] or quoting):
                return single
    if (at := head.corpus.data.find(b"\\", *head[1:])) >= 0:
        escaped = Dialect(delimiter, escape="\\")
        for line in islice(re.finditer(r'(?m)^.*\\".*', head.cut(at - 4096, head.end).text), 20):
            if fits(line[0], escaped) != fits(line[0], usual):
                return escaped if fits(line[0], escaped) else usual
    return usual


def _sample(head: Span, whole: Span, dialect: Dialect) -> list[Row]:
    rows: list[Row] = []
    for span in islice(rows_in(head, dialect, strict=False), _ROWS):
        if rows and span.end == head.end < whole.end:
            break
        cells = [cell.strip() for cell in cells_of(span.text, dialect)]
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


def _one_column(whole: Span, rows: list[Row], dialect: Dialect) -> Layout:
    rows = [row._replace(cells=[dialect.delimiter.join(row.cells)], width=1) for row in rows]
    top = next((n for n, row in enumerate(rows) if not _comment(row)), 0)
    gaps = [n for n, pair in enumerate(pairwise(rows[top : top + 8]), top + 1) if _apart(*pair)]
    if len(gaps) == 1 and gaps[0] <= top + 3 and " " in rows[top].cells[0]:
        below = rows[gaps[0]]
        if _terse(below) and _evidence(below, rows[gaps[0] + 1 :]) >= 0:
            top = gaps[0]
    if not rows:
        return Layout(dialect, None, [], whole.start, 1)
    if _terse(rows[top]) and _is_header(rows[top], rows[top + 1 :]):
        return Layout(dialect, rows[top], rows[top + 1 :], rows[top].span.end + 1, 1)
    return Layout(dialect, None, rows[top:], rows[top].span.start, 1)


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
        return width > 1 and (row.width < width or not _has_lone_cells(below))
    sparse = len(row.cells) * 2 <= max(other.filled for other in below[:5]) and named >= 0
    labelled = row.cells[0].endswith(":") and not row.cells[-1].endswith(":")
    if sparse or labelled or (row.width < width - 1 and named >= 0):
        return True
    sentence = _spaced(row, delimiter) and not _spaced(below[0], delimiter)
    if named > 0:
        return sentence or len(row.cells) < len(below[0].cells) or _apart(row, below[0])
    return named == 0 and sentence and any(map(str.isdigit, row.span.text)) and _terse(below[0])


def _notes_above(rows: list[Row]) -> int:
    """How many rows of scattered words stand above one that names every column and the first numbers.

    One such row would be the upper half of a header.
    """
    numeric = (any(re.fullmatch(NUMBER, cell) for cell in row.cells) for row in rows)
    count = next((n for n, found in enumerate(islice(numeric, _MOST_TITLE_ROWS)) if found), 0) - 1
    if count < 2:
        return 0
    names = rows[count]
    is_fuller = rows[0].filled * 2 <= names.width == len(set(names.cells) - {""})
    return count if is_fuller and _evidence(names, rows[count + 1 : count + 4]) > 0 else 0


def _has_lone_cells(rows: list[Row]) -> bool:
    """Whether a row with only one cell is ordinary here, so that one on top need be no title."""
    full = next((n for n, row in enumerate(rows) if row.filled > 1), None)
    if full is None:
        return True
    body = rows[full + 1 :]
    lone = sum(row.filled == 1 for row in body)
    return _evidence(rows[full], body) <= 0 and lone * 4 >= len(body) and bool(full or lone)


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
    corner, *names = row.cells
    has_labels = below and all(other.cells[0] for other in below)
    if not corner and has_labels and len(set(names) - {""}) == len(names) > 1:
        return 1  # A cross table leaves its corner empty.
    alike = 0
    for number, cell in enumerate(row.cells[:_JUDGED_COLUMNS]):
        column = [other.cells[number] for other in below if number < len(other.cells)]
        column = [value for value in column if value.lower() not in MISSING]
        if cell.lower() in MISSING:
            continue
        numeric = column and all(re.fullmatch(NUMBER, value) for value in column)
        if numeric and not re.search(r"\d", cell):
            return 1
        if numeric and re.fullmatch(_PERIOD, cell) and all(map(read_number, column)):
            continue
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
