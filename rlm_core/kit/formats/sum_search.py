"""Finding the rows of a table whose numbers are the sums of other rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ...cancellation import check_cancelled
from .byte_words import Array
from .row_traits import NEIGHBOURS

_NEAR, _MOST_CANDIDATES, _LARGEST_WINDOW = 0.15, 12, 1 << 15
_MOST_WEAK_IN_A_ROW = 4


class Sum(NamedTuple):
    """A row that is the sum of so many `members`, in `columns` columns.

    A coincidence like it has a chance of about 1 in 2 ** `bits`. `rounded` sums are not exact,
    and `unmatched` columns have other numbers. `marks` is what else sets the row apart, in the same unit.
    """

    row: int
    members: int
    bits: float
    columns: int
    rounded: bool
    unmatched: int
    marks: float = 0

    @property
    def points(self) -> float:
        """All the evidence for it."""
        return self.bits + self.marks

    @property
    def exact(self) -> bool:
        """Whether every number of it is its column's sum, to the last digit."""
        return not (self.rounded or self.unmatched)


Marks = Callable[[int, Sequence[int], Sum | None], float]
"""How much sets a row apart from some others, of which it may be the sum."""


def last_digit(values: Array) -> float:
    """The worth of the last digit that any of some numbers needs: 1, 0.1, 0.01 and so on."""
    return 10.0 ** min(int(Decimal(f"{_common_unit(values):.14g}").as_tuple().exponent), 0)


def _common_unit(values: Array) -> float:
    """The largest number of which all these are multiples, to 14 digits."""
    scale = 10.0 ** (13 - math.floor(math.log10(np.abs(values).max() or 1)))
    return max(int(np.gcd.reduce(np.round(values * scale).astype(np.int64))), 1) / scale


def as_sum(row: int, own: Array, others: Array) -> Sum | None:
    """A row as the sum of others, if it is that in some column. Other columns may hold ratios."""
    matches: list[tuple[int, float, bool]] = []
    for value, column in zip(own.tolist(), others.T, strict=True):
        error, size = abs(float(column.sum()) - value), abs(value)
        if not size or error > size * _NEAR:
            continue
        count, some = int(np.count_nonzero(column)), column[:: len(column) // 1000 + 1]
        digit = last_digit(some)
        # Each member may be off by half of its last digit, and the total by half of its own.
        allowed = (
            digit * min(count, 3 * math.sqrt(count)) + max(digit, last_digit(np.array([value])))
        ) / 2
        if error <= size * 1e-11:
            matches.append((count, math.log2(size / _common_unit(some)) * (count > 1), False))
        elif count > 1 and error <= allowed * 1.000001:
            matches.append((count, math.log2(size / (2 * max(error, digit))), True))
    if not matches:
        return None
    counts, bits_of, rounded = zip(*matches, strict=True)
    unmatched = int(np.count_nonzero(own)) - len(matches)
    # Among many columns, some match by chance. A copy of a column adds nothing.
    ways = math.comb(len(matches) + unmatched, unmatched)
    bits = sum(set(bits_of)) - math.log2(ways) - unmatched / 2
    # A ratio or a mean lies among its members. A number beyond them speaks against a weak match.
    beyond = sum(value > column.max() > 0 for value, column in zip(own, others.T, strict=True))
    if unmatched and bits < (6 if beyond > len(matches) else 4 if all(rounded) else 0.01):
        return None
    telling = sum(each >= 7 for each in set(bits_of))
    return Sum(row, max(counts), max(bits, 0), telling, all(rounded), unmatched)


def out_of_reach(values: Array) -> Array:
    """For each column, a running sum from which it can never come back to one of its values."""
    return np.array([2 * abs(column.max()) - column[column < 0].sum() for column in values.T])


class SumSearch:
    """Walks down some rows, and takes each sum to close a group. `places` are the rows' numbers.

    A group ends at the likeliest sum or, if the search is `eager`, at the first exact one.
    """

    def __init__(
        self, values: Array, places: range, marks: Marks, beyond: Array, *, eager: bool
    ) -> None:
        self._beyond = beyond
        self._values, self._places, self._marks, self._eager = values, places, marks, eager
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

    def _highest(self, sums: Iterable[Sum | None]) -> Sum | None:
        """A group of one has no bits, so it can win only by being exact."""
        found = sorted(filter(None, sums), key=lambda each: each.points + 5 * each.exact)
        exact = [each for each in found if each.exact and self._eager]
        return min(exact) if exact else found[-1] if found else None

    def _next(self, starts: list[int]) -> Sum | None:
        check_cancelled()
        values, at = self._values, starts[-1]
        last, best = at == len(values) - 1, None
        if at and (last or self._weigh_marks(at, starts[-2])):  # It may close an outer group.
            outer = np.add.reduceat(values[:at], starts[:-1])[::-1].cumsum(0)[::-1]
            found = (self._weigh(at, starts[n]) for n in _closest(outer, values[at]))
            if (best := self._highest(found)) and best.exact and best.members > 1:
                return best
        return self._highest([best, self._best(at)]) or (self._best(0, at) if at else None)

    def _best(self, start: int, earliest: int = 0) -> Sum | None:
        best = None
        for rows in self._candidates(start):
            found = [self._weigh(row, start) for row in rows if row >= earliest]
            best = self._highest([best, *found])
            if best and best.marks and best.points >= 7:
                break
        return best

    def _candidates(self, start: int) -> Iterator[list[int]]:
        running, size = np.zeros(self._values.shape[1]), 256
        while start < len(self._values) and (alive := running <= self._beyond).any():
            window = self._values[start : start + size].T[alive]
            sums = running[alive, None] + window.cumsum(1)
            yield [start + row for row in _closest((sums - window).T, window.T)]
            running[alive], start, size = sums[:, -1], start + size, min(size * 4, _LARGEST_WINDOW)

    def _weigh(self, row: int, start: int) -> Sum | None:
        found = as_sum(row, self._values[row], self._values[start:row])
        return found and found._replace(marks=self._weigh_marks(row, start, found))

    def _weigh_marks(self, row: int, start: int, found: Sum | None = None) -> float:
        above = range(max(start, row - NEIGHBOURS), row)
        members = [self._places[n] for n in above if self._values[n].any()]
        return self._marks(self._places[row], members, found)


def _closest(sums: Array, values: Array) -> list[int]:
    """The places where a sum is nearest to a value that is not 0, in any column."""
    errors, sizes = np.abs(sums - values).T, np.abs(np.broadcast_to(values, sums.shape)).T
    columns, near = np.nonzero(errors < sizes * _NEAR)
    order = (errors[columns, near] / sizes[columns, near]).argsort(kind="stable")
    nearest = near[order[: _MOST_CANDIDATES * len(errors)]].tolist()
    return list(dict.fromkeys(nearest))[:_MOST_CANDIDATES]
