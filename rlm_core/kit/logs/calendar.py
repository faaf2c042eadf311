"""Turning one log's timestamps into times, where what one lacks is settled by the others."""

from typing import NamedTuple

import numpy as np

from ..formats.byte_words import Array
from .stamps import DATED, DATELESS, DAY, OPEN_ORDER, ORDERS, YEARLESS, Stamps

NO_YEAR = 1904
"""What stands in for a year that is not written. It is a leap year, so 29 February can be read."""
NO_TIME = np.datetime64("NaT", "us")


class Times(NamedTuple):
    """A time for each stamp, or NaT. `doubt` has a stamp's place, and its date under each order."""

    values: Array
    has_year: bool = True
    has_date: bool = True
    doubt: tuple[int, dict[str, str]] | None = None


def times_of(stamps: Stamps, date_order: str | None) -> Times:
    """A stamp without a year or a date takes that of the stamps before it."""
    if not (stamped := stamps.styles > 0).any():
        return Times(np.full(len(stamped), NO_TIME))
    places = slice(None) if stamped.all() else stamped
    styles, dates, times = (column[places] for column in stamps[:3])
    # Dates change seldom, so each run of one date is read once.
    changes = np.append(True, (dates[1:] != dates[:-1]) | (styles[1:] != styles[:-1]))
    firsts = np.flatnonzero(changes)
    own = styles[firsts]
    parts = np.stack([dates[firsts] // 10_000, dates[firsts] // 100 % 100, dates[firsts] % 100])
    doubt = _settle_orders(parts, own, date_order)
    parts[0] = np.where(own == YEARLESS, NO_YEAR, parts[0])
    valid = ~np.isnat(days := _days(parts))
    with_year = valid & (own != YEARLESS)
    if (valid & ~with_year).any():
        parts[0, valid] = _years(parts[:, valid], with_year[valid])
        days[valid] = _days(parts[:, valid], strict=False)
    days = np.repeat(days.astype("M8[us]"), np.diff(firsts, append=len(styles)))
    if (own == DATELESS).any():
        days = _with_dates(days, times, styles == DATELESS)
    values = days if len(days) == len(stamped) else np.full(len(stamped), NO_TIME)
    values[places] = np.add(days, times.view("m8[us]"), out=days)
    doubt = doubt and (int(np.flatnonzero(stamped)[firsts[doubt[0]]]), doubt[1])
    return Times(values, bool(with_year.any()), bool(valid.any()), doubt)


def last_where(marked: Array) -> Array:
    """For each place, the last one up to it that is marked, or -1."""
    places = np.arange(len(marked), dtype=np.int32 if len(marked) < 1 << 31 else np.int64)
    places[~marked] = -1
    return np.maximum.accumulate(places, out=places)


def _full_years(years: Array) -> Array:
    return np.where(years > 99, years, years + np.where(years < 69, 2000, 1900))


def _days(parts: Array, *, strict: bool = True) -> Array:
    years, months, days = parts
    month = ((years - 1970) * 12 + months - 1).astype("M8[M]")
    found: Array = month.astype("M8[D]") + (days - 1)
    if strict:
        wrong = (years < 2) | (months < 1) | (months > 12) | (found.astype("M8[M]") != month)
        found[wrong] = NO_TIME
    return found


def _settle_orders(
    parts: Array, styles: Array, preferred: str | None
) -> tuple[int, dict[str, str]] | None:
    """Puts dates such as 01/02/24 in the order that most of them allow."""
    doubt = None
    for style in set(styles[styles >= OPEN_ORDER].tolist()):
        places = np.flatnonzero(styles == style)
        written, readings = parts[[1, 2, 0]][:, places], {}
        for order in ORDERS[style - OPEN_ORDER]:
            readings[order] = written[[order.index(part) for part in "ymd"]]
            readings[order][0] = _full_years(readings[order][0])
        days = {order: _days(reading) for order, reading in readings.items()}
        wrong = {order: np.isnat(own).sum() for order, own in days.items()}
        fitting = [order for order in days if wrong[order] == min(wrong.values())]
        fitting = [order for order in fitting if order == preferred] or fitting
        parts[:, places], styles[places] = readings[fitting[0]], DATED
        numbers = np.stack([days[order].view(np.int64) for order in fitting])
        for place in np.flatnonzero((numbers != numbers[0]).any(0))[:1].tolist():
            doubt = int(places[place]), {order: str(days[order][place]) for order in fitting}
    return doubt


def _years(parts: Array, with_year: Array) -> Array:
    """A step back by over half a year is New Year; so is one from January to December."""
    years, months, days = parts
    steps = np.diff(months, prepend=months[0])
    laps = np.cumsum((steps < -6).astype(np.int64) - (steps > 9))
    if with_year.any():
        known = np.maximum(last_where(with_year), with_year.argmax())
        return np.asarray(years[known] + laps - laps[known])
    return np.asarray(NO_YEAR + laps - laps[((months == 2) & (days == 29)).argmax()])


def _with_dates(days: Array, times: Array, dateless: Array) -> Array:
    """A step back by over half a day is midnight."""
    laps = np.cumsum(np.diff(times % DAY, prepend=0) < -DAY // 2)
    dated = ~np.isnat(days)
    known = np.maximum(last_where(dated), dated.argmax())
    start = days + (times - times % DAY).view("m8[us]")
    start = start[known] if dated.any() else np.datetime64(f"{NO_YEAR}-01-01", "us")
    return np.where(dateless, start + np.asarray(laps - laps[known], "m8[D]"), days)
