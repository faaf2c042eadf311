"""Choosing the lines that may explain a rise in errors.

A line is suspect to the degree that its nearness is unlikely to be chance: `chance` is how many
lines of its kind one would expect between it and the rise. A kind's first line counts as unique.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlm_core import Document, time_span

from .clock import Clock
from .findings import ERROR, RARE, Change, Template
from .rises import Rise, Trail
from .tone import words_of

_FOR_THE_CLEAREST, _FOR_OTHERS, _FOR_AN_END = 25, 5, 2
# A shorter log is judged as if this long, so that a few hundred lines always count as near.
_SHORT = 10_000
_NEAR, _LIKELY, _TELLS_OF_CHANGE, _SHARES_A_WORD = 10, 0.05, 20, 5
# With more lines than this, a kind is routine even if it tells of a change.
_ROUTINE = 100
# A rise has ended if the log goes on for as long as this many of its errors took.
_MISSED = 10


@dataclass(frozen=True)
class Onset:
    """A rise in one log."""

    trail: Trail
    rise: Rise

    @cached_property
    def offset(self) -> int:
        """Where its first error starts."""
        return self.trail.offset(self.rise.place)

    @property
    def document(self) -> Document:
        """The file in which it begins."""
        return self.trail.line(self.rise.place)[0].document


class _Suspect(NamedTuple):
    chance: float
    template: int
    first: bool
    place: int | None  # In the rise's log; None for a template's first line, in another.


def changes_before(
    onsets: Sequence[Onset], templates: Sequence[Template], clock: Clock
) -> list[Change]:
    """The most suspect lines before each rise, then before each one's end. No template is named twice."""
    if not onsets:
        return []
    changes: dict[int, Change] = {}
    routine = [t.lines > (_ROUTINE if t.change else RARE) for t in templates]
    rivals = sum(routine)
    words = [{w.lower() for w in words_of(t.text.encode()) if len(w) > 3} for t in templates]
    for incident, onset in enumerate(onsets):
        error = int(onset.trail.read(onset.rise.place, onset.rise.place + 1)[0])
        telling = {w for w in words[error] if sum(w in own for own in words) <= 5}
        suspects = []
        nearby = _nearby(onset.trail, onset.rise.place, templates)
        for suspect in (*nearby, *_elsewhere(onset, templates, clock)):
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
            offset = templates[number].offset if place is None else onset.trail.offset(place)
            changes.setdefault(number, Change(number, offset, incident, first))
    for incident, onset in enumerate(onsets):
        new = [s for s in _remedies(onset, templates) if s.template not in changes]
        for _, number, first, place in [s for s in new if not routine[s.template]][:_FOR_AN_END]:
            offset = onset.trail.offset(place or 0)
            changes[number] = Change(number, offset, incident, first, at_end=True)
    return list(changes.values())


def _remedies(onset: Onset, templates: Sequence[Template]) -> list[_Suspect]:
    """The lines, other than errors, that came just before a rise ended, the most suspect first."""
    rise, trail = onset.rise, onset.trail
    if (trail.length - 1 - rise.last) * rise.errors < _MISSED * (rise.last + 1 - rise.place):
        return []
    return sorted(
        s._replace(chance=s.chance / (_TELLS_OF_CHANGE if templates[s.template].change else 1))
        for s in _nearby(trail, rise.last, templates)
        if (s.place or 0) > rise.place
        and s.chance < _LIKELY
        and templates[s.template].severity != ERROR
    )


def _nearby(trail: Trail, end: int, templates: Sequence[Template]) -> Iterator[_Suspect]:
    """For each template, its first line or its last before `end`, whichever is more suspect."""
    length = trail.length
    counts, firsts, lasts = trail.census(0, end, len(templates))
    for number in np.flatnonzero(counts).tolist():
        first, last, lines = int(firsts[number]), int(lasts[number]), templates[number].lines
        options = [_Suspect(lines * (end - last + _NEAR) / length, number, first == last, last)]
        # Every routine line is new once, near the start. That is no news.
        if lines <= RARE or first * lines > 8 * length:
            options.append(
                _Suspect((end - first + _NEAR) / max(length, _SHORT), number, True, first)
            )
        yield min(options)


def _elsewhere(onset: Onset, templates: Sequence[Template], clock: Clock) -> Iterator[_Suspect]:
    """Templates that began in other documents shortly before the rise, by the clock."""
    own, corpus = {part.document.entry.start for part in onset.trail.parts}, onset.document.corpus
    others = [
        n for n, t in enumerate(templates) if corpus.document_at(t.offset).entry.start not in own
    ]
    if (
        not others
        or not (span := time_span(onset.document))
        or not (rose := clock.at(onset.offset))
    ):
        return
    for number in others if span[0] != span[1] else ():
        if (began := clock.at(templates[number].offset)) and min(span) < began.time <= rose.time:
            share = (rose.time - began.time) / abs(span[1] - span[0]) + _NEAR / onset.trail.length
            yield _Suspect(share, number, True, None)
