"""The rows of a table that are no records, or may be none: totals, footers, a second table.

Arithmetic finds totals. Structure, or a label, only makes one certain: see docs/tables.md.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from .cell_arrays import Array
from .column_types import MISSING
from .numbers import read_number
from .sum_search import Sum, SumSearch, as_sum, rounding_unit

TOTALS, HEADER, NOTE, SECOND_TABLE = "totals", "the header again", "a note", "a second table"

LABEL = (
    r"(?:sub-?|sous-)?tot(?:aal|al[eit]?s?)|sum|sum[am]|summ[ae]|somm?[ae]|\w*summe|\w*gesamt\w*|razem"
    r"|toplam|итого|всего|[合小总總]计|[合小総總]計|합계|average|avg|mean|moyenne|mittelwert|promedio"
)
# Evidence, in bits. A row is left out at _CERTAIN, which takes more in the middle of a table.
_CERTAIN, _WHOLE_LABEL, _LABELS_MANY, _LABELS_FEW, _UNLIKE, _EACH_FURTHER_SUM = 9, 8, 7, 2, 1, 3
_LONGEST_FOOT, _NEIGHBOURS = 12, 30


@dataclass(frozen=True)
class Review:
    """What rows are, by their offsets: those that are `left_out`, and the `doubtful` ones."""

    left_out: dict[int, str] = field(default_factory=dict)
    doubtful: dict[int, str] = field(default_factory=dict)


class Reviewer:
    """Judges one table. `values` has each row's numbers; those of a row that is judged become 0.

    `read` gives a row's cells as they are written. The rows in `gaps` follow a blank row.
    """

    def __init__(
        self, values: Array, read: Callable[[int], list[str]], gaps: Sequence[int], width: int
    ) -> None:
        self._values, self._gaps, self._width = values, set(gaps), width
        self._written = lru_cache(4096)(read)
        self._left_out: dict[int, str] = {}
        self._doubtful: dict[int, str] = {}

    def review(
        self, headers: Iterable[int], labelled: Iterable[int]
    ) -> tuple[dict[int, str], dict[int, str]]:
        """The rows that are left out and the doubtful ones, given those that repeat the header."""
        for row in headers:
            self._judge(row, HEADER, certain=True)
        self._cut_second_table()
        end = len(self._values)
        while end > max(len(self._values) - _LONGEST_FOOT, 1) and self._is_lone(end - 1):
            end -= 1
        total = self._find_sums(end) if self._values.size else None
        for row in sorted({0, end - 1, *labelled}):
            if row < end and row not in self._left_out and row not in self._doubtful:
                self._weigh_other_summary(row, edge=row in (0, end - 1))
        if total is not None and len(self._values) - total <= _LONGEST_FOOT:
            for row in range(total + 1, len(self._values)):
                if row not in self._left_out:
                    numbers = bool(self._values[row].any())
                    self._judge(row, TOTALS if numbers else NOTE, certain=row >= end)
        else:
            self._weigh_footer(end)
        return self._left_out, self._doubtful

    def _judge(self, row: int, what: str, *, certain: bool) -> None:
        (self._left_out if certain else self._doubtful).setdefault(row, what)
        self._values[row] = 0

    def _cells(self, row: int) -> list[str]:
        cells = [cell.strip() for cell in self._written(row)]
        return cells + [""] * (self._width - len(cells))

    def _records_near(self, row: int) -> list[int]:
        near = range(max(row - _NEIGHBOURS, 0), min(row + _NEIGHBOURS, len(self._values)))
        return [n for n in near if n != row and n not in self._left_out and n not in self._doubtful]

    def _is_lone(self, row: int) -> bool:
        return sum(map(bool, self._cells(row))) == 1 < self._width and not self._values[row].any()

    def _is_unlike(self, row: int, others: Sequence[int]) -> bool:
        """Whether a row is blank where all others are filled, or has no digit where they all do."""
        if row in self._gaps and self._gaps.isdisjoint(others):
            return True
        for cell, *column in zip(*map(self._cells, [row, *others]), strict=False):
            digits = not re.search(r"\d", cell) and all(re.match(r"\W*\d", c) for c in column)
            if column and (digits or (not cell and all(column))):
                return True
        return False

    def _marks(self, row: int, members: Sequence[int]) -> float:
        cells = [cell for cell in self._cells(row)[:6] if len(cell) < 60]
        marks = _UNLIKE * self._is_unlike(row, members)
        if any(re.fullmatch(rf"(?i)\W*(?:grand )?(?:{LABEL})\W*", cell) for cell in cells):
            return marks + _WHOLE_LABEL
        if any(re.search(rf"(?i)\b(?:{LABEL})\b", cell) for cell in cells):
            return marks + (_LABELS_MANY if members[2:] else _LABELS_FEW)
        return marks

    def _find_sums(self, end: int) -> int | None:
        """Judge the sums, whether they stand under their members or above. Gives the last sure one."""
        every, readings = range(end), []
        # A grand total may stand at the other end, so each direction is also tried without one row.
        for part in (
            slice(0, end),
            slice(1, end),
            slice(end - 1, None, -1),
            slice(max(end - 2, 0), None, -1),
        ):
            if len(places := every[part]) > 1:
                sums = SumSearch(self._values[part], places, self._marks).sums()
                if len(places) == end or sums[1:]:
                    readings.append(self._weigh_sums(sums, places))
        judged = max(readings, key=lambda found: sum(each.points + 1 for each in found), default={})
        for each, certain in judged.items():
            self._judge(each.row, TOTALS, certain=certain)
        for row in set(
            np.abs(self._values).argmax(0).tolist()
        ):  # In a sorted table, it is anywhere.
            own = self._values[row].copy()
            self._values[row] = 0
            found = as_sum(row, own, self._values)
            self._values[row] = own
            if found and found.members > 1:
                found = found._replace(marks=self._marks(row, self._records_near(row)))
                for each, certain in self._weigh_sums([found], every if row else range(1)).items():
                    judged[each] = certain
                    self._judge(row, TOTALS, certain=certain)
        if len(judged) > 1:
            self._leave_out_headings([each.row for each, certain in judged.items() if certain])
        return max((each.row for each, certain in judged.items() if certain), default=None)

    def _weigh_sums(self, sums: list[Sum], places: range) -> dict[Sum, bool]:
        """Those that are no coincidence, and whether each is certain. Sums support one another."""
        if not sums:
            return {}
        rest = places[places.index(sums[-1].row) + 1 :]
        closed = len(rest) < _LONGEST_FOOT and all(self._marks(n, ()) >= _LABELS_FEW for n in rest)
        shared = (
            sum(each.bits + _EACH_FURTHER_SUM * bool(each.points) for each in sums)
            - _EACH_FURTHER_SUM
        )
        marked = all(each.marks for each in sums)
        judged = {}
        for each in sums:
            bits = max(shared, each.bits) if closed and marked else each.bits
            certain = (each.marks or each.columns > 1) and bits + each.marks >= _CERTAIN + 6 * (
                not closed
            )
            many = each.members > 2 and each.bits >= (4 if each.rounded else 1)
            likely = closed and (many or shared >= 7 or (each.marks and each.bits >= 3))
            striking = each.bits - math.log2(each.members) >= 10 or (sums[2:] and marked)
            if certain or likely or striking or each.marks >= _LABELS_FEW:
                judged[each] = bool(certain)
        return judged

    def _leave_out_headings(self, subtotals: list[int]) -> None:
        """A lone cell that opens each group names it."""
        starts = [0, *(row + 1 for row in sorted(subtotals))]
        starts = [row for row in starts[:-1] if row not in self._left_out]
        if starts[1:] and all(map(self._is_lone, starts[1:])):
            self._left_out |= dict.fromkeys(filter(self._is_lone, starts), NOTE)

    def _weigh_other_summary(self, row: int, *, edge: bool) -> None:
        """A mean, a formula without its result, or a total of more than the table shows."""
        own, near = self._values[row].copy(), self._records_near(row)
        if any(
            cell.upper().startswith(("=SUM(", "=SUBTOTAL(")) for cell in self._cells(row)
        ) and self._is_unlike(row, near):
            self._judge(row, TOTALS, certain=True)
        if not (own.any() and near[1:]):
            return
        marks, columns = (
            self._marks(row, near),
            self._values[:, own != 0] if edge else self._values[[row, *near]][:, own != 0],
        )
        own, labelled, unlike = (
            own[own != 0],
            marks >= _LABELS_FEW,
            marks in (_UNLIKE, *(n + _UNLIKE for n in (_LABELS_FEW, _LABELS_MANY, _WHOLE_LABEL))),
        )
        others, unit = columns.sum(0) - own, rounding_unit(own) if (own % 1).any() else 1
        unit = 10.0 ** math.floor(math.log10(unit)) if unit < 0.01 else 0.01 if unit < 1 else 1
        means = others / np.maximum(np.count_nonzero(columns, axis=0) - 1, 1)
        if edge and (abs(means - own) <= unit * 0.51).all() and (spread := columns.std(0).max()):
            if marks >= _WHOLE_LABEL or labelled or spread > unit * 500:
                self._judge(row, TOTALS, certain=marks >= _WHOLE_LABEL)
            return
        largest = (own >= columns.max(0)).any() and (edge or marks >= _WHOLE_LABEL)
        among_subtotals = sum(what == TOTALS for what in self._left_out.values()) > 1
        if (labelled and (unlike or largest or among_subtotals)) or (
            edge and unlike and near[2:] and (own >= 0.98 * others).all()
        ):
            self._judge(row, TOTALS, certain=False)

    def _weigh_footer(self, end: int) -> None:
        """Lone cells at the foot of a table whose records have more. Two signs make a note certain."""
        above = [n for n in self._records_near(end) if n < end]
        if not above or any(map(self._is_lone, above)):
            return
        for row in range(end, len(self._values)):
            place, text = next(pair for pair in enumerate(self._cells(row)) if pair[1])
            column = [self._cells(n)[min(place, self._width - 1)] for n in above]
            more_words = len(text.split()) - max(len(cell.split()) for cell in column)
            signs = [
                end in self._gaps and len(self._gaps.intersection(above)) == 0,
                len(self._written(row)) < min(len(self._written(n)) for n in above),
                bool(re.search(r"^[^\w\s]|: ", text))
                and not re.search(r"(?m)^[^\w\s]|: ", "\n".join(column)),
                text[0].isalpha() and all(cell[:1].isdigit() for cell in column),
                more_words > 0 and len(text.split()) > 2,
                more_words > 2,
                ": " in text and more_words > 0,
                row - 1 in self._left_out and row > end,
            ]
            if any(signs):
                self._judge(row, NOTE, certain=sum(signs) > 1)

    def _cut_second_table(self) -> None:
        """After a blank row, a row that names columns starts another table, as does a title above one."""
        for gap in sorted(self._gaps)[:200]:
            row = gap + self._is_lone(gap)
            above = [n for n in self._records_near(gap) if n < gap]
            if (
                above
                and row + 1 < len(self._values)
                and row not in self._left_out
                and self._names_columns(row, above)
            ):
                self._doubtful |= dict.fromkeys(range(gap, len(self._values)), SECOND_TABLE)
                self._values = self._values[:gap]
                return

    def _names_columns(self, row: int, above: list[int]) -> bool:
        cells, below = self._cells(row), self._cells(row + 1)
        filled = {sum(map(bool, self._cells(n))) for n in above}
        if (
            len(filled) == 1
            and 1 < sum(map(bool, cells)) == sum(map(bool, below)) not in filled
            and not any(map(read_number, cells))
        ):
            return True
        numeric = [place for place, cell in enumerate(below) if read_number(cell)]
        years = {
            place
            for place in numeric
            for n in [*above, row + 1]
            if _is_year(self._cells(n)[place : place + 1])
        }
        return bool(numeric) and all(
            place < len(cells)
            and (
                (_is_year(cells[place : place + 1]) and place not in years)
                or (
                    cells[place][:1].isalpha()
                    and cells[place].lower() not in MISSING
                    and not read_number(cells[place])
                )
            )
            for place in numeric
        )


def _is_year(cells: list[str]) -> bool:
    return any(re.fullmatch(r"(?:19|20)\d\d", cell) for cell in cells)
