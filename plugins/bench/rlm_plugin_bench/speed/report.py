"""The speed benchmark's tables."""

from typing import Any

from ..report import markdown
from .drivers import INTERFACES
from .peers import PEERS
from .timing import Cell

Columns = dict[str, dict[str, Cell]]

# Each row that adds the load to a step, as a user who has just met the files would count it.
_SUMS = {"load and five searches": "five searches, first", "load and sql": "sql, first"}


def with_sums(cells: dict[str, Cell]) -> dict[str, Cell]:
    """A program's cells, and those of `_SUMS`. An ordinary tool has no load to add."""
    load = cells.get("load", {"seconds": 0}).get("seconds")
    return cells | {
        name: {"seconds": load + cells[label]["seconds"]}
        for name, label in _SUMS.items()
        if load is not None and "seconds" in cells.get(label, {})
    }


def disagreements(columns: Columns) -> list[str]:
    """The steps for which the programs that count give different totals."""
    found = []
    for label, cells in _rows(columns).items():
        totals = {name: cell["totals"] for name, cell in cells.items() if "totals" in cell}
        if len(set(map(tuple, totals.values()))) > 1:
            found.append(f"{label}: {totals}")
    return found


def show(reply: dict[str, Any]) -> str:
    """One Markdown table for each input, and then each step in which an ordinary tool was faster."""
    tables = [*map(_table, reply["inputs"]), _worst(reply["inputs"])]
    return "\n\n".join(filter(None, ["These are CPU times." * reply["cpu"], *tables]))


def _rows(columns: Columns) -> Columns:
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    return {
        label: {name: cells.get(label, {}) for name, cells in columns.items()} for label in labels
    }


def _ratios(cells: dict[str, Cell]) -> dict[str, float]:
    """How many times faster rlm is than the best peer, and than the ordinary tool."""
    times = {name: cell["seconds"] for name, cell in cells.items() if cell.get("seconds")}
    peers = [times[name] for name in PEERS if name in times]
    tools = [times[name] for name in times.keys() - {*PEERS, *INTERFACES, "re"}]
    pairs = [("best peer", peers, "MCP"), *(("tool", tools, ours) for ours in INTERFACES)]
    return {
        f"{name} ÷ {ours}": min(theirs) / times[ours]
        for name, theirs, ours in pairs
        if theirs and ours in times
    }


def _table(result: dict[str, Any]) -> str:
    rows, notes = [], [f"Totals differ in {each}" for each in result["differ"]]
    for label, cells in _rows(result["columns"]).items():
        row = {_title(result): label} | {name: _time(cell) for name, cell in cells.items()}
        if "megabytes" in cells.get("MCP", {}):
            row["MCP memory"] = f"{cells['MCP']['megabytes']} MB"
        rows.append(row | _written(_ratios(cells)))
        notes += [f"{n}, {label}: {c['failed']}" for n, c in cells.items() if "failed" in c]
    return "\n".join([markdown(rows), "", *notes]).rstrip()


def _worst(results: list[dict[str, Any]]) -> str:
    found = [
        (ratios["tool ÷ MCP"], f"{_title(result)}: {label}", cells["MCP"], ratios)
        for result in results
        for label, cells in _rows(result["columns"]).items()
        if (ratios := _ratios(cells)).get("tool ÷ MCP", 1) < 1 and label not in _SUMS
    ]
    return markdown(
        [
            {"Slower than the tool": name, "MCP": _time(cell)} | _written(ratios)
            for _, name, cell, ratios in sorted(found, key=lambda each: each[0])
        ]
    )


def _title(result: dict[str, Any]) -> str:
    return f"{result['input']}, {result['size']}"


def _written(ratios: dict[str, float]) -> dict[str, str]:
    return {name: f"{ratio:.2g}" if ratio < 1 else f"{ratio:.1f}" for name, ratio in ratios.items()}


def _time(cell: Cell) -> str:
    if "seconds" not in cell:
        return "failed" if cell else ""
    seconds = cell["seconds"]
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
