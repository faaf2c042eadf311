"""Filtering, grouping and summing without SQL. Values keep the spelling that they were stored with."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rlm_core import InputError, choices

from .numbers import FIX, Sum, number
from .table import Chosen, Row, Table, as_text, stored, unused

_COMPARISON = re.compile(r"\s*([<>]=?)(.+)", re.DOTALL)
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def matching(table: Table, where: Row) -> tuple[Sequence[int], Row]:
    """The numbers of the rows that meet every condition, and a note on a condition that none meets."""
    kept: Sequence[int] = range(len(table))
    notes = []
    for given, wanted in where.items():
        name, met = table.column(given), set[int]()
        for value in wanted if isinstance(wanted, list) else [wanted]:
            found = _meeting(table, name, value)
            met.update(found)
            if not found:
                held = choices(as_text(value), (as_text(cell)[:40] for cell in table.raw(name)), 10)
                notes.append(f"No row has {name} {as_text(value)[:80]}; there are: {held}.")
        kept = [n for n in kept if n in met]
    return kept, {"note": " ".join(notes[:5])} if notes else {}


def _meeting(table: Table, name: str, wanted: Any) -> list[int]:
    """Text is compared blind to case, and a list meets a condition if one of its items does."""
    if table.holds_labels(name) and (label := as_text(wanted)) in table.labels:
        return [n for n, cell in enumerate(table.raw(name)) if cell == label]
    text = _folded(wanted)
    equal = [
        n
        for n, cell in enumerate(table.raw(name))
        if _folded(cell) == text or (isinstance(cell, list) and text in map(_folded, cell))
    ]
    if not equal and (comparison := _COMPARISON.fullmatch(text)):
        return _compared(table, name, _SIGNS[comparison[1]], comparison[2].strip())
    if not equal or not isinstance(wanted, str):
        typing, cells = table.typed(name)
        if (
            typing.numeric
            and (value := number(wanted, "." * ("," not in text) or None)) is not None
        ):
            return [n for n, cell in enumerate(cells) if cell == value]
    return equal


def _compared(table: Table, name: str, test: Callable[[Any, Any], bool], bound: str) -> list[int]:
    typing, cells = table.typed(name)
    value = number(bound, None if "," in bound else ".")
    if typing.numeric != (value is not None) or typing.kind == "doubtful":
        why = typing.why or "holds numbers"
        raise InputError(f"The column '{name}' {why}, so it cannot be compared with {bound}. {FIX}")
    if typing.numeric:
        return [n for n, cell in enumerate(cells) if cell is not None and test(cell, value)]
    return [n for n, cell in enumerate(cells) if cell and test(cell.casefold(), bound)]


def _folded(value: Any) -> str:
    return as_text(value).strip().casefold()


def listed(table: Table, kept: Sequence[int], limit: int | None) -> Chosen:
    """The first of those rows, with every column."""
    columns = {name: table.raw(name) for name in table.columns}
    rows = [{name: cells[n] for name, cells in columns.items()} for n in kept[:limit]]
    return Chosen(table.columns, rows, unit="records", unlisted=len(kept) - len(rows))


def nested(rows: list[Row], by: Sequence[str]) -> list[Row]:
    """Groups that share their first columns, brought together where the first of them stands."""
    firsts: dict[tuple[Any, ...], int] = {}

    def places(row: Row) -> list[int]:
        key = tuple(_key(row[name]) for name in by)
        return [firsts.setdefault(key[:depth], len(firsts)) for depth in range(1, len(by))]

    return sorted(rows, key=places)


def counted(table: Table, kept: Sequence[int], by: list[str], summed: str | None) -> Chosen:
    """A row for each group, with its count and its sum; the largest sum, or else count, first."""
    columns = {name: table.raw(name) for name in by}
    taken = {name.casefold() for name in columns}
    count_key, sum_key = unused("count", taken), unused("sum", taken)
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    keys = zip(*([_key(cells[n]) for n in kept] for cells in columns.values()), strict=True)
    for n, key in zip(kept, keys if columns else [()] * len(kept), strict=True):
        groups[key].append(n)
    members = list(groups.values()) if columns else [list(kept)]
    rows = [
        {name: cells[group[0]] for name, cells in columns.items()} | {count_key: len(group)}
        for group in members
    ]
    if summed is None:
        rows.sort(key=lambda row: -row[count_key])
        return Chosen([*columns, count_key], rows, unit="groups")
    terms = _terms(table, table.column(summed), kept)
    for row, group in zip(rows, members, strict=True):
        row[sum_key] = _sum(terms[n] for n in group)
    rows.sort(key=lambda row: (row[sum_key] is None, -(row[sum_key] or 0)))
    missing = sum(term is None for term in terms.values())
    facts: Row = {"grand_total": _sum(terms.values())} if columns else {}
    facts |= {"not_summed": missing} if missing else {}
    return Chosen([*columns, count_key, sum_key], rows, facts, "groups")


def _sum(terms: Iterable[Any]) -> Any:
    total = Sum()
    for term in terms:
        total.step(term)
    return total.finalize()


def _terms(table: Table, name: str, kept: Sequence[int]) -> dict[int, Any]:
    typing, cells = table.typed(name)
    terms = [cells[n] for n in kept]
    if not typing.numeric:  # The rows that were kept may be of one kind, such as one currency.
        typing, terms = stored({"result": term} for term in terms).typed("value")
    if not typing.numeric and typing.kind != "id":
        raise InputError(f"The column '{name}' {typing.why}, so it cannot be summed. {FIX}")
    return dict(zip(kept, terms, strict=True))


def _key(value: Any) -> Any:
    """What equal values share, also objects whose keys are in another order."""
    if isinstance(value, dict):
        return frozenset((key, _key(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_key, value))
    return (bool, value) if isinstance(value, bool) else value
