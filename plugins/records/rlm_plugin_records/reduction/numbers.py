"""Numbers that are written as text."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from rlm_core import InputError, read_number

Number = int | float

_ID = re.compile(r"0[0-9]+|\+[0-9]{8,}|[0-9]{19,}")
_MARKS, _LONGEST = (".", ","), 60
_WRITTEN_WITH_A_POINT = ("$", "US$", "£", "¥", "₹")
FIX = (
    "In SQL, number(column) gives each value as a number, and NULL for words; number(column, '.') "
    "or number(column, ',') also names the decimal mark."
)


class _Written(NamedTuple):
    """A `WrittenNumber` with values that SQLite can hold."""

    meanings: dict[str, Number]
    unit: str


@dataclass(frozen=True)
class Typing:
    """What a column holds. `numbers` gives the meaning of each text in a column of numbers.

    A `doubtful` column holds numbers but cannot be computed with; `why` completes "The column ...".
    """

    kind: Literal["integer", "real", "id", "text", "doubtful"]
    numbers: dict[str, Number | None]
    why: str = ""

    @property
    def numeric(self) -> bool:
        """Whether every value is a number or missing."""
        return self.kind in ("integer", "real")


def typing_of(cells: Iterable[Any]) -> Typing:
    """Judge a column of nulls, numbers and texts by all of its values."""
    written: dict[str, _Written] = {}
    blanks: dict[str, Number | None] = {}
    native: set[type] = set()
    word = code = None
    for cell in dict.fromkeys(cells):
        if not isinstance(cell, str):
            native |= {type(cell)} - {type(None)}
        elif not (text := cell.strip()):
            blanks[cell] = None
        elif _ID.fullmatch(text):
            code = cell
        elif found := _read(text):
            written[cell] = found
        else:
            word = word or cell
        if word and (written or native):
            return Typing("doubtful", {}, f"mixes numbers and words, such as {word[:40]!r}")
    if word:
        return Typing("text", {}, f"holds words, such as {word[:40]!r}")
    if code and not native - {int} and all(text.strip().isdecimal() for text in written):
        return Typing("id", {}, f"holds ids, such as {code[:40]!r}")
    if code:
        return Typing("doubtful", {}, f"mixes numbers and ids, such as {code[:40]!r}")
    return _settled(written, blanks, real=float in native)


def _settled(
    written: dict[str, _Written], blanks: dict[str, Number | None], *, real: bool
) -> Typing:
    if len(units := {found.unit for found in written.values()} - {""}) > 1:
        return Typing("doubtful", {}, f"mixes the units {' and '.join(sorted(units))}")
    marks = [m for m in _MARKS if all(m in found.meanings for found in written.values())]
    if not marks:
        return Typing("doubtful", {}, "mixes decimal points and decimal commas")
    if marks[1:] and not units.intersection(_WRITTEN_WITH_A_POINT):
        for text, found in written.items():
            if found.meanings["."] != found.meanings[","]:
                return Typing("doubtful", {}, f"holds {_ambiguous(text, found)}")
    numbers = {text: found.meanings[marks[0]] for text, found in written.items()}
    real = real or any(isinstance(value, float) for value in numbers.values())
    return Typing("real" if real else "integer", blanks | numbers)


def _read(text: str) -> _Written | None:
    if len(text) > _LONGEST or not (found := read_number(text)):
        return None
    meanings = {
        mark: storable(int(value)) if value.as_tuple().exponent == 0 else float(value)
        for mark, value in found.meanings.items()
    }
    return _Written(meanings, found.unit) if all(map(math.isfinite, meanings.values())) else None


def _ambiguous(text: str, found: _Written) -> str:
    return f"{text!r}, which may mean {found.meanings['.']} or {found.meanings[',']}"


def number(value: Any, mark: str | None = None) -> Number | None:
    """One value as a number, or None if it is none. `mark` is the decimal mark, where that is unclear."""
    if mark not in (None, *_MARKS):
        raise InputError("The second argument of number() is the decimal mark: '.' or ','.")
    if not isinstance(value, str):
        return value if isinstance(value, int | float) else None
    if not (found := _read(value.strip())):
        return None
    if mark and mark not in found.meanings:
        raise InputError(f"{value!r} is not written with {mark!r} as its decimal mark.")
    if not mark and len(set(found.meanings.values())) > 1:
        raise InputError(
            f"There is a value {_ambiguous(value, found)}. Name the decimal mark in SQL: "
            "number(column, '.') or number(column, ',')."
        )
    return found.meanings[mark or next(iter(found.meanings))]


def operand(value: Any) -> Number | None:
    """A value that is to be computed with. Text must be blank, or plainly one number."""
    if not isinstance(value, str | bytes):
        return number(value)
    if not value.strip():
        return None
    if isinstance(value, bytes) or not (found := _read(value.strip())) or found.unit:
        truth = value.lower() in ("true", "false")
        fix = (
            "Write true or false without quotes for booleans, and in them for text."
            if truth
            else FIX
        )
        raise InputError(
            f"{value[:40]!r} is text, so it cannot be computed with or compared with a number. {fix}"
        )
    return number(value)


def condition(value: Any) -> Number | None:
    """A value that is taken as true or false. SQLite alone would take any word as false."""
    if isinstance(value, str) and value.strip() and not is_number(value.strip()):
        raise InputError(
            f"{value[:40]!r} is text, so it is neither true nor false. Compare it, as in "
            f"column = {value[:40]!r} or column != ''. {FIX}"
        )
    return operand(value)


def is_number(text: str) -> bool:
    """Whether a text is a number in some notation."""
    return _read(text) is not None


def storable(value: Number) -> Number:
    """A number that SQLite can hold."""
    return value if -(2**63) <= value < 2**63 else float(value)


class Sum:
    """A sum without binary rounding, in the form of an SQLite aggregate. Words are errors."""

    def __init__(self) -> None:
        self.total: int | Decimal = 0
        self.count = 0

    def step(self, value: Any) -> None:
        """Add a value; null is passed over."""
        if (value := operand(value)) is None:
            return
        self.total += Decimal(repr(value)) if isinstance(value, float) else value
        self.count += 1

    def finalize(self) -> Number | None:
        """The sum, or None if it has no terms."""
        if not self.count:
            return None
        return storable(self.total) if isinstance(self.total, int) else float(self.total)


def is_exact(value: Number) -> bool:
    """Whether both SQLite and JSON can hold a number as it is."""
    return math.isfinite(value) if isinstance(value, float) else -(2**63) <= value < 2**63
