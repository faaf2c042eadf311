"""The rows of a table that hold no data of its own: footers, group headings and a second table."""

import re
from itertools import takewhile

import numpy as np

from .column_types import MISSING
from .numbers import read_number
from .row_traits import Rows
from .summary_rows import LONGEST_FOOT, TOTALS

NOTE, SECOND_TABLE = "a note", "a second table"

_MOST_GAPS = 200


def cut_second_table(rows: Rows) -> None:
    """After a blank row, a row that names columns may start another table, as may a title above one."""
    for gap in sorted(rows.gaps)[:_MOST_GAPS]:
        row, above = gap + rows.is_lone(gap), rows.records_near(gap, below=False)
        may_be_header = above and row + 1 < len(rows) and not rows.is_judged(row)
        if may_be_header and _names_columns(rows, row, above):
            rows.doubtful |= dict.fromkeys(range(gap, len(rows)), SECOND_TABLE)
            rows.values = rows.values[:gap]
            return


def doubt_first_row(rows: Rows) -> None:
    """Where no header was found, one of years or of evenly rising numbers looks like a record."""
    steps, below = set(np.diff(rows.values[0]).tolist()), rows.records_near(0)
    rising = rows.values.shape[1] > 2 and len(steps) == 1 and steps.pop() > 0
    if below[1:] and (
        _names_columns(rows, 0, below) or (rising and np.ptp(np.diff(rows.values[1])))
    ):
        rows.judge(0, "the header", certain=False)


def foot_of(rows: Rows) -> int:
    """The first of the lone cells at a table's end."""
    end = len(rows)
    while end > max(len(rows) - LONGEST_FOOT, 1) and rows.is_lone(end - 1):
        end -= 1
    return end


def judge_notes(rows: Rows, foot: int) -> None:
    """Judge what stands below the last total or the last full row, and what heads each group."""
    totals = sorted(row for row, what in rows.left_out.items() if what == TOTALS)
    starts = [row for row in [0, *(row + 1 for row in totals[:-1])] if not rows.is_judged(row)]
    if starts[1:] and all(map(rows.is_lone, starts[1:])):
        rows.left_out |= dict.fromkeys(filter(rows.is_lone, starts), NOTE)
    below = range(totals[-1] + 1, len(rows)) if totals and totals[-1] else range(0)
    above = rows.records_near(foot, below=False)
    if 0 < len(below) < LONGEST_FOOT:
        for row in below:
            rows.judge(row, TOTALS if rows.values[row].any() else NOTE, certain=row >= foot)
    elif above and not any(map(rows.is_lone, above)):
        for row in range(foot, len(rows)):
            if signs := _signs_of_a_note(rows, row, above):
                rows.judge(row, NOTE, certain=signs > 1)
    _doubt_scattered_words(rows)


def _doubt_scattered_words(rows: Rows) -> None:
    """Half-empty rows at the end of full ones may be notes, if they put words under numbers."""

    def is_sparse(row: int) -> bool:
        return sum(map(bool, rows.cells(row))) * 2 <= rows.width and not rows.values[row].any()

    last = list(takewhile(is_sparse, range(len(rows) - 1, max(len(rows) - LONGEST_FOOT, 0), -1)))
    above = rows.records_near(len(rows) - len(last), below=False)
    if not (above and last[1:]) or any(map(is_sparse, above)):
        return
    columns = enumerate(zip(*map(rows.cells, above), strict=False))
    numeric = [place for place, column in columns if all(map(read_number, column))]
    unjudged = (rows.cells(row) for row in last if not rows.is_judged(row))
    if any(cells[place].lower() not in MISSING for cells in unjudged for place in numeric):
        for row in last:
            rows.judge(row, NOTE, certain=False)


def _signs_of_a_note(rows: Rows, row: int, above: list[int]) -> int:
    """In how many ways a lone cell differs from a record that lacks its other values."""
    place, text = next(pair for pair in enumerate(rows.cells(row)) if pair[1])
    column = [rows.cells(n)[min(place, rows.width - 1)] for n in above]
    more_words = len(text.split()) - max(len(cell.split()) for cell in column)
    punctuated = [bool(re.search(r"^[^\w\s]|: ", cell)) for cell in (text, *column)]
    return sum(
        [
            rows.is_apart(row, above),
            row - 1 in rows.left_out,
            len(rows.written(row)) < min(len(rows.written(n)) for n in above),
            text[0].isalpha() and all(cell[:1].isdigit() for cell in column),
            2 * (punctuated[0] and not any(punctuated[1:]) and " " in text),
            more_words > 0 and len(text.split()) > 2,
            more_words > 2,
        ]
    )


def _names_columns(rows: Rows, row: int, above: list[int]) -> bool:
    """Whether a row has words or years above numbers, or starts rows of another width."""
    cells, below = rows.cells(row), rows.cells(row + 1)
    own, following, *widths = (sum(map(bool, rows.cells(n))) for n in [row, row + 1, *above])
    new_width = len(set(widths)) == 1 and 1 < own == following != widths[0]
    if new_width and not any(map(read_number, cells)):
        return True

    def is_name(place: int) -> bool:
        cell, *column = ("".join(rows.cells(n)[place : place + 1]) for n in [row, row + 1, *above])
        year, *others = (re.fullmatch(r"(?:19|20)\d\d", each) for each in [cell, *column])
        word = cell[:1].isalpha() and cell.lower() not in MISSING and not read_number(cell)
        return word or bool(year and not any(others))

    numeric = [place for place, cell in enumerate(below) if read_number(cell)]
    return bool(numeric) and all(map(is_name, numeric))
