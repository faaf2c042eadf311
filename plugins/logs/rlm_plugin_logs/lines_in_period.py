"""The lines of the events that lie in a range of time."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

import numpy as np

from rlm_core import (
    Corpus,
    Hits,
    InputError,
    TimeOptions,
    in_utc,
    in_years,
    line_ends,
    logs_in,
    on_one_clock,
    require_certain,
)

_DAY, _BATCH = 86_400 * 10**6, 1 << 16


def lines_in(  # noqa: PLR0913
    corpus: Corpus,
    options: TimeOptions,
    start: datetime | None,
    end: datetime | None,
    dated: bool,
    is_utc: bool,
) -> Iterator[Hits]:
    """The last four are a `TimeRange`."""
    logs = logs_in(corpus, options)
    require_certain(logs, dates=dated)
    if not (logs := [log for log in logs if log.timed.any()]):
        raise InputError(
            "No timestamps were found in this text, so it cannot be filtered by time. If it has "
            "them in an unusual format, use the regex filter."
        )
    if dated and (dateless := next((log for log in logs if not log.has_date), None)):
        raise InputError(
            f"{dateless.source} has times of day but no dates. Give a range such as "
            "10:00..11:30, or leave the file out with `glob`."
        )
    logs = in_years(logs, asked=(start, end) if dated else (None, None))
    logs = in_utc(logs) if is_utc else on_one_clock(logs)
    for _, group in groupby(logs, lambda log: log.document.entry.start):
        own = [(log, log.timed & _inside(log.times, start, end, dated)) for log in group]
        rows = np.concatenate([log.rows[inside] for log, inside in own])
        stops = np.concatenate([log.stops[inside] for log, inside in own])
        if len(rows):
            ends = line_ends(own[0][0].document.whole)
            opened, closed = (np.bincount(each, minlength=len(ends) + 1) for each in (rows, stops))
            offsets: Any = ends[np.cumsum(opened - closed)[:-1] > 0] - 1
            yield from (Hits(offsets[at : at + _BATCH]) for at in range(0, len(offsets), _BATCH))


def _inside(times: Any, start: datetime | None, end: datetime | None, dated: bool) -> Any:
    low, high = np.array([start or datetime.min, end or datetime.max], "M8[us]").view(np.int64)
    times = times.view(np.int64)
    # Without a date, a range may run over midnight.
    return (
        (low <= times) & (times <= high) if dated else (times - low) % _DAY <= (high - low) % _DAY
    )
