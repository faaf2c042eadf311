"""Reading many timestamps at once.

Stamps that differ only in their digits have one shape. One of each shape is parsed, which tells what
each digit is worth, and a matrix product then gives the values of all the others.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..formats.byte_words import LONGEST, PADDING, Array, hashes_of, words_of
from ..formats.dates import month_number
from ..formats.time_notations import ALL, ZONE_HOURS
from .substitution import compiled

# How much of a date is written, or 0. From `OPEN_ORDER` on, a style is a place in `ORDERS`.
DATED, YEARLESS, DATELESS, OPEN_ORDER = range(1, 5)
ORDERS = (("mdy", "dmy"), ("mdy", "dmy", "ymd"), ("dmy",), ("dmy", "ymd"))
NO_ZONE = -(2**15)
"""What stands in `Events.offsets` for a time that states no zone."""
SECOND, MINUTE, DAY = 10**6, 60 * 10**6, 86_400 * 10**6


_DATE, _TIME, _OFFSET = range(3)
_WORTH = {
    **{name: (_DATE, worth) for names, worth in (("yc", 1e4), ("ma", 100), ("db", 1)) for name in names},
    "H": (_TIME, 60 * MINUTE),
    "M": (_TIME, MINUTE),
    "j": (_TIME, DAY),
    **dict.fromkeys(("ns", "tai_ns"), (_TIME, 1e-3)),
    **dict.fromkeys(("S", "unix", "tai"), (_TIME, SECOND)),
}  # fmt: skip


class Stamps(NamedTuple):
    """Timestamps as they are written: `dates` as YYYYMMDD, and `offsets` in minutes.

    `times` are microseconds from the start of the date, which for Unix times is 19700101.
    """

    styles: Array
    dates: Array
    times: Array
    offsets: Array


class _Shape(NamedTuple):
    style: int
    weights: Array
    constants: Array
    half: str


def as_instants(times: Array, offsets: Array) -> Array:
    """Times in UTC, given their offsets. One with `NO_ZONE` stays as it is."""
    return np.asarray(times - np.where(offsets == NO_ZONE, 0, offsets).astype("m8[m]"))


def cells(data: bytes, starts: Array, ends: Array) -> Array:
    """A row of bytes for each short stretch of `data`, filled up with zeros."""
    return np.stack(words_of(data + PADDING, starts, ends), 1).view(np.uint8)


def equal_rows(rows: Array) -> Iterator[Array]:
    """The places of each set of `cells` that are equal."""
    hashes = hashes_of(rows.view("<u8").T, len(rows))
    order = hashes.argsort()
    hashes = hashes[order]
    yield from np.split(order, np.flatnonzero(hashes[1:] != hashes[:-1]) + 1) if len(rows) else ()


def read_stamps(rows: Array, notations: tuple[str, ...] = ALL) -> Stamps:
    """The stamp that each row of `cells` starts with."""
    digits = rows - np.uint8(48)
    if len(tai := np.flatnonzero(rows[:, 1] == ord("@"))):  # Its digits are hexadecimal.
        digits[tai] = np.where(rows[tai] > 96, rows[tai] - np.uint8(87), digits[tai])
    shapes = rows | (digits < 10) * np.uint8(15)
    shapes[tai, 2:] = 0
    styles, values = np.zeros(len(rows), np.uint8), np.zeros((3, len(rows)), np.int64)
    for places in equal_rows(shapes):
        # A value that is no time must not stand for all others of its shape.
        examples = (rows[place].tobytes() for place in places[:: len(places) // 8 + 1])
        if shape := next(filter(None, (_shape(text, notations) for text in examples)), None):
            used = np.flatnonzero(shape.weights.any(1))
            own = digits.take(places, 0).T[used].astype(np.float64)
            # `dot` would wake BLAS's threads, which then spin.
            found = np.einsum("dv,dn->vn", shape.weights[used], own) + shape.constants[:, None]
            found = found.round().astype(np.int64)
            if shape.half:
                found[_TIME] = found[_TIME] % (DAY // 2) + DAY // 2 * (shape.half in "Pp")
            styles[places], values[:, places] = shape.style, found
    dates, times, offsets = values
    return Stamps(styles, dates.astype(np.int32), times, offsets.astype(np.int16))


def stamps_of(texts: Sequence[str]) -> Stamps:
    """The stamp that each text starts with."""
    raw = [f" {text[:LONGEST].strip()}".encode(errors="replace") for text in texts]
    return read_stamps(np.array(raw, f"S{LONGEST}").view(np.uint8).reshape(-1, LONGEST))


def _spelled(notation: str) -> str:
    # JSON may have a backslash before each slash.
    spelled = re.sub(r"\[([^\]\[]*/[^\]\[]*)\]", r"(?:\\\\/|[\1])", notation)
    return rf" *(?:{spelled})(?!\d|\.\d)"


@lru_cache(256)
def _compiled(notation: str) -> re.Pattern[bytes]:
    return re.compile(_spelled(notation).encode())


@lru_cache(16)
def _chooser(notations: tuple[str, ...]) -> Any:
    """It marks a text with the first notation that fits, which spares `re` the others."""
    marked = "".join(f"{_spelled(each)}(*:{n})|" for n, each in enumerate(notations))
    return compiled(rf"(?J)^(?:{marked})(?s:.*)".encode(), jit=False)


def _shape(row: bytes, notations: tuple[str, ...]) -> _Shape | None:
    text = row.rstrip(b"\0")
    place = _chooser(notations).sub(b"${*MARK}", text) if text.strip() else b""
    if not (found := place and _compiled(notations[int(place)]).match(text)):
        return None
    parts = {name: value.decode(errors="replace") for name, value in found.groupdict(b"").items()}
    parts = {name: value for name, value in parts.items() if value}
    weights, constants = np.zeros((len(row), 3)), np.array([0.0, 0.0, NO_ZONE])
    for name in parts.keys() & _WORTH.keys():
        (start, end), (column, worth) = found.span(name), _WORTH[name]
        if name == "m" and not parts[name].isdigit():
            constants[_DATE] = worth * (month_number(parts[name]) or 99)
        else:
            base = 16.0 if name.startswith("tai") else 10.0
            weights[start:end, column] = worth * base ** np.arange(end - start)[::-1]
    if size := len(fraction := parts.get("f", "").lstrip(".")[:6]):
        start = found.end("f") - len(parts["f"].lstrip("."))
        weights[start : start + len(fraction), _TIME] = 10.0 ** (5 - np.arange(size))
    constants[_DATE] += 2000 * 1e4 * (len(parts.get("y", "")) == 2)
    if "z" in parts:
        places = [at for at in range(*found.span("z")) if text[at : at + 1].isdigit()]
        weights[places, _OFFSET] = np.array([600, 60, 10, 1][: len(places)])
        weights[:, _OFFSET] *= -1 if "-" in parts["z"] else 1
        constants[_OFFSET] = 60 * ZONE_HOURS.get(parts["z"].strip(), 0)
    if "j" in parts:
        constants[:2] += 101, -DAY
    if counted := "unix" in parts or "tai" in parts:
        early = 10 * SECOND * ("tai" in parts)  # TAI64 starts ten seconds early.
        constants[:] = 19700101, -early, 0
    return _Shape(DATED if counted else _style(parts), weights, constants, parts.get("p", ""))


def _style(parts: dict[str, str]) -> int:
    """Nobody puts the month first with dots, and a year that comes first is as long as the day."""
    if "a" in parts:
        return OPEN_ORDER + 2 * (parts["by"] == ".") + (len(parts["a"]) == len(parts["c"]))
    return DATED if "y" in parts else YEARLESS if "m" in parts else DATELESS
