"""Glob patterns for the sources of documents."""

import re
from collections.abc import Callable, Iterable

from ..errors import InputError

_LONGEST_GLOB = 1000
# A whole name in brackets, as in app/[id]/page.tsx, is a name and not a set of characters.
_BRACKETED = re.compile(r"(?<![^/])\[+(?!\w-\w\])[\w.-]{2,}\]+(?=/|\.\w+$|$)")


def glob_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Patterns as in .gitignore, except that each may match at any depth; `!` leaves out."""
    from pathspec import GitIgnoreSpec  # noqa: PLC0415

    lines = [line for pattern in patterns for line in alternatives(pattern)]
    if any(len(line) > _LONGEST_GLOB for line in lines):
        raise InputError(f"A glob may have at most {_LONGEST_GLOB:,} characters.")
    everything = ["*"] if all(line.startswith("!") for line in lines) else []
    try:
        return GitIgnoreSpec.from_lines(everything + [_anywhere(line) for line in lines]).match_file
    except (ValueError, re.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"{str(error)[:200]}. A glob looks like *.py or src/**/test_*.py."
        ) from None


def alternatives(pattern: str) -> list[str]:
    """`*.{py,md}` as `*.py` and `*.md`."""
    before, _, rest = pattern.partition("{")
    inside, closed, after = rest.partition("}")
    if not closed or "," not in inside or pattern.count("{") > 3:
        return [pattern]
    return [before + word + tail for word in inside.split(",") for tail in alternatives(after)]


def _anywhere(line: str) -> str:
    sign, body = ("!", line[1:]) if line.startswith("!") else ("", line)
    body = _BRACKETED.sub(lambda found: re.sub(r"[][]", r"\\\g<0>", found[0]), body)
    return sign + body if body.startswith("/") else f"{sign}**/{body.removeprefix('./')}"
