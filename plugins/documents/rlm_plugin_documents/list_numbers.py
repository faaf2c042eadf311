"""The numbers of list items and clauses. One such as "4.2" is not stored, so they are counted."""

import re
from collections.abc import Mapping
from typing import NamedTuple

LEVELS = 10
_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip


class Level(NamedTuple):
    """A level of a list, in the terms of a .docx. `%1` in `template` is the first level's number."""

    template: str = ""
    form: str = "decimal"
    start: int = 0
    only_digits: bool = False
    restarts: bool = True


def next_label(
    counts: dict[int, int], levels: Mapping[int, Level], depth: int, restart: int | None = None
) -> str:
    """Advance a list's `counts`, and give the item's bullet or number with a space, or nothing."""
    level = levels.get(depth, Level())
    if level.form == "bullet":
        return "  " * min(depth, 8) + "- "
    counts[depth] = counts.get(depth, level.start - 1) + 1 if restart is None else restart
    for at, other in levels.items():
        if at < depth:
            counts.setdefault(at, other.start)
        elif at > depth and other.restarts:
            counts.pop(at, None)

    def number(match: re.Match[str]) -> str:
        owner = levels.get(at := int(match[1]) - 1, Level())
        return _format_number(counts.get(at, owner.start), "" if level.only_digits else owner.form)

    text = re.sub(r"%(\d)", number, level.template)
    return text and f"{text} "


def _format_number(number: int, form: str) -> str:
    if form == "none":
        return ""
    if not 0 < number < 4000 or not form.endswith(("Letter", "Roman")):
        return str(number).zfill(2 if form == "decimalZero" else 1)
    text = ""
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if form.startswith("upper") else text
