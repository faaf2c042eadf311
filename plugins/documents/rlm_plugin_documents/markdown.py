"""The little Markdown that extracted text is written in."""

import re
from collections.abc import Iterable

_INVISIBLE = str.maketrans(
    {"\N{SOFT HYPHEN}": "", "\N{NO-BREAK SPACE}": " ", "\N{NON-BREAKING HYPHEN}": "-"}
)


def searchable(text: str) -> str:
    """Text without the typesetting marks that would hide its words from a search."""
    return text if text.isascii() else text.translate(_INVISIBLE)


def with_pairs_joined(text: str) -> str:
    """Text in which each character beyond the first 65,536 may have come as two halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def one_line(text: str) -> str:
    """Text with each run of white space as one space."""
    return " ".join(searchable(text).split())


def heading(level: int, text: str) -> str:
    """A heading. Markdown has six levels."""
    return f"{'#' * min(level, 6)} {one_line(text)}"


def row(cells: Iterable[str]) -> str:
    """A table's row, on one line."""
    return f"| {' | '.join(map(one_line, cells))} |"


def fenced(code: str, language: str = "") -> str:
    """A block in which nothing is taken for a heading."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return "\n".join([fence + language, code.strip("\n").rstrip(), fence])


def image(description: str | None) -> str:
    """What stands for a picture: its description, if it has one."""
    text = one_line(description or "")
    return text and f"[Image: {text}]"


def check_box(is_checked: bool) -> str:
    """What stands for a form's check box."""
    return "[x]" if is_checked else "[ ]"


def superscript(before: str, text: str) -> str:
    """A superscript that follows `before`, such that ten to the sixth does not become 106."""
    return f"^{text}" if before[-1:].isdigit() and re.match(r"[-\u2212]?\d", text) else text
