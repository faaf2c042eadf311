"""What a column holds, judged by all of its values."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, Literal

from ...errors import InputError
from .dates import ORDERS, read_date, sort_wrongly
from .numbers import DIGITS_TO_ONES, WrittenNumber, read_number, sign_and_exponent
from .table_options import HOW_TO_SET, current_reading

MISSING = frozenset(
    ["", "-", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
)
"""What stands for no value in a column of numbers or dates, in lower case."""

_ID = r"0[0-9]+|\+[0-9]{8,}|[0-9]{19,}"
_WITH_A_UNIT = r"[^\w\s]{0,2}(\d+)[\d.,]* ?[^\W\d_]{1,4}"
_PLAIN_NUMBER = r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?"
_PLAIN_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?(?:Z|\+00:00)?)?)?"
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
_WRITTEN_WITH_A_POINT = {"$", "US$", "£", "¥", "₹"}
_EXACT, _MOST_SHAPES = 300, 200_000


@dataclass(frozen=True)
class ColumnType:
    """A column's `kind`, and how its values are written. An `empty` one has none.

    A `problem` says why a column that looks like numbers or dates is only text; it completes "The
    column ...". If an option would mend that, `option` names it. The values of a `plain` column
    are as SQL writes them. `notation` is the decimal mark, or the order of a date's parts; it is
    `evident` if no other would fit. Times are given at `offset` seconds from UTC. The nested
    keys in `misleading` hold numbers or dates as text.
    """

    kind: Literal["text", "integer", "decimal", "float", "date", "timestamp"] = "text"
    problem: str = ""
    option: str = ""
    empty: bool = False
    plain: bool = True
    notation: str = ""
    evident: bool = False
    unit: str = ""
    digits: int = 0
    decimals: int = 0
    offset: float = 0
    misleading: Sequence[str] = ()

    @property
    def advice(self) -> str:
        """The sentence that names its `option`, with the choices."""
        return HOW_TO_SET[self.option]

    @property
    def numeric(self) -> bool:
        """Whether every value is a number or missing."""
        return self.kind in ("integer", "decimal", "float")

    def on_its_clock(self, moment: datetime) -> datetime:
        """A time as this column would show it."""
        clock, own = moment.replace(tzinfo=None), moment.utcoffset()
        with suppress(OverflowError):  # The years 1 and 9999 stand for "never".
            return clock if own is None else clock + (timedelta(seconds=self.offset) - own)
        return clock

    def value(self, text: str) -> Decimal | datetime | None:
        """What a text means in this column of numbers or dates. None if it is missing."""
        if not self.numeric:
            moment = read_date(text.strip()).get(self.notation)
            if moment:
                return self.on_its_clock(moment)
        elif scale := sign_and_exponent(
            (raw := text.encode()).translate(DIGITS_TO_ONES), self.notation
        ):
            digits = raw.translate(None, _NOT_DIGITS).decode()
            return Decimal(f"{'-' * (scale[0] < 0)}{digits}e{scale[1]}")
        elif found := read_number(text.strip()):
            return found.meanings[self.notation]
        if _is_missing(text):
            return None
        raise InputError(f"{text[:60]!r} is no valid {self.kind}. Correct it in the file.")


@dataclass
class ColumnSample:
    """Stands for a column: its first distinct texts, then one of each shape.

    `kept` is how many leading bytes tell shapes apart, and 0 once no more texts are needed.
    `numbers` has the shapes of values that were numbers already, as in JSON, and `seen` the hashes
    of the shapes that blocks of a table have given.
    """

    texts: dict[bytes, str] = field(default_factory=dict)
    numbers: set[bytes] = field(default_factory=set)
    kept: int = 64
    seen: set[int] = field(default_factory=set)

    def add(self, texts: Iterable[str]) -> None:
        """Take note of some more of the column."""
        for text in texts if self.kept else ():
            raw = text.encode(errors="replace")
            shape = raw[: self.kept] + raw[self.kept : 100].translate(DIGITS_TO_ONES)
            if shape not in self.texts:
                self.texts[shape] = text[:100]
                if len(self.texts) in (_EXACT, _MOST_SHAPES):
                    kind = self.mostly() if len(self.texts) == _EXACT else "words"
                    self.kept = {"numbers": 1, "dates": 10, "words": 0}[kind]
                    if not self.kept:
                        return

    def mostly(self) -> str:
        """`numbers` or `dates` if a third of its first texts are, and else `words`."""
        texts = _present(islice(self.texts.values(), _EXACT))
        if self.numbers or sum(map(bool, map(read_number, texts))) * 3 >= len(texts) > 0:
            return "numbers"
        dated = sum(bool(re.search(r"\d\d", text) and read_date(text)) for text in texts[::3])
        return "dates" if dated * 3 >= len(texts[::3]) > 0 else "words"


def is_sheet(source: str) -> bool:
    """Whether a source is a sheet of a workbook."""
    return bool(re.search(r"(?i)\.(?:xl\w\w?|ods)!/", source))


def usual_mark(sources: Iterable[str]) -> str:
    """The decimal mark that some tables' format settles: a sheet's numbers are written with a point."""
    return "." * all(map(is_sheet, sources))


def column_types(samples: Sequence[ColumnSample], mark: str = "") -> list[ColumnType]:
    """The types of one table's columns.

    Where a column's decimal mark or date order is open, the active reading settles it; else the
    table's other columns do, if they agree; else the decimal `mark`.
    """
    reading = current_reading()
    stated = set[str](filter(None, [reading.decimal_mark, reading.date_order]))
    types = [_type_of(sample, stated) for sample in samples]
    shown = {each.notation for each in types if each.evident}
    for group in ({".", ","}, set(ORDERS)):
        if not stated & group:
            stated |= (shown & group) or ({mark} & group)
    return [
        _type_of(sample, stated) if first.option else first
        for sample, first in zip(samples, types, strict=True)
    ]


def _is_missing(text: str) -> bool:
    """Accounts write a currency sign beside their dash."""
    return text.strip().strip("$€£¥ \xa0").lower() in MISSING


def _present(texts: Iterable[str]) -> list[str]:
    return [text.strip() for text in texts if not _is_missing(text)]


def _with_units(texts: Sequence[str]) -> str:
    """An example, if most texts are like `38.5M` or `12 ms` and the length of their numbers varies."""
    found = [each for text in texts if (each := re.fullmatch(_WITH_A_UNIT, text))]
    varies = len({len(each[1]) for each in found}) > 1
    return found[0][0] if varies and len(found) * 3 >= len(texts) * 2 else ""


def _type_of(sample: ColumnSample, preferred: set[str]) -> ColumnType:
    texts = _present(sample.texts.values())
    if (kind := sample.mostly()) == "words":
        if sort_wrongly(texts):
            return ColumnType(problem=f"holds times that are no whole dates, such as {texts[0]!r}")
        if unit := _with_units(texts):
            return ColumnType(problem=f"holds numbers with units, such as {unit!r}")
        return ColumnType(empty=not any(sample.texts.values()))
    read: Any = read_number if kind == "numbers" else read_date
    found = {text: read(text) for text in texts}
    if word := next((text for text in texts if not found[text]), None):
        return ColumnType(problem=f"mixes {kind} and other text, such as {word[:40]!r}")
    if kind == "numbers":
        judged, pattern = _number_type(found, sample, preferred), _PLAIN_NUMBER
    else:
        judged, pattern = _date_type(found, preferred), _PLAIN_DATE
    plain = all(re.fullmatch(pattern, text) for text in sample.texts.values() if text)
    dotted = judged.notation == "," and any("." in text for text in texts)
    return replace(judged, plain=bool(judged.problem) or (plain and not dotted))


def _settle(
    meanings: dict[str, dict[str, Any]], every: Sequence[str], preferred: set[str], option: str
) -> ColumnType:
    """The one notation that all texts are in, or the problem."""
    fitting = [each for each in every if all(each in own for own in meanings.values())]
    if not fitting:
        odd = [next(t for t, own in meanings.items() if each not in own) for each in every[:2]]
        return ColumnType(problem=f"mixes two notations, as in {odd[0]!r} and {odd[1]!r}")
    fitting = [each for each in fitting if each in preferred] or fitting
    for text, own in meanings.items():
        values = dict.fromkeys(str(own[each]).removesuffix(" 00:00:00") for each in fitting)
        if len(values) > 1:
            problem = f"holds {text!r}, which may mean {' or '.join(values)}"
            return ColumnType(problem=problem, option=option)
    return ColumnType(notation=fitting[0], evident=not fitting[1:])


def _number_type(
    found: dict[str, WrittenNumber], sample: ColumnSample, preferred: set[str]
) -> ColumnType:
    if code := next((text for text in found if re.fullmatch(_ID, text)), None):
        uneven = len(set(map(len, found))) > 1 or sample.numbers  # Else text is in the same order.
        return ColumnType(problem=f"holds ids, such as {code!r}" if uneven else "")
    units = {each.unit for each in found.values()}
    bare = (each for each in found.values() if not each.unit and any(each.meanings.values()))
    if "%" in units and (sample.numbers or any(bare)):
        return ColumnType(problem="mixes percentages with other numbers")
    if len(units := units - {""}) > 1:
        return ColumnType(problem=f"mixes the units {' and '.join(sorted(units))}")
    if not current_reading().decimal_mark and (version := _version_among(found)):
        problem = f"holds {version!r}, which may be a version or a number"
        return ColumnType(problem=problem, option="decimal_mark")
    has_point = units & _WRITTEN_WITH_A_POINT or b"." in b"".join(sample.numbers)
    if has_point and not preferred & {".", ","}:
        preferred = {"."}
    judged = _settle({t: n.meanings for t, n in found.items()}, ".,", preferred, "decimal_mark")
    if judged.problem:
        return judged
    values = [each.meanings[judged.notation] for each in found.values()]
    values += [Decimal(shape.decode()) for shape in sample.numbers]
    decimals = max(0, *(-int(value.as_tuple().exponent) for value in values))
    digits = max(1, *(value.adjusted() + 1 for value in values)) + decimals
    texts = [*found, *map(bytes.decode, sample.numbers)]
    scientific = any(re.search(r"[\d.][eE][-+\d]", text) for text in texts)
    inexact = scientific or decimals > 9 or digits > 30
    kind: Any = "float" if inexact else "decimal" if decimals or digits > 19 else "integer"
    return replace(judged, kind=kind, unit=min(units, default=""), digits=digits, decimals=decimals)


def _version_among(texts: Iterable[str]) -> str | None:
    """A text such as 3.10 beside 3.9, in a column that has nothing like 3 or 3.05."""
    parts = [re.fullmatch(r"(\d\d?)\.(0|[1-9]\d?)", text) for text in texts]
    if not all(parts):
        return None
    series = {part[1] for part in parts if part and len(part[2]) == 1}
    return next((p[0] for p in parts if p and p[2][1:] == "0" and p[1] in series), None)


def _date_type(found: dict[str, dict[str, datetime]], preferred: set[str]) -> ColumnType:
    judged = _settle(found, ORDERS, preferred, "date_order")
    if judged.problem:
        return judged
    offsets = {each[judged.notation].utcoffset() for each in found.values()}
    if None in offsets and any(offsets):
        return ColumnType(problem="mixes times that have a zone with times that have none")
    kind: Any = "timestamp" if any(":" in text for text in found) else "date"
    offset = (offsets.pop() if len(offsets) == 1 else None) or timedelta()
    unit = "UTC" if len(offsets) > 1 else ""
    return replace(judged, kind=kind, offset=offset.total_seconds(), unit=unit)
