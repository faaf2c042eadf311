"""Any Python value as plain JSON data."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from .protocol import MOST_BYTES, TOO_LARGE

_DEEPEST = 100
_ITEM = 8  # The least that an item is charged, so that a value that repeats itself has an end.
_MOST_BITS = 14_000  # Parsers refuse a number of more than 4,300 digits.


def described(value: Any) -> Any:
    """What stands for an object that is not a number, a text or a collection."""
    if not isinstance(value, type):
        if hasattr(value, "isoformat"):
            return value.isoformat()
        if hasattr(value, "__dataclass_fields__"):
            return {name: getattr(value, name, None) for name in value.__dataclass_fields__}
    worded = type(value).__name__ in ("Decimal", "Fraction", "timedelta", "UUID", "PosixPath")
    return str(value) if worded else repr(value)


def plain(value: Any, *, drain: bool = False, describe: Callable[[Any], Any] = described) -> Any:
    """JSON data unchanged, and anything else as the nearest JSON. `ValueError` if it is too large.

    An iterator is used up and listed only with `drain`.
    """
    return _Conversion((Collection, Iterator) if drain else (Collection,), describe).of(value)


class _Conversion:
    def __init__(self, listed: tuple[type, ...], describe: Callable[[Any], Any]) -> None:
        self._listed = listed
        self._describe = describe
        self._room = MOST_BYTES
        self._inside: set[int] = set()

    def of(self, value: Any) -> Any:
        if isinstance(value, (bytes, bytearray)):
            value = value.decode(errors="backslashreplace")
        self._room -= max(len(value), _ITEM) if isinstance(value, str) else _ITEM
        if self._room < 0:
            raise ValueError(TOO_LARGE)
        if value is None or isinstance(value, (str, int, float)):
            return _scalar(value)
        if id(value) in self._inside:
            return "<cycle>"
        if len(self._inside) >= _DEEPEST:
            return "<nested too deeply>"
        self._inside.add(id(value))
        converted = self._compound(value)
        self._inside.remove(id(value))
        return converted

    def _compound(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            pairs = [[self.of(key), self.of(item)] for key, item in value.items()]
            named = {k if isinstance(k, str) else _key(k): item for k, item in pairs}
            return named if len(named) == len(pairs) else pairs  # As with the keys 1 and "1".
        if isinstance(value, (set, frozenset)):
            return [self.of(item) for item in _ordered(value)]
        if isinstance(value, Iterable) and isinstance(value, self._listed):
            return [self.of(item) for item in value]
        return self.of(self._describe(value))


def _key(key: Any) -> str:
    return json.dumps(key, ensure_ascii=False)


def _scalar(value: str | float | None) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        return hex(value)
    return value


def _ordered(items: Collection[Any]) -> list[Any]:
    with suppress(TypeError):
        return sorted(items)
    return sorted(items, key=repr)
