"""The rows of a table that are no records: a second header, the header again, and totals."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...text.corpus import Span
from .csv_dialect import MISSING, NUMBER, Row
from .csv_rows import cells_of
from .numbers import read_number

TOTALS, HEADER, DOUBTFUL = "totals", "the header again", "doubtful"

_STEMS = (
    b"total",
    b"sum",
    b"gesamt",
    b"average",
    b"mean",
    b"somme",
    "合计".encode(),
    "合計".encode(),
)
_WORD = r"(?:sub-?)?tota(?:ls?|le|les)|sum|suma|somme|\w*summe|\w*gesamt|average|mean|合计|合計"
_LABEL = rf"(?i)\W*(?:(?:{_WORD})\b.{{0,40}}|.{{1,40}} (?:{_WORD})\W*)"
_UNIT = (
    r"(?i)[(\[].*[)\]]|(?:in )?(?:[$€£¥%#°]|°?[cfk]|[kmcµunMG]?(?:g|m|l|s|w|wh|v|a|b|pa|hz|j|n|mol)"
    r"|usd|eur|gbp|chf|jpy|t|h|d|lbs?|oz|ft|in|mi|mph|rpm|ppm|bar|psi|deg\w*|sec\w*|min|minutes|hours"
    r"|days|years|pcs|pieces|units?|count|percent|text|str|string|int|integer|float|number|date|bool"
    r"|[ymd]{2,4}[-/.][ymd]{2}[-/.][ymd]{2,4})[23²³]?(?:/\w{1,4})?"
)
_PLACEHOLDERS = MISSING | {"unknown", "pending", "tbd", "tba", "missing", "absent", "error", "free"}


def is_second_header(header: Row, rows: Sequence[Row]) -> bool:
    """Whether the first of `rows` has units or names, above columns of numbers."""
    if len(rows) < 3:
        return False
    cells, words = rows[0].cells, []
    for number in range(min(header.width, 200)):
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
    merged = "" in header.cells[1:]
    return len(named) > 1 and (merged or len(set(named)) == sum(map(bool, words)))


def may_have_extras(body: Span, delimiter: str, header: bytes) -> bool:
    """A quick look, which spares most tables the adding up of their columns."""
    data = body.corpus.data
    if header and data.find(b"\n" + header + b"\n", body.start - 1, body.end + 1) >= 0:
        return True
    return next(possible_totals(body, delimiter), None) is not None


def possible_totals(body: Span, delimiter: str) -> Iterator[Span]:
    """The lines that look like totals, in no order. Every row of totals has one."""
    tail = body.cut(body.end - 4096, body.end)
    filled = tail.text.rstrip(f"\n {delimiter}")
    if filled.startswith((delimiter, '""'), last := filled.rfind("\n") + 1):
        yield body.corpus.line_at(tail.within(last, last, filled).start)
    for block in body.blocks():
        text = bytes(block.view).lower()
        for stem in filter(text.__contains__, _STEMS):
            end = 0
            # In the middle of a sentence, it is no label.
            edge = rb"%s(?:(?<!\w%s)(?<!\w %s)|(?<=sub%s)|me\b|\w{0,3}[^\w\n]{0,4}[\n,;|\t])"
            search = re.compile(edge % (stem, stem, stem, stem)).search
            while found := search(text, end):
                at = found.start()
                end = text.find(b"\n", at) + 1 or len(text)
                line = block.cut(block.start + text.rfind(b"\n", 0, at) + 1, block.start + end)
                if _is_labelled(cells_of(line.text.rstrip("\n"), delimiter)):
                    yield body.corpus.line_at(line.start)


def extras_in(rows: Iterable[tuple[Span, list[str]]], header: bytes) -> dict[int, str]:
    """What such rows are, by their offsets. A row is one of totals only if its numbers are.

    A first or last row that is only named like one is DOUBTFUL, and stays a record.
    """
    found: dict[int, str] = {}
    whole, group = _Sums(), _Sums()
    top: tuple[int, dict[int, complex]] | None = None
    last: tuple[int, str] | None = None
    for row, cells in rows:
        amounts = {n: a for n, cell in enumerate(cells) if (a := _amount(cell)) is not None}
        labelled, last = _is_labelled(cells), None
        formula = any(cell.upper().startswith(("=SUM(", "=SUBTOTAL(")) for cell in cells)
        if row.view == header:
            found[row.start], group = HEADER, _Sums()
        elif labelled and (
            (formula and not amounts)
            or whole.gives(amounts, cells, 2)
            or group.gives(amounts, cells, 1 if "" in cells else 2)
        ):
            found[row.start], group = TOTALS, _Sums()
        elif labelled and not whole.rows and not top:
            top = row.start, amounts
        else:
            bare = not cells[0] and sum(map(bool, cells)) == len(amounts)
            if bare and whole.gives(amounts, cells, 3):
                last = row.start, TOTALS
            elif labelled:
                last = row.start, DOUBTFUL
            whole.add(amounts)
            group.add(amounts)
    if top:
        found = {top[0]: TOTALS if whole.gives(top[1], (), 2) else DOUBTFUL} | found
    return found | dict([last] if last else [])


@dataclass
class _Sums:
    """Of each column: the sum of its numbers so far, and how many there were."""

    rows: int = 0
    columns: dict[int, tuple[complex, int]] = field(default_factory=dict)

    def add(self, amounts: dict[int, complex]) -> None:
        self.rows += 1
        for number, amount in amounts.items():
            total, count = self.columns.get(number, (0, 0))
            self.columns[number] = total + amount, count + 1

    def gives(self, amounts: dict[int, complex], cells: Sequence[str], fewest: int) -> bool:
        """Whether each amount is its column's sum. Beside a sum, or under that name, a mean will do."""
        proven = False
        averages = any(re.match(r"(?i)average\W*$|mean\W*$", cell) for cell in cells)
        for number, amount in amounts.items():
            total, count = self.columns.get(number, (0, 0))
            if count and _is_close(amount, total / count if averages else total):
                proven |= count >= fewest and amount != 0
            elif not count or not _is_close(amount, total / count):
                return False
        return proven


def _is_labelled(cells: Sequence[str]) -> bool:
    return any(len(cell) < 60 and re.fullmatch(_LABEL, cell) for cell in cells[:4])


def _amount(cell: str) -> complex | None:
    """A number's two readings: the real part with a decimal point, the imaginary with a comma."""
    if len(cell) > 40 or not (found := read_number(cell.strip())):
        return None
    either = next(iter(found.meanings.values()))
    return complex(*(float(found.meanings.get(mark, either)) for mark in ".,"))


def _is_close(shown: complex, exact: complex) -> bool:
    """Equal under either reading, but for the rounding of cents."""
    return any(
        math.isclose(a, b, rel_tol=1e-12, abs_tol=0.0101 if a % 1 else 1e-6)
        for a, b in ((shown.real, exact.real), (shown.imag, exact.imag))
    )
