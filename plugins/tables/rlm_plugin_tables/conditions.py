"""The conditions of `reduce`, as SQL."""

import re
from datetime import datetime, timedelta
from typing import Any

from rlm_core import MISSING, ColumnType, InputError, as_text, read_date, read_number

from .duckdb_tasks import identifier, literal
from .table_cache import Column
from .text_order import explain

COMPARISON = re.compile(r"\s*([<>]=?)(.+)", re.DOTALL)


def equal_to(name: str, column: Column, wanted: Any, order: str | None) -> str:
    """Text is compared blind to case, and a list is equal if one of its items is."""
    cell, text, judged = identifier(name), as_text(wanted).strip(), column.type
    if wanted is None or not text or (judged.kind != "text" and text.lower() in MISSING):
        return f"coalesce(trim({cell}::TEXT), '') = ''"
    folded = f"lower({literal(text)})"
    if column.kind in ("list", "object", "json"):
        items = f"list_append(to_json({cell}) ->> '$[*]', to_json({cell}) ->> '$')"
        return f"list_contains(list_transform({items}, lambda item: lower(trim(item))), {folded})"
    if judged.numeric:
        return f"{cell} = {_number(text, judged) or 'NULL'}"
    if judged.kind != "text":
        period = _period(text, judged, order)
        return f"({cell} >= {period[0]} AND {cell} < {period[1]})" if period else "false"
    if judged.option == "date_order" and re.match(r"\d{4}", text):
        raise InputError(explain(name, judged))
    return f"lower(trim({cell}::TEXT)) = {folded}"


def compared_with(name: str, column: Column, sign: str, bound: str, order: str | None) -> str:
    """A day, a month or a year as a bound counts whole, so `<=2024-03` takes in all of March."""
    cell, judged = identifier(name), column.type
    if judged.empty:
        return "false"
    if judged.problem:
        raise InputError(explain(name, judged))
    if judged.numeric and (number := _number(bound, judged)):
        return f"{cell} {sign} {number}"
    if column.kind in ("date", "timestamp") and (period := _period(bound, judged, order)):
        return f"{cell} {'<' if sign[0] == '<' else '>='} {period[sign in ('<=', '>')]}"
    if column.kind == "text" and not read_number(bound):
        return f"lower({cell}) {sign} lower({literal(bound)})"
    raise InputError(
        f"The column '{name}' is of the type {column.kind}, so it cannot be compared with {bound}. "
        "In SQL, number(column) reads text as a number."
    )


def _number(text: str, judged: ColumnType) -> str | None:
    if not (found := read_number(text)):
        return None
    mark = "." if "," not in text else judged.notation if judged.evident else ""
    values = {found.meanings[mark]} if mark in found.meanings else set(found.meanings.values())
    if len(values) > 1:
        raise InputError(
            f"{text} may mean {' or '.join(map(str, values))}. Write it without a comma."
        )
    return f"{values.pop():f}"


def _period(text: str, judged: ColumnType, order: str | None) -> tuple[str, str] | None:
    """The first moment of what a text names, and the first moment after it."""
    if whole := re.fullmatch(r"([1-8]\d{3})(?:-(0[1-9]|1[0-2]))?", text):
        year, month = int(whole[1]), int(whole[2] or 12)
        start = datetime(year, int(whole[2] or 1), 1)
        end = datetime(year + month // 12, month % 12 + 1, 1)
    elif meanings := read_date(text):
        order = order or (judged.notation if judged.evident else "")
        moments = {meanings[order]} if order in meanings else set(meanings.values())
        if len(moments) > 1:
            raise InputError(
                f"{text} may mean several dates. Write year-month-day, or set `date_order` to dmy or mdy."
            )
        start = judged.on_its_clock(moments.pop())
        clock = re.search(r"\d:\d\d(:\d\d)?([.,]\d)?", text)
        length = 86_400 if not clock else 1e-6 if clock[2] else 1 if clock[1] else 60
        end = min(start, datetime(9999, 12, 30)) + timedelta(seconds=length)
    else:
        return None
    return f"TIMESTAMP '{start}'", f"TIMESTAMP '{end}'"
