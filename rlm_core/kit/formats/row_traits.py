"""A table's rows by number, what sets one apart from others, and what has been decided about it."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from .byte_words import Array

LABEL = (
    r"(?:sub-?|sous-)?tot(?:aal|al[eit]?s?)|sum|sum[am]|summ[ae]|somm[ae]|soma|\w*summe|\w*gesamt\w*|razem"
    r"|toplam|итого|всего|[合小总總]计|[合小総總]計|합계"
)
"""Words for a total. One never makes a row a total, but it adds to the evidence of arithmetic."""
MEAN = r"average|avg|mean|moyenne|mittelwert|promedio"
NEIGHBOURS = 30


class Rows:
    """`values` has each row's numbers; those of a row that has been judged become 0.

    `written` gives a row's cells as they stand in the text. The rows in `gaps` follow a blank row.
    """

    def __init__(
        self, values: Array, written: Callable[[int], list[str]], gaps: Sequence[int], width: int
    ) -> None:
        self.values, self.gaps, self.width = values, set(gaps), width
        self.written = lru_cache(4096)(written)
        self.left_out: dict[int, str] = {}
        self.doubtful: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.values)

    def judge(self, row: int, what: str, *, certain: bool) -> None:
        """Record that a row is no record, or may be none."""
        if not self.is_judged(row):
            (self.left_out if certain else self.doubtful)[row] = what
        self.values[row] = 0

    def is_judged(self, row: int) -> bool:
        """Whether a row is left out or doubtful."""
        return row in self.left_out or row in self.doubtful

    def cells(self, row: int) -> list[str]:
        """A row's cells, stripped, and at least one for each column."""
        cells = [cell.strip() for cell in self.written(row)]
        return cells + [""] * (self.width - len(cells))

    def records_near(self, row: int, *, below: bool = True) -> list[int]:
        """The rows around one that have not been judged."""
        near = range(max(row - NEIGHBOURS, 0), min(row + NEIGHBOURS * below, len(self)))
        return [other for other in near if other != row and not self.is_judged(other)]

    def is_lone(self, row: int) -> bool:
        """Whether a row has one cell, which is not among the table's numbers."""
        return sum(map(bool, self.cells(row))) == 1 < self.width and not self.values[row].any()

    def is_unlike(self, row: int, others: Sequence[int]) -> bool:
        """Whether only this row is blank in some column, or has no digit there."""
        for cell, *column in zip(*map(self.cells, [row, *others]), strict=False):
            wordy = not re.search(r"\d", cell) and all(re.match(r"\W*\d", c) for c in column)
            if column and (wordy or (not cell and all(column))):
                return True
        return False

    def is_apart(self, row: int, others: Sequence[int]) -> bool:
        """Whether only this row follows a blank one."""
        return row in self.gaps and self.gaps.isdisjoint(others)

    def label(self, row: int, words: str = LABEL) -> int:
        """2 if one of a row's first cells is one of some words, 1 if one has such a word, else 0."""
        cells = "\n".join(cell for cell in self.cells(row)[:6] if len(cell) < 60)
        if not re.search(rf"(?i)\b(?:{words})\b", cells):
            return 0
        return 2 if re.search(rf"(?im)^\W*(?:grand )?(?:{words})\W*$", cells) else 1
