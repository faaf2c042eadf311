"""Dates as people write them in a cell."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import cache, lru_cache

from ..case_folding import fold

ORDERS = ("dmy", "mdy", "ymd")

MONTHS = """january januar janner janvier enero gennaio janeiro januari
february februar fevrier febrero febbraio fevereiro februari
march marz mrz mars marzo marco maart mrt
april avril abril aprile
may mai mayo maggio maio mei maj
june juni juin junio giugno junho
july juli juillet julio luglio julho
august aout agosto augustus augusti
september septembre septiembre settembre setembro
october oktober octobre octubre ottobre outubro
november novembre noviembre novembro
december dezember decembre diciembre dicembre dezembro"""
_NAME, _DAY = r"(?P<m>[^\W\d]{3,10})\.?", r"(?P<d>\d\d?)(?:st|nd|rd|th|er|\.)?"
_YEAR, _GAP = r"(?P<y>\d{4}|'?\d\d)", r"(?:[-/]|,? (?:de |of )?)"
_DAYS = (
    r"(?P<y>\d{4})(?:[-/.]|年|\. )(?P<m>\d\d?)(?:[-/.]|月|\. )(?P<d>\d\d?)[日.]?",
    r"(?P<a>\d\d?)(?P<by>[-/]|\. ?)(?P<b>\d\d?)(?P=by)(?P<c>\d{4}|\d\d)",
    rf"{_DAY}{_GAP}?{_NAME}{_GAP}?{_YEAR}",
    rf"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
    rf"(?P<y>\d{{4}})[- ]{_NAME}[- ]{_DAY}",
    rf"{_NAME}{_GAP}(?P<y>\d{{4}})",
)
_CLOCK = (
    r"(?:(?:T|,? +(?:at )?|:)(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?"
)


@cache
def _patterns() -> list[re.Pattern[str]]:
    weekday = r"(?:[^\W\d]{2,10}\.?,? )??"
    return [re.compile(f"{weekday}{day}{_CLOCK}", re.IGNORECASE) for day in _DAYS]


@lru_cache(1 << 13)
def read_date(text: str) -> dict[str, datetime]:
    """What a text means under each of `ORDERS` that suits it. Nothing, if it is no date."""
    found = next(filter(None, (each.fullmatch(text[:80]) for each in _patterns())), None)
    if not found or (found.re is _patterns()[1] and not found[0][0].isdigit()):
        return {}
    parts = found.groupdict()
    if "by" not in parts:
        return dict.fromkeys(ORDERS, time) if (time := _time(parts)) else {}
    numbers, short = found.group("a", "b", "c"), len(parts["c"]) == 2
    padded = len("".join(numbers)) == 6
    if short and parts["by"] == "." and not padded:
        return {}  # That is how versions are written.
    times = {o: t for o in ORDERS if (t := _time(parts | dict(zip(o, numbers, strict=True))))}
    # Nobody puts the month first with dots, and the year comes first only with dashes.
    unusual = {"mdy"} if "." in parts["by"] else set()
    unusual |= set() if parts["by"] == "-" and short and padded else {"ymd"}
    return {order: time for order, time in times.items() if order not in unusual} or times


def sort_wrongly(texts: Sequence[str]) -> bool:
    """Whether all are times or parts of dates, like 9:30 or Mar-24, whose order is not that of text."""
    found = (re.match(r"\d+[:/]\d|(?:\w{3} )?([^\W\d]{3})[- ]+\d", text) for text in texts)
    return all(each and (not each[1] or month_number(each[1])) for each in found) and not all(
        re.fullmatch(r"(?:\d{4}/)?[\d:.]+", text) and text.find(":") == texts[0].find(":")
        for text in texts
    )


def _time(parts: dict[str, str]) -> datetime | None:
    year, hour, zone = int(parts["y"].lstrip("'")), int(parts["H"] or 0), parts["zone"] or "+00"
    if len(parts["y"]) < 4:
        year += 2000 if year < 69 else 1900
    if half := parts["half"]:
        hour = hour % 12 + 12 * (half in "Pp")
    offset = timedelta(hours=int(zone[:3]), minutes=int(zone[0] + (zone[3:].lstrip(":") or "0")))
    with suppress(ValueError):
        return datetime(
            year,
            month_number(parts["m"]),
            int(parts.get("d", 1)),
            hour,
            int(parts["M"] or 0),
            int(parts["S"] or 0),
            int((parts["f"] or "")[:6].ljust(6, "0")),
            timezone(offset) if parts["zone"] or parts["utc"] else None,
        )
    return None


@lru_cache(1024)
def month_number(name: str) -> int:
    """The month that has this number, or a name that starts so; else 0."""
    if name.isdecimal():
        return int(name)
    start = fold(name)
    found = [n for n, names in enumerate(MONTHS.split("\n"), 1) if f" {start}" in f" {names}"]
    return found[0] if len(found) == 1 else 0
