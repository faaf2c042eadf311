"""Making the times of several logs comparable. Each function stops where that would take a guess."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

import numpy as np

from ...errors import InputError, listed
from ...text.globs import glob_matcher
from ..formats.byte_words import Array
from ..formats.table_options import current_reading
from .model import Events
from .options import zone_named
from .stamps import MINUTE, NO_ZONE

NEAR = np.timedelta64(92, "D")
"""A log without years is taken to belong with a time that is at most this far from it."""
_NONE = np.timedelta64(0, "us")
_MOST_NAMED, _STEP = 3, 15 * MINUTE

Period = tuple[np.datetime64, np.datetime64]


def note(sentence: str) -> None:
    """Have the reply say how times were read."""
    current_reading().time_notes[sentence] = None


def named(logs: Iterable[Events]) -> str:
    """The first few sources, for a message."""
    return listed(dict.fromkeys(log.source for log in logs), _MOST_NAMED)


def require_certain(logs: Sequence[Events], *, dates: bool = True) -> None:
    """Raise if a log's times rest on a guess, or only its `dates` if they matter. Notes the fields."""
    timed = [log for log in logs if log.timed.any()]
    fields = dict.fromkeys(log.time_field for log in timed)
    wanted = next(filter(None, (log.options.time_field for log in logs)), "")
    if wanted and wanted.lower() not in (part for f in fields for part in f.lower().split(" and ")):
        found = f" Times were found in: {', '.join(filter(None, fields))}." if any(fields) else ""
        raise InputError(f"No record has a time in the field '{wanted}'.{found}")
    for log in logs:
        if log.doubt and (dates or "date_order" not in log.doubt):
            raise InputError(log.doubt)
    for field in fields:
        own = f" in {named(log for log in timed if log.time_field == field)}" * (len(fields) > 1)
        note(
            f"Times{own} are from " + (f"the field {field}." if field else "each line's timestamp.")
        )


def period_of(logs: Iterable[Events]) -> Period | None:
    """The earliest and the latest time of some logs."""
    periods = list(filter(None, (log.period() for log in logs)))
    return (min(p[0] for p in periods), max(p[1] for p in periods)) if periods else None


def year_of(time: np.datetime64) -> int:
    """The year of a time."""
    return int(time.astype("M8[Y]").astype(np.int64)) + 1970


def years_later(times: Array, years: int) -> Array:
    """The same days and times in another year."""
    months = times.astype("M8[M]")
    return np.asarray((months + 12 * years).astype("M8[us]") + (times - months))


def _gaps(period: Period, other: Period) -> dict[int, np.timedelta64]:
    """How far a period is from another once some years are added to it, the least first."""
    gaps = {}
    for year in range(year_of(other[0]) - 1, year_of(other[1]) + 2):
        first, last = years_later(np.array(period), shift := year - year_of(period[0]))
        gaps[shift] = max(first - other[1], other[0] - last, _NONE)
    return dict(sorted(gaps.items(), key=lambda gap: gap[1]))


def _shift_beside(period: Period, other: Period | None) -> int | None:
    """The years to add to a period that belongs with another, if just one number will do."""
    near = [shift for shift, gap in _gaps(period, other).items() if gap <= NEAR] if other else []
    return near[0] if len(near) == 1 else None


def _shift_into(period: Period, start: datetime | None, end: datetime | None) -> int | None:
    """The years to add to a period of which a range is asked, unless that leaves a choice."""
    first, last = np.array([start or end, end or start], "M8[us]")
    (shift, gap), (_, next_gap), *_ = (gaps := _gaps(period, (first, last))).items()
    years = range(year_of(period[0]), year_of(period[1]) + 1)
    if start and end:
        moved = {shift: years_later(np.array(period), shift) for shift in gaps}
        whole = (shift for shift, (low, high) in moved.items() if first <= low and high <= last)
        return shift if next_gap > _NONE else next(whole, None)
    is_clear = year_of(first) - shift in years and (len(years) == 1 or gap <= NEAR)
    return shift if is_clear and next_gap > _NONE else None


def missing_year(logs: Iterable[Events]) -> InputError:
    """The error for logs whose year matters and is not known."""
    return InputError(
        f"The times in {named(logs)} have no year, and nothing else settles it. Set the option year "
        "to the one in which they begin."
    )


def in_years(
    logs: Sequence[Events],
    *,
    beside_others: bool = True,
    asked: tuple[datetime | None, datetime | None] | None = None,
) -> list[Events]:
    """The logs, with a year for those that state none: the option's, or else that of the others.

    If no other has one, it is that of the range that is `asked` for. If no log has a year and no date is
    asked for, they stay without one, but in order with each other.
    """
    periods = {
        log: own for log in logs if log.has_date and not log.has_year and (own := log.period())
    }
    if not periods:
        return list(logs)
    first = next(iter(periods.values()))
    shifts = {log: next(iter(_gaps(period, first))) for log, period in periods.items()}
    ends = np.array([years_later(np.array(periods[log]), shifts[log]) for log in periods])
    period = ends.min(), ends.max()
    others = period_of(log for log in logs if log.has_year and beside_others)
    year = next(iter(periods)).options.year
    shift = year - year_of(period[0]) if year else _shift_beside(period, others)
    if shift is None and not others and asked and any(asked):
        shift = _shift_into(period, *asked)
    if shift is None and (any(asked) if asked else others):
        raise missing_year(periods)
    if shift is not None:
        year = year_of(period[0]) + shift
        note(f"The times in {named(periods)} have no year, and are taken to begin in {year}.")
    times = {log: years_later(log.times, own + (shift or 0)) for log, own in shifts.items()}
    dated = {log: replace(log, times=times[log], has_year=shift is not None) for log in periods}
    return [dated.get(log, log) for log in logs]


