"""Repeating a merged cell's value over its range, where that changes no total and hides no title."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rlm_core import check_cancelled

from .cell_values import Number

_YEAR = re.compile(r"(?:19|20)\d\d")
# A wider range is a banner across the sheet, and heads no columns.
_WIDEST_HEADING = 256


class Merge(NamedTuple):
    """The size of a merged range."""

    height: int
    width: int


Row = tuple[int, list[str], dict[int, Merge]]
"""A row's number, its cells, and the merges that start in it, by the index of their column."""


class _Repeated(NamedTuple):
    value: str
    last_row: int
    width: int


def merges_by_row(ranges: Iterable[tuple[int, int, int, int]]) -> dict[int, dict[int, Merge]]:
    """Each row's merges, given the top, bottom, left and right of each, counted as in a slice."""
    merges: dict[int, dict[int, Merge]] = {}
    for top, bottom, left, right in ranges:
        merges.setdefault(top + 1, {})[left] = Merge(bottom - top, right - left)
    return merges


def filled(rows: Iterable[Row]) -> Iterator[tuple[int, list[str]]]:
    """The rows that have values of their own, with their numbers. Only empty cells are filled."""
    repeated: dict[int, _Repeated] = {}
    for number, stored, merges in rows:
        check_cancelled()
        if not any(stored):
            continue
        cells = stored.copy()
        if merges or repeated:
            repeated = {at: cell for at, cell in repeated.items() if cell.last_row >= number}
            repeated |= _starting(number, cells, merges)
            for at, cell in repeated.items():
                cells += [""] * (at + 1 - len(cells))
                cells[at] = cells[at] or cell.value
            _fill_sideways(cells, {at: c.width for at, c in repeated.items() if c.width > 1})
        yield number, cells


def _starting(number: int, cells: list[str], merges: dict[int, Merge]) -> dict[int, _Repeated]:
    """The cells whose merge starts in this row. Keys go on downwards, and amounts do not."""
    tall = {at for at, merge in merges.items() if merge.height > 1}
    others = [at for at, cell in enumerate(cells) if cell and at not in tall]
    # Keys come before the row's other numbers or, if it has none, before its other values.
    end_of_keys = min([at for at in others if isinstance(cells[at], Number)] or others or [1])
    starting = {}
    for at, (height, width) in merges.items():
        if at < len(cells) and cells[at]:
            is_amount = isinstance(cells[at], Number) and at >= end_of_keys
            starting[at] = _Repeated(cells[at], number if is_amount else number + height - 1, width)
    return starting


def _fill_sideways(cells: list[str], widths: dict[int, int]) -> None:
    """Fill a row of headings: one with several values, and no number but years over columns."""
    if len(cells) - cells.count("") < 2 or any(
        isinstance(cell, Number) and not (at in widths and _YEAR.fullmatch(cell))
        for at, cell in enumerate(cells)
    ):
        return
    for start, width in widths.items():
        if width <= _WIDEST_HEADING:
            cells += [""] * (start + width - len(cells))
            for at in range(start + 1, start + width):
                if cells[at]:
                    break
                cells[at] = cells[start]
