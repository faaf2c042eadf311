"""Joining the rises of all logs into incidents."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .digest_types import ERROR, WARNING, Incident, Symptom, Template
from .event_stream import EventStream, Numbers, split_by
from .line_values import constant_values
from .rises import Rise, find_crashes, find_rises
from .suspects import remedies, suspects_of

MOST_INCIDENTS, _MOST_SYMPTOMS = 8, 10
# Rises are one incident if they begin within so many seconds, or so many of their own gaps.
_TOGETHER, _GAPS = 30, 3
_MANY, _WEIGHT_OF_WARNINGS, _OPENING = 15, 0.3, 0.01


class _Outbreak(NamedTuple):
    weight: float
    stream: EventStream
    rises: list[Rise]


def find_incidents(streams: Sequence[EventStream], templates: Sequence[Template]) -> list[Incident]:
    """The clearest incidents, each with its suspects."""
    found = [outbreak for stream in streams for outbreak in _outbreaks(stream)]
    found.sort(key=lambda outbreak: outbreak.weight, reverse=True)
    return [_incident(stream, rises, templates) for _, stream, rises in found[:MOST_INCIDENTS]]


def _outbreaks(stream: EventStream) -> Iterator[_Outbreak]:
    def weight(rise: Rise) -> float:
        return rise.evidence * (1 if stream.level[rise.events[0]] == ERROR else _WEIGHT_OF_WARNINGS)

    groups: list[list[Rise]] = []
    for rise in sorted([*find_rises(stream), *find_crashes(stream)], key=weight, reverse=True):
        if group := next((g for g in groups if _together(stream, g[0], rise)), None):
            group.append(rise)
        else:
            groups.append([rise])
    for group in groups:
        # A program that starts up often complains, and nothing shows what was usual before.
        opening = stream.elapsed[group[0].events[0]] < _OPENING * stream.elapsed[-1]
        levels = np.concatenate([stream.level[rise.events] for rise in group])
        errors = np.count_nonzero(levels == ERROR)
        if errors >= _MANY if opening else errors or len(levels) >= _MANY:
            yield _Outbreak(sum(map(weight, group)) / (3 if opening else 1), stream, group)


def _together(stream: EventStream, *rises: Rise) -> bool:
    """Whether two rises begin at one moment, or cover much the same time."""
    starts, ends = stream.at[[[rise.events[side] for rise in rises] for side in (0, -1)]]
    gap = ((ends - starts) / [len(rise.events) for rise in rises]).max()
    overlap = ends.min() - starts.max()
    return bool(np.ptp(starts) <= _TOGETHER + _GAPS * gap or overlap * 2 >= (ends - starts).max())


def _incident(stream: EventStream, rises: list[Rise], templates: Sequence[Template]) -> Incident:
    clear = [rise for rise in rises if rise.evidence * 10 >= rises[0].evidence]
    # Where such errors are usual, the first of a rise may be one of the usual ones.
    sharp = [rise for rise in clear if not rise.expected] or clear[:1]
    onset = int(min(rise.events[0] for rise in (*sharp, rises[0])))
    events = np.concatenate([rise.events for rise in rises])
    events = np.union1d(events, _only_within(stream, onset, events.max()))
    kinds = sorted(
        split_by(events, stream.kind[events]), key=lambda own: (-stream.level[own[0]], -len(own))
    )
    first, last, levels = min(onset, int(events[0])), int(events[-1]), stream.level[events]
    return Incident(
        period=stream.period(first, last),
        errors=int((levels == ERROR).sum()),
        warnings=int((levels == WARNING).sum()),
        expected=round(sum(rise.expected for rise in rises)),
        logs=len(np.unique(stream.log[events])),
        kinds=len(kinds),
        symptoms=[_symptom(stream, own, templates) for own in kinds[:_MOST_SYMPTOMS]],
        suspects=suspects_of(stream, onset, kinds),
        remedies=remedies(stream, onset, events),
    )


def _only_within(stream: EventStream, first: int, last: int) -> Numbers:
    """The errors of kinds that occur only in a stretch. They may be too few to make a rise."""
    errors = np.flatnonzero(stream.level == ERROR)
    kinds = stream.kind[errors]
    return errors[~np.isin(kinds, kinds[(errors < first) | (errors > last)])]


def _symptom(stream: EventStream, events: Numbers, templates: Sequence[Template]) -> Symptom:
    number = int(stream.kind[events[0]])
    same = constant_values(stream, events, templates[number].text)
    # A stack trace names its exception in the last of its lines that is not indented.
    named = re.findall(r"\n([^\W\d].*)", stream.whole_text(events[0]))
    return Symptom(number, len(events), stream.offset(events[0]), named[-1] if named else "", same)