def on_one_clock(logs: Sequence[Events], *, ordered: bool = False) -> list[Events]:
    """The logs with the clock that their lines show, or with that of the option `zone`.

    Where logs state different zones, that option is needed. If they only have to be `ordered`, UTC
    serves instead; but then a log without a zone needs the option, if another states one.
    """
    zones = next(filter(None, (log.options.zones for log in logs)), None)
    stated = {log: _stated(log) for log in logs}
    known = {offset for own in stated.values() for offset in own} - {NO_ZONE}
    if zones:
        name = next(iter(zones.values()))
        shown = [_shown_in(log, zone_named(name)) for log in in_utc(logs)]
        note(f"All times are on the clock of {name}.")
        return shown
    if ordered and known:
        common = zone_named(_spelled(min(known)) if len(known) == 1 else "UTC")
        return [_shown_in(log, common) for log in in_utc(logs)]
    # A log may change its offset for summer time; then its older files have only one of the two.
    zoned = [own for own in stated.values() if known.intersection(own)]
    is_one_zone = any(known <= set(own) for own in zoned) and max(known) - min(known) <= 60
    if zoned[1:] and not is_one_zone:
        examples = {
            _spelled(max(own)): log.source for log, own in stated.items() if known & set(own)
        }
        found = listed((f"{zone} in {source}" for zone, source in examples.items()), 4)
        raise InputError(
            f"The logs are in different time zones: {found}. Set the option zone to the one whose "
            "clock you mean, such as UTC."
        )
    bare = any(NO_ZONE in own for own in stated.values())
    zone = " or ".join([*map(_spelled, sorted(known)), *["no stated zone"] * bare])
    if zone:
        note(f"Times are on the clock that the lines show, with {zone}.")
    return list(logs)


def in_utc(logs: Sequence[Events]) -> list[Events]:
    """The logs with their times in UTC. Those that state no zone need the option `zone`."""
    bare = {log: _zone_for(log) for log in logs if NO_ZONE in _stated(log)}
    if unknown := [log for log, zone in bare.items() if not zone]:
        others = {offset: log for log in logs for offset in _stated(log) if offset != NO_ZONE}
        hint = ", such as +01:00 or Europe/Paris."
        for offset, log in list(others.items())[:1]:
            hint = f": {_spelled(offset)} if it is that of {log.source}."
        raise InputError(
            f"The times in {named(unknown)} state no zone, so they cannot be compared with times that "
            f"do. Set the option zone to theirs{hint}"
        )
    for zone in dict.fromkeys(bare.values()):
        note(
            f"Times in {named(g for g in bare if bare[g] == zone)} state no zone, and are taken as {zone}."
        )
    converted = []
    for log in logs:
        offsets = log.offsets
        if log in bare:
            own = _offsets(log, zone_named(bare[log]), local=True)
            offsets = np.where(offsets == NO_ZONE, own, offsets)
        times = log.times - offsets.astype("m8[m]")
        converted.append(replace(log, times=times, offsets=np.where(log.timed, 0, log.offsets)))
    return converted


def _stated(log: Events) -> list[int]:
    offsets = log.offsets[log.timed]
    return sorted({*offsets[:1].tolist(), *offsets[1:][offsets[1:] != offsets[:-1]].tolist()})


def _spelled(offset: int) -> str:
    return f"{'+-'[offset < 0]}{abs(offset) // 60:02}:{abs(offset) % 60:02}" if offset else "UTC"


def _zone_for(log: Events) -> str:
    zones = log.options.zones.items()
    return next(
        (zone for glob, zone in zones if glob == "**" or glob_matcher([glob])(log.source)), ""
    )


def _shown_in(log: Events, zone: tzinfo) -> Events:
    offsets = _offsets(log, zone, local=False)
    shown = np.where(log.timed, offsets, log.offsets)
    return replace(log, times=log.times + offsets.astype("m8[m]"), offsets=shown)


def _offsets(log: Events, zone: tzinfo, *, local: bool) -> Array:
    """A zone's offset at each time, which is `local` or in UTC. It is asked once a quarter of an hour."""
    if (fixed := zone.utcoffset(None)) is not None:
        return np.full(len(log), fixed.total_seconds() // 60, np.int16)
    if not log.has_year and log.timed.any():  # Summer time depends on it.
        raise missing_year([log])
    # The years 1 and 9999 stand for "never", and have no room for an offset.
    limits = np.array(["0002", "9998"], "M8[us]").view(np.int64)
    steps, places = np.unique(log.times.view(np.int64).clip(*limits) // _STEP, return_inverse=True)
    times = (steps * _STEP).astype("M8[us]").tolist()
    aware = (
        t.replace(tzinfo=zone) if local else t.replace(tzinfo=UTC).astimezone(zone) for t in times
    )
    return np.array([time.utcoffset().total_seconds() // 60 for time in aware], np.int16)[places]
