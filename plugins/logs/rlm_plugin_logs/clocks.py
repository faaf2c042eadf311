"""Deciding which logs can share a clock, and putting their events in one order."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rlm_core import (
    NO_ZONE,
    Corpus,
    Events,
    InputError,
    TableReading,
    in_years,
    listed,
    on_one_clock,
)

from .event_stream import EventStream, Numbers, Reals
from .rotation import log_name, oldest_first
from .templates import Log

# The part of an ISO time to show, by whether the logs state the year and the date.
_FORMS = {(True, True): slice(19), (False, True): slice(5, 19), (False, False): slice(11, 19)}


def streams_of(
    corpus: Corpus, logs: Sequence[Log], numbers: Numbers
) -> tuple[list[EventStream], str]:
    """One stream for each clock, and a note on what was assumed. Lines are the clock of last resort."""
    timed, untimed = [], defaultdict(list)
    for log in sorted(logs, key=lambda log: oldest_first(log.events.source)):
        if _has_clock(log.events):
            timed.append(log)
        else:
            untimed[log_name(log.events.source)].append(log)
    with TableReading().active():  # Its notes on times are for other replies.
        clocks, notes = _clocks(timed)
    streams = [_stream(corpus, own, numbers, _FORMS[_stated(own[0].events)]) for own in clocks]
    streams += [_stream(corpus, own, numbers, None) for own in untimed.values()]
    if doubtful := [log.events.source for log in logs if log.events.doubt]:
        notes.append(
            f"The times in {_named(doubtful)} can be read in several ways, so only the order of lines "
            "was used. The transform timeline has options that settle them."
        )
    return streams, " ".join(notes)


def _has_clock(events: Events) -> bool:
    """A few stray times, or one time on many lines, tell less than the order of the lines does."""
    times = events.times[events.timed].view(np.int64)
    frozen = len(times) > 100 and times.min() == times.max()
    return len(times) * 2 > len(events) and not frozen and not events.doubt


def _stated(events: Events) -> tuple[bool, bool]:
    return events.has_year and events.has_date, events.has_date


def _clocks(logs: list[Log]) -> tuple[list[list[Log]], list[str]]:
    """Groups of logs whose times can be compared."""
    events = [log.events for log in logs]
    try:
        events = in_years(events)
    except InputError:
        events = in_years(events, beside_others=False)
    with suppress(InputError):  # A timeline keeps the zone that it was made with.
        events = on_one_clock(events) if any(own.options.zone for own in events) else events
    zones = [{*own.offsets[own.timed][[0, -1]].tolist()} for own in events]
    known = set().union(*zones) - {NO_ZONE}
    bare = [own.source for own, zone in zip(events, zones, strict=True) if NO_ZONE in zone]
    notes, clocks = [], defaultdict(list)
    if len(known) > 1:
        notes.append("The logs state several zones, so their times are given in UTC.")
    if known and bare:
        treated = "kept apart from" if len(known) > 1 else "taken to be in that of"
        notes.append(
            f"The times in {_named(bare)} state no zone, and were {treated} the others. The transform "
            "timeline has an option for it."
        )
    for log, own, zone in zip(logs, events, zones, strict=True):
        in_utc = len(known) > 1 and NO_ZONE not in zone
        shifted = replace(own, times=own.instants) if in_utc else own
        clocks[_stated(own), in_utc].append(log._replace(events=shifted))
    if len({stated for stated, _ in clocks}) > 1:
        notes.append("Logs without a year or a date were kept apart from the others.")
    return list(clocks.values()), notes


def _named(sources: Sequence[str]) -> str:
    return listed((source.rpartition("/")[2][-60:] for source in sources), 1)


def _stream(
    corpus: Corpus, logs: Sequence[Log], numbers: Numbers, form: slice | None
) -> EventStream:
    names: dict[str, int] = {}
    owners = [names.setdefault(log_name(log.events.source), len(names)) for log in logs]
    parts = [(e.starts, e.ends, e.messages, numbers[lines], levels) for e, lines, levels in logs]
    columns = [np.concatenate(own) if own[1:] else own[0] for own in zip(*parts, strict=True)]
    columns.append(np.repeat(np.array(owners, np.int32), [len(log.lines) for log in logs]))
    if form is None:
        at = np.arange(len(columns[0]), dtype=np.float64)
    elif (np.diff(at := np.concatenate([_seconds(log.events) for log in logs])) < 0).any():
        order = at.argsort(kind="stable")
        at, columns = at[order], [column[order] for column in columns]
    starts, ends, messages, kinds, levels, owned = columns
    return EventStream(corpus, at, starts, ends, messages, kinds, levels, owned, form)


def _seconds(events: Events) -> Reals:
    """An event without a time has that of the next one, or else the last."""
    times, timed = events.times.view(np.int64) / 1e6, events.timed
    if timed.all():
        return times
    return np.asarray(times[timed][np.minimum(timed.cumsum() - timed, timed.sum() - 1)])
