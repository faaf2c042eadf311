"""Showing what an installer did."""

from ..validation import Result


def show_setup(reply: Result) -> str:
    """The reply of `Call.install`, for a person."""
    marks = {"plan": "would", "actions_taken": "done", "actions_skipped": "skipped"}
    rows = [(mark, line) for key, mark in marks.items() for line in reply.get(key, ())]
    rows += [("FAILED", error) for error in reply["errors"]]
    rows.sort(key=lambda row: row[1].startswith("Not tried"))
    return "\n".join(f"{mark:8}{line}" for mark, line in rows)
