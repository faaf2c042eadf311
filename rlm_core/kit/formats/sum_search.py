"""Finding the rows of a table whose numbers are the sums of other rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...cancellation import check_cancelled
from .cell_arrays import Array

_NEAR, _MOST_CANDIDATES, _LARGEST_WINDOW = 0.15, 12, 1 << 18
_NEIGHBOURS, _MOST_WEAK_IN_A_ROW = 30, 4


class Sum(NamedTuple):
    """A row that is the sum of so many `members`, in `columns` columns.

    A coincidence like it has a chance of about 1 in 2 ** `bits`. `rounded` sums are not exact.
    `marks` is what else sets the row apart, in the same unit.
    """

    row: int
    members: int
    bits: float
    columns: int
    rounded: bool
    marks: float = 0

    @property
    def points(self) -> float:
        """All the evidence for it."""
        return self.bits + self.marks


Marks = Callable[[int, Sequence[int]], float]
"""How much sets a row apart from some others."""


def rounding_unit(values: Array) -> float:
    """The largest number of which all these are multiples."""
    whole = np.round(np.abs(values[np.abs(values) < 9e12][-1000:]) * 1e6).astype(np.int64)
    return max(int(np.gcd.reduce(whole)), 1) / 1e6


def as_sum(row: int, own: Array, others: Array) -> Sum | None:
    """A row as the sum of others, if it is that in some column. Other columns may hold ratios."""
    matches: list[tuple[int, float, bool]] = []
    for value, column in zip(own.tolist(), others.T, strict=True):
        error, slack = abs(float(column.sum()) - value), abs(value) * 1e-11
        if value and error <= abs(value) * _NEAR:
            count, unit = int(np.count_nonzero(column)), rounding_unit(column[column != 0])
            # Each member may be off by half of its last digit, and so may the total.
            digit = min(10.0 ** math.floor(math.log10(unit) + 1e-9), 1)
            while round(unit / digit, 6) % 1:
                digit /= 10
            allowed = (
                digit * min(count + 1, 3 * math.sqrt(count + 1)) / 2
                + (digit < 1 and not value % 1) / 2
            )
            if error <= slack or (count > 1 and error <= min(allowed, abs(value) / 50) + slack):
                bits = (
                    math.log2(abs(value) / (unit if error <= slack else 2 * max(error, digit)))
                    if count > 1
                    else 0
                )
                matches.append((count, bits, error > slack))
    if not matches:
        return None
    counts, bits_of, rounded = zip(*matches, strict=True)
    unmatched = min(int(np.count_nonzero(own)) - len(matches), 2)
    telling = sum(bits >= 7 for bits in set(bits_of))  # A column's copy adds nothing.
    return Sum(row, max(counts), max(sum(set(bits_of)) - unmatched, 0), telling, all(rounded))


class SumSearch:
    """Walks down some rows, and takes each sum to close a group. `places` are the rows' numbers."""

    def __init__(self, values: Array, places: range, marks: Marks) -> None:
        self._values, self._places, self._marks = values, places, marks
        # A running sum that has passed this can never come back to any value.
        self._beyond = np.array([2 * np.abs(c).max() if c.min() >= 0 else np.inf for c in values.T])
        self._taken: dict[int, Array] = {}

    def sums(self) -> list[Sum]:
        """Subtotals of every level, and the total. The values are as before when it returns."""
        found, starts = list[Sum](), [0]
        try:
            while starts[-1] < len(self._values) and (best := self._next(starts)):
                found.append(best._replace(row=self._places[best.row]))
                self._taken[best.row] = self._values[best.row].copy()
                self._values[best.row] = 0
                starts.append(best.row + 1)
                recent = found[-_MOST_WEAK_IN_A_ROW:]
                if len(recent) == _MOST_WEAK_IN_A_ROW and not any(each.points for each in recent):
                    break
        finally:
            for row, values in self._taken.items():
                self._values[row] = values
        return found

    def _next(self, starts: list[int]) -> Sum | None:
        check_cancelled()
        values, at = self._values, starts[-1]
        last = at == len(values) - 1
        if at and (last or self._weigh_marks(at, starts[-2])):  # It may close an outer group.
            outer = np.add.reduceat(values[:at], starts[:-1])[::-1].cumsum(0)[::-1]
            found = (self._weigh(at, starts[n]) for n in _closest(outer, values[at]))
            if best := max(filter(None, found), key=lambda each: each.points, default=None):
                return best
        return self._best(at) or (self._best(0, at) if at else None)

    def _best(self, start: int, earliest: int = 0) -> Sum | None:
        best = None
        for rows in self._candidates(start):
            found = [self._weigh(row, start) for row in rows if row >= earliest]
            best = max(filter(None, [best, *found]), key=lambda each: each.points, default=None)
            if best and best.marks and best.points >= 7:
                break
        return best

    def _candidates(self, start: int) -> Iterator[list[int]]:
        running, size = np.zeros(self._values.shape[1]), 256
        while start < len(self._values) and (running <= self._beyond).any():
            window = self._values[start : start + size]
            sums = running + window.cumsum(0)
            yield [start + row for row in _closest(sums - window, window)]
            running, start, size = sums[-1], start + size, min(size * 4, _LARGEST_WINDOW)

    def _weigh(self, row: int, start: int) -> Sum | None:
        found = as_sum(row, self._values[row], self._values[start:row])
        return found and found._replace(marks=self._weigh_marks(row, start))

    def _weigh_marks(self, row: int, start: int) -> float:
        above = range(max(start, row - _NEIGHBOURS), row)
        members = [self._places[n] for n in above if self._values[n].any()]
        return self._marks(self._places[row], members)


def _closest(sums: Array, values: Array) -> list[int]:
    """The places where a sum is nearest to a value that is not 0, in any column."""
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.fmin.reduce(np.abs(sums - values) / np.abs(values), axis=1)
    near = np.flatnonzero(errors <= _NEAR)
    return list(map(int, near[errors[near].argsort(kind="stable")[:_MOST_CANDIDATES]]))
