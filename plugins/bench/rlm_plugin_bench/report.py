"""The benchmark's reply, with means over seeds, and the tables that show it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import itemgetter
from statistics import fmean
from typing import Any

from rlm_core import counted, dollars

from . import simulated
from .tasks import FAMILIES
from .trial_runner import FAILED, OVER_BUDGET, Row

_HEADINGS = ("tokens in", "strategy", "score", "saw", "calls", "tokens", "cost", "seconds", "")
_FINE = ("completed", "estimated")


def reply(rows: Sequence[Row], who: Row, *, dry_run: bool) -> Row:
    """It is partial if running it again could give more: a refusal is a result."""
    statuses = {row["status"] for row in rows}
    status = "partial" if statuses & {FAILED, OVER_BUDGET, "no_data"} else "completed"
    notice = simulated.NOTICE if who["provider"] == simulated.NAME else "No real model answered."
    verdict = {"within_budget": OVER_BUDGET not in statuses} if dry_run else {}
    return {
        "status": "dry_run" if dry_run else status,
        **who,
        "simulated": notice if who["simulated"] else None,
        **verdict,
        "usage": total_usage(rows),
        "summary": _summarize(rows),
        "rows": list(rows),
    }


def total_usage(rows: Sequence[Row]) -> Row:
    """What all the rows took."""
    summed = ("calls", "input_tokens", "output_tokens", "seconds")
    usage = {key: round(sum(row[key] or 0 for row in rows), 2) for key in summed}
    return usage | {"cost": _total_cost(rows)}


def group_by(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """The rows for each value of one key, or for each tuple of values of several."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(itemgetter(*keys)(row), []).append(row)
    return groups


def _summarize(rows: Sequence[Row]) -> list[Row]:
    """One entry for each task, size and strategy. `score` is over the seeds that have one."""
    ordered = sorted(rows, key=lambda row: (list(FAMILIES).index(row["task"]), row["size"]))
    return [
        {"task": task, "size": size, "strategy": strategy}
        | {key: _mean([row.get(key) for row in group]) for key in ("score", "seen", "calls")}
        | {"tokens": _mean([row["input_tokens"] + row["output_tokens"] for row in group])}
        | {"cost": None if (cost := _total_cost(group)) is None else cost / len(group)}
        | {"seconds": _mean([row["seconds"] for row in group])}
        | {"statuses": dict(Counter(row["status"] for row in group))}
        for (task, size, strategy), group in group_by(ordered, "task", "size", "strategy").items()
    ]


def _total_cost(rows: Sequence[Row]) -> float | None:
    """None if a price is unknown."""
    costs = [row["cost"] for row in rows]
    return None if None in costs else round(sum(costs), 8)


def short(number: float) -> str:
    """A size such as 8k or 10M."""
    for unit, letter in ((10**6, "M"), (1000, "k")):
        if number >= unit:
            return f"{number / unit:g}{letter}"
    return f"{number:g}"


def heading(reply: Row) -> str:
    """Who answered, and how often."""
    who = f"{reply['provider']} {reply['model']}{_simulated_mark(reply)}"
    if reply["provider"] == simulated.NAME:
        who = "Simulated reader"
    seeds = counted(reply["seeds"], "seed")
    return f"{who}, window of {reply['window']:,} tokens, mean of {seeds}"


def show(reply: Row) -> str:
    """A table for each task, and the totals."""
    dry_run = reply["status"] == "dry_run"
    parts = [heading(reply)]
    for task, entries in group_by(reply["summary"], "task").items():
        title = FAMILIES[task].title + _simulated_mark(reply)
        parts.append("\n".join([title, *aligned([_HEADINGS, *map(_cells, entries)])]))
    unscored = (row for row in reply["rows"] if row["score"] is None)
    reasons = {row["status"]: row["note"] for row in unscored if row["status"] != "estimated"}
    parts += [f"{status.replace('_', ' ')}: {note}" for status, note in reasons.items()]
    if dry_run:
        parts.append("Each cost estimate covers only a strategy's first step; more may follow.")
    return "\n\n".join([*parts, show_usage(reply)])


def show_usage(reply: Row) -> str:
    """The totals, and the files that were written."""
    usage, dry_run = reply["usage"], reply["status"] == "dry_run"
    cost = "cost unknown" if usage["cost"] is None else dollars(usage["cost"])
    total = (
        f"{'Estimate' if dry_run else 'In all'}: {counted(usage['calls'], 'call')}, "
        f"{usage['input_tokens'] + usage['output_tokens']:,} tokens, {cost}, "
        f"{usage['seconds']:,.0f} s"
    )
    files = [f"{key.title()}: {reply[key]}" for key in ("out", "plot") if reply.get(key)]
    return "\n".join([total, *files])


def _simulated_mark(reply: Row) -> str:
    return " (simulated)" if reply["simulated"] else ""


def _mean(values: Sequence[Any]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 6) if known else None


def _share(part: float) -> str:
    return "<0.01%" if 0 < part < 0.0001 else f"{part:.{2 if 0 < part < 0.01 else 0}%}"


def _cells(entry: Row) -> tuple[str, ...]:
    seeds, seen = sum(entry["statuses"].values()), entry["seen"]
    remarks = (
        status.replace("_", " ") + (f" ({count} of {seeds})" if count < seeds else "")
        for status, count in entry["statuses"].items()
        if status not in _FINE
    )
    return (
        short(entry["size"]),
        entry["strategy"],
        "-" if entry["score"] is None else f"{entry['score']:.2f}",
        "-" if seen is None else _share(seen),
        f"{entry['calls']:,.0f}",
        f"{entry['tokens']:,.0f}",
        "?" if entry["cost"] is None else dollars(entry["cost"]),
        f"{entry['seconds']:,.1f}",
        ", ".join(remarks),
    )


def markdown(rows: Sequence[Row]) -> str:
    """A table with a column for each key that a row has. With no rows, it is empty."""
    head = list(dict.fromkeys(key for row in rows for key in row))
    cells = [head, ["---"] * len(head), *([str(row.get(key, "")) for key in head] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells if line)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first row has the headings."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if name in ("set", "strategy", "") else cell.rjust(width)
            for cell, width, name in zip(row, widths, rows[0], strict=True)
        ).rstrip()
        for row in rows
    ]
