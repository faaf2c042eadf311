"""Words for replies and messages."""

import json
from collections import Counter

from ..loading.report import EXAMPLES, kind_of
from ..validation import Result

_SKIPPED_AT_FIRST = 10
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else _ENCODER.encode(value)


def clip(text: str, most: int) -> str:
    """A text of at most so many characters, which ends in an ellipsis if it was cut."""
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, for a message."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def place(row: Result) -> str:
    """`file:line` for a person, with the page if there is one."""
    return f"{row['source']}:{row['line']}" + (f" (page {row['page']})" if row.get("page") else "")


def show_setup(reply: Result) -> str:
    """The reply of `Call.install`, for a person."""
    marks = {"plan": "would", "actions_taken": "done", "actions_skipped": "skipped"}
    rows = [(mark, line) for key, mark in marks.items() for line in reply.get(key, ())]
    rows += [("FAILED", error) for error in reply["errors"]]
    rows.sort(key=lambda row: row[1].startswith("Not tried"))
    return "\n".join(f"{mark:8}{line}" for mark, line in rows)


def skipped_examples(skipped: list[dict[str, str]]) -> list[dict[str, str]]:
    """The start of a list of skipped files, with a few for each kind of reason."""
    counts = Counter(kind_of(row["reason"]) for row in skipped).values()
    return skipped[: min(sum(min(count, EXAMPLES) for count in counts), _SKIPPED_AT_FIRST)]
