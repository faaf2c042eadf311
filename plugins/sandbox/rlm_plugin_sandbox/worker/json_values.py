"""Any Python value as plain JSON data."""

import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from .protocol import MAX_BYTES, TOO_LARGE

_Convert = Callable[[Any], Any]

_MAX_DEPTH = 100
_MIN_SIZE = 8  # The least that an item counts for, so that a value that repeats itself has an end.
_MAX_BITS = 14_000  # Parsers refuse a number of more than 4,300 digits.


def fallback(value: Any) -> Any:
    """What stands for an object that is not a number, a text or a collection."""
    if not isinstance(value, type):
        if hasattr(value, "isoformat"):
            return value.isoformat()
        if hasattr(value, "__dataclass_fields__"):
            return {name: getattr(value, name, None) for name in value.__dataclass_fields__}
    worded = type(value).__name__ in ("Decimal", "Fraction", "timedelta", "UUID", "PosixPath")
    return str(value) if worded else repr(value)


def to_json(value: Any, *, drain: bool = False, describe: _Convert = fallback) -> Any:
    """JSON data unchanged, and anything else as the nearest JSON. `ValueError` if it is too large.

    An iterator is used up and listed only with `drain`.
    """
    room, parents = MAX_BYTES, set[int]()

    def convert(value: Any) -> Any:
        nonlocal room
        if isinstance(value, (bytes, bytearray)):
            value = value.decode(errors="backslashreplace")
        room -= max(len(value), _MIN_SIZE) if isinstance(value, str) else _MIN_SIZE
        if room < 0:
            raise ValueError(TOO_LARGE)
        if value is None or isinstance(value, (str, int, float)):
            return _scalar(value)
        if id(value) in parents:
            return "<cycle>"
        if len(parents) >= _MAX_DEPTH:
            return "<nested too deeply>"
        parents.add(id(value))
        converted = _compound(value, convert, describe, drain)
        parents.remove(id(value))
        return converted

    return convert(value)


def _compound(value: Any, convert: _Convert, describe: _Convert, drain: bool) -> Any:
    if isinstance(value, Mapping):
        pairs = [[convert(key), convert(item)] for key, item in value.items()]
        named = {k if isinstance(k, str) else _key(k): item for k, item in pairs}
        return named if len(named) == len(pairs) else pairs  # As with the keys 1 and "1".
    if isinstance(value, (set, frozenset)):
        return [convert(item) for item in _ordered(value)]
    if isinstance(value, Collection) or (drain and isinstance(value, Iterator)):
        return [convert(item) for item in value]
    return convert(describe(value))


def _key(key: Any) -> str:
    return json.dumps(key, ensure_ascii=False)


def _scalar(value: str | float | None) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        return hex(value)
    return value


def _ordered(items: Collection[Any]) -> list[Any]:
    with suppress(TypeError):
        return sorted(items)
    return sorted(items, key=repr)
