"""Rows for a person to read."""

from rlm_core import Result, as_text, clip

_WIDEST = 120


def show_rows(reply: Result) -> str:
    """A reply that has rows, or says where they went."""
    if "answer" in reply:
        coverage = reply["coverage"]
        lines = [reply["answer"], f"\nRead {coverage['read']:,} of {coverage['total']:,} rows."]
        lines += ["A reply was cut by the model's output limit."] * ("cut" in reply)
    elif "exported" in reply:
        lines = [f"Wrote {reply['exported']:,} rows to {reply['path']}."]
    else:
        lines = _aligned(reply["rows"]) if reply["rows"] else ["No rows."]
    if "stored" in reply:
        lines.append(f"Stored {reply['stored']:,} rows as '{reply['name']}'.")
    if "omitted" in reply:
        lines.append(
            f"{reply['omitted']:,} of {reply['total']:,} {reply.get('total_of', 'rows')} "
            "are left out: raise --limit."
        )
    if reply.get("grand_total") is not None and reply["total"] > 1:
        lines.append(f"Sum over all groups: {as_text(reply['grand_total'])}")
    if "not_summed" in reply:
        lines.append(f"Rows with nothing to sum: {reply['not_summed']:,}.")
    lines += reply.get("table_notes", [])
    lines += [f"A second '{old}' is called {new}." for new, old in reply.get("renamed", {}).items()]
    return "\n".join(
        lines + [reply[key] for key in ("note", "times", "caveat", "next") if key in reply]
    )


def _aligned(rows: list[Result]) -> list[str]:
    """Only the last column can run on without moving others, so a cell before it may be cut."""
    columns, names = [], list(dict.fromkeys(name for row in rows for name in row))
    if "page" in names and names[1:] and all(row.get("page") is None for row in rows):
        names.remove("page")
    for name in names:
        cells = [" ".join(as_text(row.get(name, "")).split()) for row in rows]
        width = max(len(name), min(max(map(len, cells)), _WIDEST))
        if name != names[-1]:
            cells = [clip(cell, width) for cell in cells]
        numeric = all(isinstance(row.get(name), int | float | None) for row in rows)
        columns.append([c.rjust(width) if numeric else c.ljust(width) for c in [name, *cells]])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
