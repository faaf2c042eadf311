"""The ways in which logs write a time, and reading one of them."""

import re
from datetime import datetime, timedelta
from functools import cache
from typing import Literal

Order = Literal["dmy", "mdy", "ymd"]

# Stands in for a year that is not written. It is a leap year, so 29 February can be read.
NO_YEAR = 1904

_EPOCH = datetime(1970, 1, 1)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?P<m>(?i:{'|'.join(_MONTHS)}))(?:uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_YEAR = r"(?P<y>(?:19|20)\d\d)"
_FRACTION = r"(?:[.,:](?P<f>\d{1,9}))?"
_OFFSET = r"[+-](?:0\d|1[0-4])"
_ZONE = (
    rf"(?: ?(?:UTC|GMT)?(?P<z>{_OFFSET}:?(?:00|30|45)|(?<! ){_OFFSET})(?![\d:])| ?(?:Z|UTC|GMT)\b)?"
)
_SECONDS = rf"(?P<H>\d\d?):(?P<M>\d\d):(?P<S>\d\d){_FRACTION}"
_CLOCK = (
    rf"(?P<H>\d\d?)(?P<mark>[:.-])(?P<M>\d\d)(?:(?P=mark)(?P<S>\d\d){_FRACTION}|(?<=:\d\d))"
    rf"(?!\d)(?:\s?(?P<p>[APap])[Mm]\b)?{_ZONE}"
)
_COMPACT = rf"(?P<m>[01]\d)(?P<d>[0-3]\d)[-T_ ]?(?P<H>[0-2]\d)(?P<M>[0-5]\d)(?P<S>\d\d){_FRACTION}"
_THEN_CLOCK = rf"(?:(?:,? at |,?\s+| - |[-T_:,;|]){_CLOCK})?"

# Where two begin at the same place, the earlier in this table is taken.
FORMATS = {
    "iso": rf"{_YEAR}[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?){_THEN_CLOCK}",
    "apache": rf"{_WEEKDAY}(?P<d>\d\d?)[-/ ]{_MONTH}[-/ ]{_YEAR}{_THEN_CLOCK}",
    "written": rf"{_WEEKDAY}{_MONTH} +(?P<d>\d\d?),? {_YEAR}{_THEN_CLOCK}",
    "ctime": rf"{_WEEKDAY}{_MONTH} +(?P<d>\d\d?) {_CLOCK}(?: [A-Z]{{3,4}})? {_YEAR}",
    "syslog": rf"{_WEEKDAY}{_MONTH} +(?P<d>\d\d?) {_CLOCK}",
    "numeric": rf"(?P<a>\d\d?)(?P<by>[-/.])(?P<b>\d\d?)(?P=by)(?P<c>(?:19|20)?\d\d){_THEN_CLOCK}",
    "android": rf"(?P<m>[01]\d)[-.](?P<d>[0-3]\d) {_SECONDS}",
    "glog": rf"[IWEF](?P<m>[01]\d)(?P<d>[0-3]\d) {_SECONDS}",
    "dense": rf"[IWEF]?{_YEAR}(?P<m>[01]\d)(?P<d>[0-3]\d)[-T_ ]{_CLOCK}",
    "basic": rf"{_YEAR}{_COMPACT}{_ZONE}",
    "hdfs": rf"(?=\d{{6}} )(?P<y>\d\d){_COMPACT}",
    "epoch": r"(?P<epoch>1\d{9})(?P<f>\.\d{1,9}|(?:\d{3}){1,3})?",
    "clock": rf"(?=\d\d?:\d\d:\d\d){_CLOCK}",
}


@cache
def pattern(name: str) -> re.Pattern[str]:
    """One of `FORMATS`, compiled so that it never matches part of a longer number or name."""
    return re.compile(rf"(?:(?<![\w.+/-])|(?<=\dm))(?<!\d:)(?:{FORMATS[name]})(?!\d|\.\d)")


def date_orders(match: re.Match[str]) -> tuple[Order, ...]:
    """The orders in which a date that is only numbers, such as 01/02/24, can be read."""
    usual: tuple[Order, ...] = ("dmy",) if match["by"] == "." else ("mdy", "dmy")
    if len(match["a"]) == len(match["c"]):
        usual += ("ymd",)
    return tuple(order for order in usual if parse_time(match, order))


def parse_time(match: re.Match[str], order: Order = "mdy") -> datetime | None:
    """The time that a match names, in UTC if it has an offset. None if there is no such time."""
    parts = match.groupdict()
    if parts.get("epoch"):
        micro = _microseconds((parts["f"] or "").lstrip("."))
        return _EPOCH + timedelta(0, int(parts["epoch"]), micro)
    if "a" in parts:
        parts.update(zip(order, (parts["a"], parts["b"], parts["c"]), strict=True))
    year, month = int(parts.get("y") or NO_YEAR), parts.get("m") or "1"
    hour = int(parts["H"] or 0)
    if half := parts.get("p"):
        hour = hour % 12 + 12 * (half in "Pp")
    try:
        time = datetime(
            year if year > 99 else year + (2000 if year < 69 else 1900),
            int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1,
            int(parts.get("d") or 1),
            hour,
            int(parts["M"] or 0),
            59 if parts["S"] == "60" else int(parts["S"] or 0),
            _microseconds(parts["f"]),
        )
    except ValueError:
        return None
    return time - _offset(zone) if (zone := parts.get("z")) else time


def _microseconds(fraction: str | None) -> int:
    return int(fraction[:6].ljust(6, "0")) if fraction else 0


@cache
def _offset(zone: str) -> timedelta:
    size = timedelta(hours=int(zone[1:3]), minutes=int(zone[3:].lstrip(":") or 0))
    return -size if zone[0] == "-" else size
