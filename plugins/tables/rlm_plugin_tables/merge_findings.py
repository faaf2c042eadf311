"""Merging findings that say the same."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from rlm_core import Result, as_text

# Marks that tell numbers apart: 1.5, 15, 1 5 and -15 all differ.
_IN_A_NUMBER = re.compile(r"((?<=\d)[\W_]+(?=\d)|(?<!\w)[-.](?=\d))")


class _Unpunctuated(dict[int, int | None]):
    """A table for `str.translate`. Symbols stay, so that C, C++ and C# differ."""

    def __missing__(self, code: int) -> int | None:
        dropped = unicodedata.category(chr(code))[0] in "PZC" or chr(code) == "`"
        self[code] = None if dropped and chr(code) not in "#%" else code
        return self[code]


def merged(findings: Iterable[tuple[Any, Result]], most_places: int | None) -> list[Result]:
    """Each distinct finding in its first spelling, with its count and places; the commonest first."""
    marks, places = _Unpunctuated(), list[Result]()

    @cache
    def plain(text: str) -> str:
        parts = _IN_A_NUMBER.split(unicodedata.normalize("NFKC", text).casefold())
        parts[::2] = [part.translate(marks) for part in parts[::2]]
        parts[1::2] = [part.replace(" ", "") or " " for part in parts[1::2]]
        return "".join(parts) or text

    def key(value: Any) -> Any:
        if isinstance(value, dict):
            return frozenset((name, key(item)) for name, item in value.items() if item is not None)
        return tuple(map(key, value)) if isinstance(value, list) else plain(as_text(value))

    found: dict[Any, tuple[Any, list[int]]] = {}
    for n, (value, place) in enumerate(findings):
        places.append(place)
        for finding in _flattened(value):
            found.setdefault(key(finding), (finding, []))[1].append(n)
    rows = []
    for finding, numbers in sorted(found.values(), key=lambda entry: -len(entry[1])):
        distinct = list(dict.fromkeys(numbers))
        shown = [places[n] for n in distinct[:most_places]]
        more = {"more_places": len(distinct) - len(shown)} if distinct[len(shown) :] else {}
        rows.append({"value": finding, "count": len(numbers), "places": shown, **more})
    return rows


def _flattened(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    elif value.strip() if isinstance(value, str) else value not in (None, {}):
        yield value
