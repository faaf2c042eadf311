"""A spreadsheet's values as text."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import partial

from .currencies import UNSTATED, currency_of_format, with_currency

# The formats that a file need not define (ECMA-376, 18.8.30), as far as `formatter` tells them apart.
BUILT_IN_FORMATS = {
    **dict.fromkeys([2, 4, 39, 40, 43], "0.00"),
    **dict.fromkeys([5, 6, 42], f"{UNSTATED}0"),
    **dict.fromkeys([7, 8, 44], f"{UNSTATED}0.00"),
    **dict.fromkeys([*range(14, 18), *range(27, 32), 36, *range(50, 59)], "ymd"),
    **dict.fromkeys([*range(18, 22), *range(32, 36), 45, 47], "hms"),
    9: "0%",
    10: "0.00%",
    22: "ymd hms",
    46: "[h]",
}

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]|general|e[+-]0*')


class Number(str):
    """The text of a cell that holds a number, and not a date or a text made of digits."""

    __slots__ = ()


def format_value(cell: object) -> str:
    """A value as text: dates as in ISO 8601, and numbers with the 15 digits that Excel has."""
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e21 else f"{cell:.15g}"
        case datetime() | time():
            return str(cell).removesuffix("000") if cell.microsecond else str(cell)
        case timedelta():
            minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
            return f"{'-' if cell.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


def formatter(code: str, from_1904: bool) -> Callable[[float], str]:
    """How to write a number that has an Excel format: with its meaning, and never rounded."""
    currency = currency_of_format(code)
    code = _LITERAL.sub("", code.lower()).partition(";")[0]
    if re.search("[dmyhs]", code):
        epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
        return partial(_format_date, code=code, epoch=epoch)
    whole, _, fraction = code.partition(".")
    width = whole.count("0") if set(whole) <= set("0- ") else 1
    places = len(fraction) - len(fraction.lstrip("0"))
    if "%" in code:
        return partial(percent, places=places)
    write = partial(_padded, width=width, places=places) if width > 1 or places else format_value
    return lambda number: Number(with_currency(write(number), currency))


def general(number: float) -> str:
    """A number that has no format."""
    return Number(format_value(number))


def percent(number: float, places: int = 0) -> Number:
    """A fraction as a percentage, with at least that many decimal places."""
    return Number(_padded(float(f"{number * 100:.15g}"), 1, places) + "%")


def _padded(number: float, width: int, places: int) -> str:
    if "e" in (text := format_value(number)):
        return text
    whole, _, fraction = text.partition(".")
    return f"{whole.zfill(width)}.{fraction.ljust(places, '0')}".removesuffix(".")


def _format_date(days: float, code: str, epoch: datetime) -> str:
    timed, dated = "h" in code or "s" in code, "d" in code or "y" in code
    # Excel counts a 29 February 1900, which there never was.
    early = epoch.year == 1899 and 1 <= days < 60
    try:
        if "[" in code:
            return format_value(timedelta(days))
        moment = epoch + timedelta(early, milliseconds=round(days * 86_400_000))
    except OverflowError:  # Such as a phone number in a column of dates.
        return format_value(days)
    if timed and not dated and 0 <= days < 1:
        return format_value(moment.time())
    return format_value(moment if timed or moment.time() != time() else moment.date())
