"""The parameters that `search` and `filter` share."""

from typing import Annotated, Any

from rlm_core import CommandLine, about

Filter = Annotated[str, about("How to match: one of {filters}")]


Glob = Annotated[str | None, about("Read only the documents whose source matches, such as *.py")]


IgnoreCase = Annotated[
    bool, about("Upper and lower case match each other"), CommandLine(short="-i")
]


def filter_options(
    filter: str, options: dict[str, Any] | None, *, ignore_case: bool, by_lines: bool
) -> dict[str, Any]:
    """A filter's options. `ignore_case` is passed only when set, so a filter need not have it.

    With `by_lines`, ranked search matches lines unless the options name another unit.
    """
    unit = {"unit": "lines"} if by_lines and filter == "bm25" else {}
    return unit | (options or {}) | ({"ignore_case": True} if ignore_case else {})
