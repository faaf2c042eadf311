"""The rows of a table that sum up others. Arithmetic finds them, and other traits make one certain."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from .row_traits import LABEL, MEAN, Rows
from .sum_search import Sum, SumSearch, as_sum, last_digit, out_of_reach

TOTALS, LONGEST_FOOT = "totals", 12

_MOST_COMPARED = 50_000
# Evidence, in bits: a coincidence of 7 bits happens to 1 row in 128.
_CERTAIN, _CERTAIN_MID_TABLE, _LIKELY, _STRIKING = 9, 15, 7, 10
_WHOLE_LABEL, _PART_LABEL_OVER_MANY, _PART_LABEL, _UNLIKE, _EACH_FURTHER_SUM = 8, 7, 2, 1, 3


def judge_summaries(rows: Rows, end: int, labelled: Iterable[int]) -> None:
    """Judge the totals, subtotals and means among the rows before `end`."""
    readings = _readings(rows, end) if rows.values.size else ()
    best = max(readings, key=lambda found: sum(each.points + 1 for each in found), default={})
    for each, certain in best.items():
        rows.judge(each.row, TOTALS, certain=certain)
    members = max((each.members for each in best), default=0)
    if rows.values.size and members < np.count_nonzero(rows.values, axis=0).max():
        _judge_largest(rows, range(end))
    subtotals = [each.row for each, certain in best.items() if certain]
    if subtotals[1:] and end <= _MOST_COMPARED:
        _judge_lookalikes(rows, subtotals[0], end)
    for row in sorted({0, end - 1, *labelled}):
        if row < end and not rows.is_judged(row):
            _judge_unproven(rows, row, edge=row in (0, end - 1))
    _judge_statistics(rows, end)


def _readings(rows: Rows, end: int) -> Iterator[dict[Sum, bool]]:
    """Sums stand below their members or above. A grand total may then stand at the other end."""
    parts = slice(0, end), slice(1, end), slice(end - 1, None, -1), slice(max(end - 2, 0), None, -1)
    beyond = out_of_reach(rows.values)
    for part, eager in product(parts, (False, True)):
        if len(places := range(end)[part]) < 2:
            continue
        sums = SumSearch(
            rows.values[part], places, partial(_marks, rows), beyond, eager=eager
        ).sums()
        if len(places) == end:
            yield _weigh(rows, sums, places)
        elif sums and (grand := _grand_total(rows, sums, end - 1 if 0 in places else 0)):
            yield _weigh(rows, sums, places, grand)
        elif sums[1:]:
            yield _weigh(rows, sums, places)


def _grand_total(rows: Rows, sums: list[Sum], row: int) -> Sum | None:
    found = as_sum(row, rows.values[row], rows.values[[each.row for each in sums]])
    members = [n for n in rows.records_near(row) if all(each.row != n for each in sums)]
    return found and found._replace(marks=_marks(rows, row, members, found))


def _marks(rows: Rows, row: int, members: Sequence[int], found: Sum | None) -> float:
    """A word such as "total" inside a longer name says little, unless every number adds up."""
    label, unlike = rows.label(row), rows.is_unlike(row, members)
    unlike |= rows.is_apart(row, members) and (not found or found.exact or found.bits >= _LIKELY)
    if label != 1:
        return _WHOLE_LABEL * bool(label) + _UNLIKE * unlike
    if found and not unlike and (found.unmatched or (found.rounded and found.bits < _LIKELY)):
        return 0
    exact = found and found.members > 2 and found.exact
    return (_PART_LABEL_OVER_MANY if exact else _PART_LABEL) + _UNLIKE * unlike


def _weigh(rows: Rows, sums: list[Sum], places: range, *others: Sum) -> dict[Sum, bool]:
    """Those that are no coincidence, and whether each is certain.

    Sums that follow one another to the table's end are `closed`, and support one another.
    """
    rest = places[places.index(sums[-1].row) + 1 :] if sums else places
    closed = len(rest) < LONGEST_FOOT and all(rows.label(row, f"{LABEL}|{MEAN}") for row in rest)
    sums = [*sums, *others]
    shared = (
        sum(each.bits + _EACH_FURTHER_SUM * _is_telling(each) for each in sums) - _EACH_FURTHER_SUM
    )
    marked, judged = all(each.marks for each in sums), {}
    for each in sums:
        supported = (
            closed and marked and (sums[2:] or (each.exact and each.members > 1) or sums[-1].exact)
        )
        bits = max(shared, each.bits) if supported else each.bits
        enough = bits + each.marks >= (_CERTAIN if closed else _CERTAIN_MID_TABLE)
        # A payment of two bills is their sum too, and may well have a blank cell.
        several = each.members > 2 or sums[1:]
        broad = each.columns > 1 and each.members > 2
        certain = enough and bool(each.marks > _UNLIKE or (several and each.marks) or broad)
        many = each.members > 2 and each.bits >= (4 if each.rounded else 1)
        likely = closed and (many or shared >= _LIKELY or (each.marks and each.points >= 4))
        striking = each.bits - math.log2(each.members) >= _STRIKING or (sums[2:] and marked)
        if certain or likely or striking or each.marks > _PART_LABEL:
            judged[each] = certain
    return judged


def _is_telling(found: Sum) -> bool:
    return bool(found.marks or (found.bits and found.exact) or found.bits >= 5)


def _judge_largest(rows: Rows, every: range) -> None:
    """A total of all the other rows may stand anywhere, as in a table that has been sorted."""
    for row in {int(np.abs(column).argmax()) for column in rows.values.T}:
        own = rows.values[row].copy()
        rows.values[row] = 0
        found = as_sum(row, own, rows.values)
        rows.values[row] = own
        if found and found.members > 1:
            found = found._replace(marks=_marks(rows, row, rows.records_near(row), found))
            for certain in _weigh(rows, [found], every if row else range(1)).values():
                rows.judge(row, TOTALS, certain=certain)


def _judge_lookalikes(rows: Rows, subtotal: int, end: int) -> None:
    """A rare row that is blank just where a subtotal is may be one that does not add up."""
    blanks = [tuple(map(bool, rows.cells(row))) for row in range(end)]
    alike = [n for n in range(end) if blanks[n] == blanks[subtotal] and not rows.is_judged(n)]
    for row in alike if len(alike) <= len(rows.left_out) and not all(blanks[subtotal]) else ():
        rows.judge(row, TOTALS, certain=False)


def _judge_statistics(rows: Rows, end: int) -> None:
    """Where a last row is named as the mean of those above some row, a block of such figures starts."""
    foot = range(max(end - LONGEST_FOOT, 2), end)
    for row in (row for row in foot if rows.values[row].any() and rows.label(row, MEAN) == 2):
        own = rows.values[row]
        for start in range(row, foot.start - 1, -1):
            above = rows.values[:start]
            errors = abs(above.sum(0) / np.maximum(np.count_nonzero(above, axis=0), 1) - own)
            if (errors[own != 0] <= last_digit(own) * 0.51).all():
                for each in range(start, end):
                    rows.judge(each, TOTALS, certain=False)
                return


def _judge_unproven(rows: Rows, row: int, *, edge: bool) -> None:
    """A formula without its result, a mean, or a total of more than the table shows."""
    near, filled = rows.records_near(row), rows.values[row] != 0
    label, unlike = rows.label(row), rows.is_unlike(row, near)
    text = "\n".join(rows.cells(row))
    if (unlike or label == 2) and re.search(r"(?im)^=(?:SUM|SUBTOTAL)\(", text):
        rows.judge(row, TOTALS, certain=True)
    unread = edge and label == 2 and not filled.any() and re.search(r"(?m)^\W*\d", text)
    if unread and near and not any(rows.label(other) == 2 for other in near):
        rows.judge(row, TOTALS, certain=False)
    if not (filled.any() and near[1:]):
        return
    scope, own = rows.values if edge else rows.values[[row, *near]], rows.values[row, filled]
    columns = [scope[:, n] for n in np.flatnonzero(filled)]
    others = np.array([column.sum() for column in columns]) - own
    means = others / [max(np.count_nonzero(column) - 1, 1) for column in columns]
    digit, spread = last_digit(own), np.ptp(rows.values[near][:, filled], axis=0).max()
    if edge and spread and (abs(means - own) <= digit * 0.51).all():
        if (named := rows.label(row, MEAN)) or label == 2 or spread > digit * 2000:
            rows.judge(row, TOTALS, certain=named == 2)
        return
    largest = own >= [column.max() for column in columns]
    outweighs = edge and near[2:] and largest.all() and (own >= 0.98 * abs(others)).all()
    among_subtotals = sum(what == TOTALS for what in rows.left_out.values()) > 1
    doubts = [
        outweighs and (unlike or label),
        edge and unlike and rows.label(row, MEAN) == 2,
        label and unlike and (largest.any() or among_subtotals),
        label == 2 and (unlike or largest.any() or among_subtotals),
    ]
    if any(doubts):
        rows.judge(row, TOTALS, certain=False)
