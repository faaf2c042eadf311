"""The parameters that `search` and `filter` share."""

from typing import Annotated, Any

from rlm_core import CommandLine, about

Filter = Annotated[str, about("How to match: one of {filters}")]


Glob = Annotated[str | None, about("Read only the documents whose source matches, such as *.py")]


IgnoreCase = Annotated[
    bool, about("Upper and lower case match each other"), CommandLine(short="-i")
]


def with_case(options: dict[str, Any] | None, ignore_case: bool) -> dict[str, Any]:
    """A filter's options. `ignore_case` is passed only when set, so a filter need not have it."""
    return (options or {}) | ({"ignore_case": True} if ignore_case else {})
