"""Comparing a log with a baseline: what is new, gone, more or less frequent, or has another value."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rlm_core import Corpus

from .clocks import streams_of
from .digest_types import RARE, Comparison, Difference
from .event_stream import EventStream, Numbers
from .line_values import Key, change_of, fields_of, sample
from .suspects import BURST, OF_A_BURST
from .templates import Log, find_templates, read_logs

# A frequency must differ by this factor, and with this log-likelihood ratio.
_FACTOR, _EVIDENCE, _SAMPLE, _MOST_SAMPLED = 3, 7, 20, 500
# A list of up to this many differences is never folded.
_SHORT = 15


class _Side:
    """One of the two logs: the count of each template's events, and some of those events."""

    def __init__(self, corpus: Corpus, logs: Sequence[Log], numbers: Numbers) -> None:
        streams, _ = streams_of(corpus, logs, numbers)
        self.counts, self.events = Counter[int](), dict[int, tuple[EventStream, Numbers]]()
        for stream in streams:
            for own in stream.kinds:
                self.counts[number := int(stream.kind[own[0]])] += len(own)
                self.events.setdefault(number, (stream, own))
        self.size = self.counts.total()
        longest = max(streams, key=lambda stream: len(stream.at), default=None)
        self.period = longest.period(0, -1) if longest else []
        self.seconds = float(np.ptp(longest.at)) if longest and longest.form else 0

    def first(self, number: int) -> tuple[int, float]:
        """The offset and the time of a template's first event."""
        stream, own = self.events[number]
        return stream.offset(own[0]), stream.at[own[0]]

    def constants(self, number: int) -> dict[Key, str]:
        """The values that a template's lines share. In a few lines, only NAME=VALUE counts."""
        stream, own = self.events[number]
        lines = [stream.message(event) for event in sample(own, _SAMPLE)]
        shared = set.intersection(*(set(fields_of(line).items()) for line in lines))
        return {k: v for k, v in sorted(shared) if len(own) > RARE or f"{k[0]}={v}" in lines[0]}


def compare(corpus: Corpus, baseline: Corpus) -> Comparison:
    """The differences: errors and warnings first, then the clearest."""
    texts = [(text, read_logs(text)) for text in (corpus, baseline)]
    templates, numbers = find_templates(*texts)
    new, old = (_Side(*text, own) for text, own in zip(texts, numbers, strict=True))
    found = []
    for number, template in enumerate(templates):
        counts, detail = (new.counts[number], old.counts[number]), ""
        if not any(counts):
            continue
        weight = _evidence(*counts, new.size / old.size) if new.size and old.size else sum(counts)
        if not all(counts):
            change = "new" if counts[0] else "gone"
        elif not (change := _shift(counts, new, old)) and number < _MOST_SAMPLED:
            detail, weight = _changed(new.constants(number), old.constants(number)), 2 * _EVIDENCE
            change = "value" if detail else ""
        if change:
            offset, time = (old if change == "gone" else new).first(number)
            order = -template.level * (change in ("new", "more")), -weight, offset
            found.append((order, time, Difference(change, *counts, template.level, offset, detail)))
    found.sort()
    differences = _folded([row for *_, row in found], [time for _, time, _ in found])
    return Comparison(differences, new.period, old.period)


def _folded(rows: list[Difference], times: Sequence[float]) -> list[Difference]:
    """A start or a stop brings dozens of kinds of line at once. The first few say what it was."""
    for change in ("new", "gone") if len(rows) > _SHORT else ():
        once = [
            n
            for n, row in enumerate(rows)
            if row.change == change and not row.level and row.events + row.baseline == 1
        ]
        apart = np.flatnonzero(np.abs(np.diff([times[n] for n in once])) > BURST) + 1
        for burst in (part.tolist() for part in np.split(np.array(once), apart)):
            if len(later := burst[OF_A_BURST:]) > 1:
                last = burst[OF_A_BURST - 1]
                rows[last] = rows[last]._replace(followers=len(later))
                for n in later:
                    rows[n] = rows[n]._replace(folded=True)
    return rows


def _shift(counts: tuple[int, int], new: _Side, old: _Side) -> str:
    """A kind must differ both against the other events and in itself, by the second or in all.

    Otherwise a longer log would have more of everything, and a flood of one kind less of the others.
    """
    pace = new.seconds / old.seconds if new.seconds and old.seconds else 1
    others = new.size - counts[0], old.size - counts[1]
    scales = (pace, others[0] / others[1]) if all(others) else (pace,)
    factors = [counts[0] / counts[1] / scale for scale in scales]
    if min(_evidence(*counts, scale) for scale in scales) < _EVIDENCE:
        return ""
    return "more" if min(factors) >= _FACTOR else "less" if max(factors) <= 1 / _FACTOR else ""


def _evidence(count: int, baseline: int, scale: float) -> float:
    """The log-likelihood ratio against `count` being `scale` times `baseline` but for chance."""
    expected = (count + baseline) / (1 + scale)
    pairs = (count, expected * scale), (baseline, expected)
    return sum(seen * math.log(seen / usual) for seen, usual in pairs if seen)


def _changed(new: dict[Key, str], old: dict[Key, str]) -> str:
    keys = [key for key in new if old.get(key, new[key]) != new[key]]
    return "; ".join(change_of(key, old[key], new[key]) for key in keys)
