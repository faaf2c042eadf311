"""Comparing a log with a baseline: what is new, gone, more or less frequent, or has another value."""

import math
from collections import Counter
from collections.abc import Sequence

from rlm_core import Corpus

from .clocks import streams_of
from .digest_types import RARE, Difference
from .event_stream import EventStream, Numbers
from .line_values import fields_of, sample
from .templates import Log, find_templates, read_logs

# A frequency must differ by this factor, and with this log-likelihood ratio.
_FACTOR, _EVIDENCE, _SAMPLE, _MOST_SAMPLED = 3, 7, 20, 500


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
        self.seconds = max((float(s.at[-1] - s.at[0]) for s in streams if s.form), default=0)

    def offset(self, number: int) -> int:
        stream, own = self.events[number]
        return stream.offset(own[0])

    def constants(self, number: int) -> dict[tuple[str, int], str]:
        """The values that a template's lines share. In a few lines, only NAME=VALUE counts."""
        stream, own = self.events[number]
        lines = [stream.message(event) for event in sample(own, _SAMPLE)]
        shared = set.intersection(*(set(fields_of(line).items()) for line in lines))
        return {k: v for k, v in sorted(shared) if len(own) > RARE or f"{k[0]}={v}" in lines[0]}


def compare(corpus: Corpus, baseline: Corpus) -> list[Difference]:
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
            offset = (old if change == "gone" else new).offset(number)
            order = -template.level * (change in ("new", "more")), -weight, offset
            found.append((order, Difference(change, *counts, template.level, offset, detail)))
    return [difference for _, difference in sorted(found)]


def _shift(counts: tuple[int, int], new: _Side, old: _Side) -> str:
    """A kind must differ both as a share of the events and in itself, by the second or in all.

    Otherwise a longer log would have more of everything, and a flood of one kind less of the others.
    """
    scales = new.size / old.size, new.seconds / old.seconds if new.seconds and old.seconds else 1
    factors = [counts[0] / counts[1] / scale for scale in scales]
    if min(_evidence(*counts, scale) for scale in scales) < _EVIDENCE:
        return ""
    if factors[1] >= _FACTOR and factors[0] > 1:
        return "more"
    return "less" if factors[1] <= 1 / _FACTOR and factors[0] < 1 else ""


def _evidence(count: int, baseline: int, scale: float) -> float:
    """The log-likelihood ratio against `count` being `scale` times `baseline` but for chance."""
    expected = (count + baseline) / (1 + scale)
    pairs = (count, expected * scale), (baseline, expected)
    return sum(seen * math.log(seen / usual) for seen, usual in pairs if seen)


def _changed(new: dict[tuple[str, int], str], old: dict[tuple[str, int], str]) -> str:
    keys = [key for key in new if old.get(key, new[key]) != new[key]]
    return "; ".join(f"{key[0] or 'a value'} changed from {old[key]} to {new[key]}" for key in keys)
