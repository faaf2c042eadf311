"""The time filter."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from rlm_core import Corpus, DateOrder, Hits, InputError, TimeField, TimeOptions, Year, Zone

_BOUND = (
    r"(?:(?P<date>\d{4}[-/]\d\d[-/]\d\d)(?:[T ]+|$))?"
    r"(?:(?P<clock>\d\d?:\d\d(?P<seconds>:\d\d(?:[.,](?P<fraction>\d{1,6})\d*)?)?)"
    r" ?(?P<zone>Z|UTC|[+-]\d\d:?\d\d)?)?"
)
_HELP = (
    "Write a range such as '2024-03-01 10:00..2024-03-01 11:30', '2024-03-01..', '..2024-03-01' "
    "or '10:00..11:30', with the year first."
)
_TICK, _DAY = timedelta(microseconds=1), timedelta(days=1)
_ANY_DAY = "2000-01-01"


class _Bound(NamedTuple):
    """The first and last instant of the day, minute or second that one end of a range names."""

    first: datetime
    last: datetime
    dated: bool


class TimeRange(NamedTuple):
    """Both ends are included, and None is open. One that is not `dated` recurs every day."""

    start: datetime | None
    end: datetime | None
    dated: bool
    in_utc: bool


def time(  # noqa: PLR0913
    corpus: Corpus,
    query: str,
    /,
    *,
    zone: Zone = None,
    time_field: TimeField = None,
    date_order: DateOrder = None,
    year: Year = None,
) -> Iterator[Hits]:
    """Match log events in a time range, such as 2024-03-01 10:00..11:30 or 10:00..11:30.

    It matches every line of each event in the range, and the log need not be sorted. An event is a
    line with a timestamp and the lines below it that have none. It reads ISO 8601 and its
    relatives, months by name, syslog's and glog's dates without a year, numeric dates, Unix time
    from 2001 to 2033, TAI64N and a time of day alone. A record's time is in its field `time`,
    `timestamp`, `ts` or `date`, or else in its only field that holds times.
    """
    wanted, options = _parse_range(query), TimeOptions(zone, time_field, date_order, year)
    from .lines_in_period import lines_in  # noqa: PLC0415

    return lines_in(corpus, options, *wanted)


def _parse_range(query: str) -> TimeRange:
    ends = [end.strip() for end in query.split("..")]
    if len(ends) > 2 or not any(ends):
        raise InputError(f"{query!r} is not a time range. {_HELP}")
    # An end without a zone takes the other's, and the end takes the start's date.
    found = (re.fullmatch(_BOUND, end) for end in ends)
    zone = next((each["zone"] for each in found if each and each["zone"]), "")
    start = _parse_bound(ends[0], None, zone) if ends[0] else None
    day = ends[0][:10] if start and start.dated else None
    end = _parse_bound(ends[-1], day, zone) if ends[-1] else None
    if start and end and start.dated != end.dated:
        raise InputError(f"The end of {query!r} has a date, so its start needs one. {_HELP}")
    if start and end and start.dated and end.last < start.first:
        raise InputError(f"{query!r} ends before it starts. Put the earlier time first.")
    dated = any(bound.dated for bound in (start, end) if bound)
    if not dated:  # An open end is midnight, in the range's zone.
        start = start or _parse_bound("0:00", None, zone)
        end = end or _parse_bound("23:59", None, zone)
    return TimeRange(start.first if start else None, end.last if end else None, dated, bool(zone))


def _parse_bound(text: str, day: str | None, zone: str) -> _Bound:
    if not (match := re.fullmatch(_BOUND, text)):
        raise InputError(f"{text!r} is not a date or a time of day. {_HELP}")
    day, clock = match["date"] or day, re.sub(r"^\d:", r"0\g<0>", match["clock"] or "00:00")
    size = timedelta(seconds=1 if match["seconds"] else 60) if match["clock"] else _DAY
    size /= 10 ** len(match["fraction"] or "")
    try:
        date = (day or _ANY_DAY).replace("/", "-")
        zone = (match["zone"] or zone).replace("UTC", "Z")
        first = datetime.fromisoformat(f"{date}T{clock}{zone}")
        first = first.astimezone(UTC).replace(tzinfo=None) if first.tzinfo else first
        return _Bound(first, first + (size - _TICK), day is not None)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{text!r} is not a valid date or time: {error}. {_HELP}") from None
