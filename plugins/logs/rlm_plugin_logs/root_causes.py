"""Choosing the lines that may explain a rise in errors.

A line is suspect to the degree that its nearness is unlikely to be chance: `chance` is how many
lines of its kind one would expect between it and the rise. A kind's first line counts as unique.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rlm_core import time_span

from .digest_types import ERROR, RARE, Change, Template
from .error_spikes import Spike
from .line_times import LineTimes
from .log_sequence import LogSequence
from .severity import words_of

_FOR_THE_CLEAREST, _FOR_OTHERS, _FOR_AN_END = 25, 5, 2
# A shorter log is judged as if this long, so that a few hundred lines always count as near.
_SHORT = 10_000
_NEAR, _LIKELY, _TELLS_OF_CHANGE, _SHARES_A_WORD = 10, 0.05, 20, 5
# With more lines than this, a kind is routine even if it tells of a change.
_ROUTINE = 100
# A rise has ended if the log goes on for as long as this many of its errors took.
_MISSED = 10


class _Suspect(NamedTuple):
    chance: float
    template: int
    first: bool
    place: int | None  # In the rise's log; None for a template's first line, in another.


def changes_before(
    spikes: Sequence[Spike], templates: Sequence[Template], times: LineTimes
) -> list[Change]:
    """The most suspect lines before each rise, then before each one's end. No template is named twice."""
    if not spikes:
        return []
    changes: dict[int, Change] = {}
    routine = [t.lines > (_ROUTINE if t.change else RARE) for t in templates]
    rivals = sum(routine)
    words = [{w.lower() for w in words_of(t.text.encode()) if len(w) > 3} for t in templates]
    for incident, spike in enumerate(spikes):
        error = int(spike.log.read(spike.place, spike.place + 1)[0])
        telling = {w for w in words[error] if sum(w in own for own in words) <= 5}
        suspects = []
        nearby = _nearby(spike.log, spike.place, templates)
        for suspect in (*nearby, *_in_other_logs(spike, templates, times)):
            number = suspect.template
            weight = _TELLS_OF_CHANGE if templates[number].change else 1
            weight *= _SHARES_A_WORD if telling & words[number] else 1
            # Among many routine kinds, one is always near.
            tries = rivals if routine[number] and not suspect.first else 1
            near = suspect.chance * tries < _LIKELY * min(weight, 5)
            if near and number != error and number not in changes:
                suspects.append(suspect._replace(chance=suspect.chance / weight))
        suspects.sort(key=lambda suspect: suspect.chance)
        for _, number, first, place in suspects[: _FOR_OTHERS if incident else _FOR_THE_CLEAREST]:
            offset = templates[number].offset if place is None else spike.log.offset(place)
            changes.setdefault(number, Change(number, offset, incident, first))
    for incident, spike in enumerate(spikes):
        new = [s for s in _before_recovery(spike, templates) if s.template not in changes]
        for _, number, first, place in [s for s in new if not routine[s.template]][:_FOR_AN_END]:
            offset = spike.log.offset(place or 0)
            changes[number] = Change(number, offset, incident, first, at_end=True)
    return list(changes.values())


def _before_recovery(spike: Spike, templates: Sequence[Template]) -> list[_Suspect]:
    """The lines, other than errors, that came just before a rise ended, the most suspect first."""
    lines_after = spike.log.length - 1 - spike.last
    if lines_after * spike.errors < _MISSED * (spike.last + 1 - spike.place):
        return []
    return sorted(
        s._replace(chance=s.chance / (_TELLS_OF_CHANGE if templates[s.template].change else 1))
        for s in _nearby(spike.log, spike.last, templates)
        if (s.place or 0) > spike.place
        and s.chance < _LIKELY
        and templates[s.template].severity != ERROR
    )


def _nearby(log: LogSequence, end: int, templates: Sequence[Template]) -> Iterator[_Suspect]:
    """For each template, its first line or its last before `end`, whichever is more suspect."""
    counts, firsts, lasts = log.count_templates(0, end, len(templates))
    for number in np.flatnonzero(counts).tolist():
        first, last, lines = int(firsts[number]), int(lasts[number]), templates[number].lines
        suspect = _Suspect(lines * (end - last + _NEAR) / log.length, number, first == last, last)
        # Every routine line is new once, near the start. That is no news.
        if lines <= RARE or first * lines > 8 * log.length:
            chance = (end - first + _NEAR) / max(log.length, _SHORT)
            suspect = min(suspect, _Suspect(chance, number, True, first))
        yield suspect


def _in_other_logs(
    spike: Spike, templates: Sequence[Template], times: LineTimes
) -> Iterator[_Suspect]:
    """Templates that began in other documents shortly before the rise, going by their timestamps."""
    own = {part.document.entry.start for part in spike.log.parts}
    corpus, offset = times.corpus, spike.log.offset(spike.place)
    others = [
        n for n, t in enumerate(templates) if corpus.document_at(t.offset).entry.start not in own
    ]
    span = time_span(corpus.document_at(offset)) if others else None
    if not span or span[0] == span[1] or not (rose := times.at(offset)):
        return
    for number in others:
        if (began := times.at(templates[number].offset)) and min(span) < began.time <= rose.time:
            share = (rose.time - began.time) / abs(span[1] - span[0]) + _NEAR / spike.log.length
            yield _Suspect(share, number, True, None)
