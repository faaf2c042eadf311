"""The events of several logs on one clock, in the order in which they happened."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlm_core import Corpus, Span, without_colours

from .digest_types import Suspect

Numbers = NDArray[np.signedinteger[Any]]
Reals = NDArray[np.float64]

# Lines that are nearer to an incident than this many seconds are equally suspect.
NEAR = 10
_LINE, _EVENT, _ODD_GAPS = 600, 8000, 5
_UNITS = ((86400, "days"), (3600, "h"), (60, "min"))


class Sign(NamedTuple):
    """An event that stands out. The lower its `chance`, the less likely that is a coincidence."""

    chance: float
    event: int
    why: str


@dataclass(frozen=True)
class EventStream:
    """An event is a place in these arrays. `at` is in seconds, or in lines if there is no `form`.

    `form` is the part of an ISO time that the logs state. Rotated files share their number in `log`.
    """

    corpus: Corpus
    at: Reals
    starts: Numbers
    ends: Numbers
    messages: Numbers
    kind: Numbers
    level: Numbers
    log: Numbers
    form: slice | None

    @cached_property
    def elapsed(self) -> Reals:
        """The time up to each event, without the few enormous gaps of a wrong clock or a long pause."""
        gaps = np.ediff1d(self.at, to_begin=0)
        longest = np.sort(gaps[gaps > 1])[-_ODD_GAPS:]
        usual = longest[0] if len(longest) == _ODD_GAPS else 1
        return np.minimum(gaps, 10 * usual, out=gaps).cumsum(out=gaps)

    @cached_property
    def kinds(self) -> list[Numbers]:
        """The events of each template."""
        return split_by(None, self.kind)

    @cached_property
    def logs(self) -> list[Numbers]:
        """The events of each log."""
        return split_by(None, self.log)

    @cached_property
    def kinds_in_logs(self) -> list[Numbers]:
        """The events of each template in each log."""
        if len(self.logs) == 1:
            return self.kinds
        return [part for own in self.kinds for part in split_by(own, self.log[own])]

    def offset(self, event: int) -> int:
        """Where an event starts."""
        return int(self.starts[event])

    def source(self, event: int) -> str:
        """The file that an event is in."""
        return self.corpus.line_at(self.offset(event)).document.source

    def text(self, event: int, skipped: int = 0) -> str:
        """The start of an event's first line, without colours and after some `skipped` bytes."""
        start = self.offset(event)
        line = without_colours(self.corpus.data[start : start + _LINE].partition(b"\n")[0])
        return line[skipped:].decode(errors="ignore")

    def message(self, event: int) -> str:
        """The same, without the time and the level that open it."""
        return self.text(event, self.messages[event])

    def whole_text(self, event: int) -> str:
        """An event with its stack trace, up to a bounded length."""
        head = Span(self.corpus, self.offset(event), int(self.ends[event])).head(_EVENT)
        return without_colours(bytes(head.view)).decode()

    def suspect(self, sign: Sign) -> Suspect:
        """A sign as a digest keeps it."""
        return Suspect(int(self.kind[sign.event]), self.offset(sign.event), sign.why)

    def day(self, event: int) -> int:
        """A number for the day of an event."""
        return int(self.at[event] // 86400) if self.form else 0

    def period(self, first: int, last: int) -> list[str]:
        """The times of two events, if they have any."""
        times = np.floor(self.at[[first, last]]).astype(np.int64).astype("datetime64[s]")
        return [str(time).replace("T", " ")[self.form] for time in times] if self.form else []

    def duration(self, length: float) -> str:
        """A difference between two of `at`, for people."""
        for size, unit in _UNITS if self.form else ():
            if length >= 2 * size:
                return f"{length / size:.0f} {unit}"
        if not self.form:
            return f"{length:,.0f} lines"
        return f"{length:.2g} s" if length < 10 else f"{length:,.0f} s"

    def before(self, event: int, later: int) -> str:
        """How long before another an event came."""
        return f"{self.duration(self.at[later] - self.at[event])} before"


def split_by(places: Numbers | None, keys: Numbers) -> list[Numbers]:
    """Some places, or all, in groups of one key, each in its old order. Keys are not negative."""
    if not len(keys):
        return []
    # With a small type, numpy sorts in linear time.
    keys = keys.astype(np.min_scalar_type(keys.max()))
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    cuts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return np.split(order if places is None else places[order], cuts)
