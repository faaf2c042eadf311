"""The speed benchmark's tables."""

from typing import Any

from .peers import PEERS


def with_sum(cells: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A program's cells, and one for a load with the searches after it."""
    parts = [cells.get(label, {}).get("seconds") for label in ("load", "five searches, first")]
    total = {"load and five searches": {"seconds": sum(filter(None, parts))}}
    return cells if None in parts else cells | total


def disagreements(columns: dict[str, dict[str, dict[str, Any]]]) -> list[str]:
    """The searches for which the programs that count lines give different totals."""
    found = []
    for label in dict.fromkeys(label for cells in columns.values() for label in cells):
        totals = {n: c[label]["totals"] for n, c in columns.items() if "totals" in c.get(label, {})}
        if len(set(map(tuple, totals.values()))) > 1:
            found.append(f"{label}: {totals}")
    return found


def show(reply: dict[str, Any]) -> str:
    """One Markdown table for each input."""
    return "\n\n".join(map(_table, reply["inputs"]))


def _table(result: dict[str, Any]) -> str:
    columns = result["columns"]
    head = [f"{result['input']}, {result['size']}", *columns, "MCP memory", "best peer ÷ MCP"]
    rows, notes = [head, ["---"] * len(head)], [f"Totals differ in {d}" for d in result["differ"]]
    for label in dict.fromkeys(label for cells in columns.values() for label in cells):
        cells = {name: column.get(label, {}) for name, column in columns.items()}
        ours = cells.get("MCP", {})
        peers = [c["seconds"] for name, c in cells.items() if name in PEERS and "seconds" in c]
        memory = f"{ours['megabytes']} MB" if "megabytes" in ours else ""
        ratio = f"{min(peers) / ours['seconds']:.1f}" if peers and "seconds" in ours else ""
        rows.append([label, *map(_cell, cells.values()), memory, ratio])
        notes += [f"{n}, {label}: {c['failed']}" for n, c in cells.items() if "failed" in c]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([table, "", *notes]) if notes else table


def _cell(cell: dict[str, Any]) -> str:
    if "seconds" not in cell:
        return "failed" if cell else ""
    seconds = cell["seconds"]
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
