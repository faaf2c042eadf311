"""Finding rises: stretches in which some errors or warnings are much more frequent than elsewhere."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .digest_types import ERROR, RARE, WARNING
from .event_stream import NEAR, EventStream, Numbers, Reals, split_by

_MOST_LOGS, _MOST_KINDS, _EDGES, _FEWEST = 50, 40, 48, 5
# A log-likelihood ratio that steady errors hardly ever reach by chance.
_EVIDENCE, _LEAST_GROWTH = 16, 3
# More traffic explains more errors. But a flood that comes with nearly all of them is their own.
_MOST_TRAFFIC = 20
# With this many bursts, a kind of error comes in bursts by habit. Only a far greater one is a rise.
_HABIT, _BEYOND_HABIT, _LARGEST_CLUMP = 6, 4, 8
# An event belongs to a rise if a usual one would be so near to it only once in so many times.
_CHANCE = 1000
# A log of at least so many events has crashed if it stops within so many of a rare error.
_ESTABLISHED, _LAST_WORDS = 100, 3


class Rise(NamedTuple):
    """The places of some events in their stream, where `expected` would have been usual."""

    evidence: float
    events: Numbers
    expected: float


class _Series(NamedTuple):
    """`clocks` has two rows: the seconds, and the ordinary events, that came before each event.

    `size` is the number of events before any stretch was taken out.
    """

    events: Numbers
    clocks: Reals
    totals: Reals
    size: int

    def share(self, first: Numbers, last: Numbers) -> Reals:
        """How much of the log lies between some events: by time or by traffic, whichever is more."""
        time, traffic = (
            (clock[last] - clock[first] + 1) / (total + 1)
            for clock, total in zip(self.clocks, self.totals, strict=True)
        )
        nearly_all = (last - first + 1) * 10 >= self.size * 9
        traffic = np.where(nearly_all, np.minimum(traffic, time * _MOST_TRAFFIC), traffic)
        return np.asarray(
            np.clip(np.maximum(time, traffic * (self.totals[1] > 0)), 1e-12, 1 - 1e-12)
        )

    def evidence(self, first: Numbers, last: Numbers) -> Reals:
        """The log-likelihood ratio for a higher rate from each `first` to its `last`."""
        size, inside, share = len(self.events), last - first + 1, self.share(first, last)
        outside = size - inside
        ratio = inside * np.log(inside / (size * share))
        ratio += outside * np.log(np.maximum(outside, 1) / (size * (1 - share)))
        grew = inside * (1 - share) >= _LEAST_GROWTH * outside * share
        return np.where(grew, ratio, 0)

    def without(self, first: int, last: int) -> "_Series":
        """The series as if a stretch had not happened."""
        length = self.clocks[:, last] - self.clocks[:, first]
        clocks = np.hstack([self.clocks[:, :first], self.clocks[:, last + 1 :] - length[:, None]])
        return _Series(
            np.delete(self.events, slice(first, last + 1)), clocks, self.totals - length, self.size
        )


def find_rises(stream: EventStream) -> Iterator[Rise]:
    """In each log, the rises of each frequent kind, and then of the remaining kinds together."""
    bad = stream.level >= WARNING
    elapsed = stream.elapsed if stream.form or bad.all() else _guessed_time(stream.kind, bad)
    for events in _largest(np.flatnonzero(bad), stream.log, _MOST_LOGS):
        own = stream.log == stream.log[events[0]]
        ordinary = np.flatnonzero(own & ~bad)
        if len(ordinary) * 10 < len(events):  # A log of errors is empty while all is well.
            own, ordinary = np.ones_like(own), np.flatnonzero(~bad)
        start, end = elapsed[own.argmax()], elapsed[-1 - own[::-1].argmax()]
        clocks = np.array([elapsed[events] - start, np.searchsorted(ordinary, events)])
        totals, left = np.array([end - start, len(ordinary)]), np.ones(len(events), np.bool_)
        for kind in _largest(np.arange(len(events)), stream.kind[events], _MOST_KINDS):
            for rise in _rises_of(_Series(events[kind], clocks[:, kind], totals, len(kind))):
                left[kind] = False
                yield rise
        for level in (ERROR, WARNING):
            rest = left & (stream.level[events] == level)
            yield from _rises_of(_Series(events[rest], clocks[:, rest], totals, rest.sum()))


def _guessed_time(kinds: Numbers, bad: NDArray[np.bool_]) -> Reals:
    """For a log without times. Each ordinary kind has an equal say, so a flood of one is brief."""
    steps = ~bad / np.bincount(kinds)[kinds]
    return np.asarray(steps.cumsum() * len(kinds) / steps.sum())


def find_crashes(stream: EventStream) -> Iterator[Rise]:
    """An error of a rare kind after which its log ends, or pauses as it never does otherwise."""
    counts = np.bincount(stream.kind)
    for own in (own for own in stream.logs if len(own) >= _ESTABLISHED):
        gaps = np.diff(stream.at[own])
        longest = int(gaps.argmax())
        paused = longest >= _ESTABLISHED and np.count_nonzero(gaps * 4 > gaps[longest]) == 1
        for last in (longest, len(own) - 1) if paused else (len(own) - 1,):
            events = own[last + 1 - _LAST_WORDS : last + 1]
            events = events[(stream.level[events] == ERROR) & (counts[stream.kind[events]] <= RARE)]
            if len(events):
                yield Rise(_EVIDENCE, events, 0)


def _largest(places: Numbers, keys: Numbers, most: int) -> list[Numbers]:
    groups = (group for group in split_by(places, keys[places]) if len(group) >= _FEWEST)
    return sorted(groups, key=len, reverse=True)[:most]


def _rises_of(series: _Series) -> list[Rise]:
    """The clearest stretch; then the clearest in what is left, and so on."""
    found, clump = list[Rise](), 1.0
    while len(series.events) >= _FEWEST and len(found) < _HABIT:
        first, last = _clearest(series)
        ends = np.array(first), np.array(last)
        evidence, share = float(series.evidence(*ends)), float(series.share(*ends))
        if evidence < _EVIDENCE / 2:
            break
        first, last = _with_stragglers(series, first, last)
        outside = len(series.events) - (last - first + 1)
        events, inside = series.events[first : last + 1], series.clocks[0, first : last + 1]
        series = series.without(first, last)
        clump = clump if found else _clump(series.clocks[0], series.totals[0])
        clump = max(clump, _clump(inside, np.ptp(inside)) if np.ptp(inside) > 6 * NEAR else 1)
        found.append(Rise(evidence / clump, events, outside * share / (1 - share)))
    least = found[-1].evidence * _BEYOND_HABIT if len(found) == _HABIT else 0
    return [
        rise
        for rise in found
        if rise.evidence >= max(least, _EVIDENCE) and len(rise.events) >= _FEWEST
    ]


def _with_stragglers(series: _Series, first: int, last: int) -> tuple[int, int]:
    """The stretch with the events beside it that are far nearer to it than chance would put them."""
    seconds, outside = series.clocks[0], len(series.events) - (last - first + 1)
    usual = (series.totals[0] - seconds[last] + seconds[first]) / max(outside, 1)
    breaks = np.flatnonzero(np.diff(seconds) >= min(usual / _CHANCE, NEAR))
    before, after = breaks[breaks < first], breaks[breaks >= last]
    return int(before.max(initial=-1)) + 1, int(after.min(initial=len(seconds) - 1))


def _clump(times: Reals, length: float) -> float:
    """How many events usually come at once, as retries do. They are one piece of evidence."""
    clumps = 1 + int(np.count_nonzero(np.diff(times) * len(times) * 20 > length))
    return min(len(times) / clumps, _LARGEST_CLUMP) if clumps > 1 else 1


def _clearest(series: _Series) -> tuple[int, int]:
    """Try each pair of a few ends, the densest spot's among them. Then move each end by itself."""
    size, seconds = len(series.events), series.clocks[0]
    densest = (seconds[_FEWEST - 1 :] - seconds[: size - _FEWEST + 1]).argmin()
    evenly = np.linspace(0, size - 1, _EDGES).astype(np.int64)
    ends = np.unique(np.append(evenly, [densest, densest + _FEWEST - 1]))
    firsts, lasts = (ends[side] for side in np.triu_indices(len(ends), 1))
    best = (evidence := series.evidence(firsts, lasts)).argmax()
    first, last = int(firsts[best]), int(lasts[best])
    for _ in range(2 if evidence[best] >= _EVIDENCE / 4 else 0):
        first = int(series.evidence(np.arange(last + 1), np.array(last)).argmax())
        last = first + int(series.evidence(np.array(first), np.arange(first, size)).argmax())
    return first, last
