"""Adding a paragraph to the end of a text, and removing it again without a trace."""

import re


def add_paragraph(text: str, block: str) -> str:
    """`text`, an empty line and `block`. The result ends as `text` did."""
    if not text:
        return f"{block}\n"
    body = re.sub(r"\r?\n\Z", "", text)
    return f"{body}\n\n{block}{text[len(body) :]}"


def remove_paragraph(text: str, start: int, end: int) -> str:
    """`text` less some whole lines and the empty line before them. `end` is before a line end."""
    if not start:
        return re.sub(r"\A(\r?\n){1,2}", "", text[end:])
    return re.sub(r"(\r?\n){1,2}\Z", "", text[:start]) + text[end:]
