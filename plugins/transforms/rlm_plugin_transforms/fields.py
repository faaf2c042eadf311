"""Finding a table's columns by name, and JSON's fields by path."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from rlm_core import InputError, Table, choices

MISSING: Any = object()

_LISTED = 60


class Number(str):
    """A JSON number as it was spelled."""

    __slots__ = ()


parse = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=Number).decode
_encode = json.JSONEncoder(ensure_ascii=False).encode


def dump(value: Any) -> str:
    """What `parse` gave, as compact JSON."""
    if isinstance(value, Number):
        return value
    if isinstance(value, dict):
        return "{" + ",".join([f"{dump(key)}:{dump(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dump, value)) + "]"
    text = _encode(value)
    # Half of a surrogate pair can only be written as the escape that it came as.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def field_of(value: Any, path: str) -> Any:
    """The value at `a.b`, `a.0` or `a[0]`, or MISSING. A name after a list is taken from each item."""
    if isinstance(value, dict):
        if path in value:
            return value[path]
        for key, rest in _splits(path):
            if key in value and (found := field_of(value[key], rest)) is not MISSING:
                return found
    elif isinstance(value, list):
        if step := re.match(r"\[?([0-9]{1,18})\]?(?:\.|\Z|(?=\[))", path):
            index, rest = int(step[1]), path[step.end() :]
            item = value[index] if index < len(value) else MISSING
            return field_of(item, rest) if rest else item
        items = [field_of(item, path.removeprefix("[].")) for item in value]
        if any(item is not MISSING for item in items):
            return [None if item is MISSING else item for item in items]
    return MISSING


@lru_cache(256)
def _splits(path: str) -> list[tuple[str, str]]:
    """Each way to read a path as a key and the rest, since keys may hold dots."""
    return [(path[: cut.start()], path[cut.end() :]) for cut in re.finditer(r"\.|(?=\[)", path)]


def paths_in(value: Any, prefix: str = "") -> Iterator[str]:
    """The paths of a value's fields."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            yield from paths_in(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        if not prefix:
            yield from map(str, range(min(len(value), _LISTED)))
        for item in value[:10]:
            yield from paths_in(item, prefix) if isinstance(item, dict) else ()


def column_of(table: Table, name: str) -> int | None:
    """The index of a column, by its name, blind to case and spaces, or by its place from 1."""
    for form in (str, lambda text: " ".join(text.casefold().split())):
        found = [index for index, column in enumerate(table.columns) if form(column) == form(name)]
        if found[1:]:
            places = " or ".join(str(index + 1) for index in found)
            raise InputError(f"Several columns are called '{name}'. Give a position: {places}.")
        if found:
            return found[0]
    numbers = [str(place) for place in range(1, len(table.columns) + 1)]
    return numbers.index(name) if name in numbers else None


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among the valid ones. `what` starts the sentence."""
    return InputError(f"{what} '{name}'. Valid names: {choices(name, valid, _LISTED)}.")
