"""Words for replies and messages."""

from ..validation import Result


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, for a message."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def place(row: Result) -> str:
    """`file:line` for a person, with the page if there is one."""
    return f"{row['source']}:{row['line']}" + (f" (page {row['page']})" if row["page"] else "")


def show_setup(reply: Result) -> str:
    """The reply of `Call.install`, for a person."""
    marks = {"plan": "would", "actions_taken": "done", "actions_skipped": "skipped"}
    rows = [(mark, line) for key, mark in marks.items() for line in reply.get(key, ())]
    rows += [("FAILED", error) for error in reply["errors"]]
    rows.sort(key=lambda row: row[1].startswith("Not tried"))
    return "\n".join(f"{mark:8}{line}" for mark, line in rows)
