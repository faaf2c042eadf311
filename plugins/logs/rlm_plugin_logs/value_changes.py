"""Finding values in lines of one kind that changed, vanished or drifted before an incident."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import le
from statistics import median
from typing import NamedTuple

import numpy as np

from .event_stream import NEAR, EventStream, Numbers, Sign
from .line_values import Key, change_of, fields_of, sample

_MOST_SERIES, _FEWEST = 300, 12
# The lines to sample: from all the time before an incident, from just before it, and from after.
_BEFORE, _LAST, _AFTER = 30, 10, 16
# How unlikely it must be that a value which is always about shows only at the end of a sample.
_CONFINED = 1e-3
# A name has vanished if so many lines lack it. Its last line is sought among so many more.
_MISSING, _SOUGHT = 100, 5000
_DRIFT, _COUNTER, _LEAST_DRIFT = 0.005, 0.06, 1.3
_NUMBER = re.compile(r"(-?\d{1,15}(?:\.\d+)?)[a-zA-Z%/]{0,5}")


class _Field(NamedTuple):
    """The values of one field in some `events` of a series, which are at `places` in it.

    `early` of them are from the first third of the lines before the incident, and `before` from all.
    """

    key: Key
    events: Numbers
    places: list[int]
    values: list[str]
    early: int
    before: int


def value_changes(stream: EventStream, kinds: Sequence[Numbers], onset: int) -> Iterator[Sign]:
    """Signs from a sample of each of these kinds of line, in each log."""
    wanted = {stream.kind[own[0]] for own in kinds}
    series = [
        own
        for own in stream.kinds_in_logs
        if stream.kind[own[0]] in wanted and len(own) > 2 and own[2] < onset
    ]
    for own in sorted(series, key=len, reverse=True)[:_MOST_SERIES]:
        last = own[(count := int(own.searchsorted(onset))) - 1]
        lived = stream.elapsed[onset] - stream.elapsed[last]
        if stream.at[onset] - stream.at[last] > 10 * (lived + NEAR):
            continue  # It ended before an enormous gap, as a log of another year does.
        if count < _FEWEST:
            yield from _unlike_before(stream, own[:count], onset)
            continue
        for field in _fields(stream, own, count):
            signs = (find(stream, field, onset) for find in (_new_value, _drift, _vanished))
            if sign := next(filter(None, signs), None):
                yield sign


def _unlike_before(stream: EventStream, events: Numbers, onset: int) -> Iterator[Sign]:
    """The last of a few lines, if it has another value where all the earlier ones agree."""
    *earlier, last = (fields_of(stream.message(event)) for event in events)
    for key, value in last.items():
        if len(usual := {row.get(key, value) for row in earlier}) == 1 and value not in usual:
            yield _changed(stream, int(events[-1]), onset, change_of(key, usual.pop(), value))


def _changed(stream: EventStream, event: int, onset: int, what: str) -> Sign:
    chance = (stream.at[onset] - stream.at[event] + NEAR) / (stream.elapsed[onset] + NEAR)
    return Sign(chance / 5, event, f"{what}, {stream.before(event, onset)}")


def _fields(stream: EventStream, own: Numbers, count: int) -> Iterator[_Field]:
    """The fields that vary in a sample. `count` of the events are before the incident."""
    nearest = {*range(count - _LAST, count), *(count - (1 << n) for n in range(count.bit_length()))}
    after = sample(np.arange(count, min(len(own), count + _AFTER + count // 20)), _AFTER)
    places = sorted({*sample(np.arange(count), _BEFORE), *nearest, *after})
    rows = [fields_of(stream.text(event)) for event in own[places].tolist()]
    for key in rows[bisect_left(places, count) - 1]:
        having = [(place, row[key]) for place, row in zip(places, rows, strict=True) if key in row]
        where, values = map(list, zip(*having, strict=True))
        early, before = bisect_left(where, count / 3), bisect_left(where, count)
        if len(set(values)) > 1 and before >= _FEWEST and early >= _FEWEST / 3:
            yield _Field(key, own, where, values, early, before)


def _new_value(stream: EventStream, field: _Field, onset: int) -> Sign | None:
    """The first line with a new value, in a field that had kept to the same few."""
    values, usual = field.values, set(field.values[: field.early])
    first = next((n for n in range(field.early, field.before) if values[n] not in usual), 0)
    count = sum(value not in usual for value in values[first:])
    if not first or len(usual) * 4 > first or (1 - first / len(values)) ** count > _CONFINED:
        return None

    def value_in(event: int) -> str:
        return fields_of(stream.text(event)).get(field.key, values[0])

    ends = field.places[first - 1 : first + 1]
    place = bisect_left(field.events, True, *ends, key=lambda event: value_in(event) not in usual)
    earlier, event = field.events[place - 1 : place + 1].tolist()
    if stream.day(event) != stream.day(earlier):  # The value is the date.
        return None
    what = change_of(field.key, " or ".join(sorted(usual)[:3]), value_in(event))
    return _changed(stream, event, onset, what)


def _vanished(stream: EventStream, field: _Field, onset: int) -> Sign | None:
    """The last line with a name, such as a host's, that had taken turns with a few others."""
    counts, start = Counter(field.values[: field.before]), field.places[field.before - 1] + 1
    later = field.events[start : start + _MISSING].tolist()
    if len(later) < _MISSING or len(counts) * 3 > field.before:
        return None
    names = [name for name, count in counts.items() if count > 1 and not _NUMBER.fullmatch(name)]
    names = [name for name in names if name not in field.values[field.before :]]
    text = "\n".join(map(stream.text, later)) if names else ""
    for name in names:
        if not (pattern := re.compile(rf"{re.escape(name)}(?!\w)")).search(text):
            for event in field.events[:start][:-_SOUGHT:-1].tolist():
                if pattern.search(stream.text(event)):
                    return _changed(stream, event, onset, f"the last such line with {name}")
    return None


def _drift(stream: EventStream, field: _Field, _onset: int) -> Sign | None:
    """The last line before the incident, if a number in it has left its early range."""
    if not all(map(_NUMBER.fullmatch, field.values)):
        return None
    numbers, before = [float(_NUMBER.sub(r"\1", value)) for value in field.values], field.before
    usual, last = median(numbers[: field.early]), numbers[before - 1]
    if not (rose := last > usual):
        numbers = [-number for number in numbers]
    low, high = min(numbers[: field.early]), max(numbers[: field.early])
    # It may have left long ago, or just before; then the lines after it must bear that out.
    windows = numbers[max(before - _LAST, field.early) : before], numbers[before - 2 :][:_LAST]
    left = [median(own) for own in windows if sum(n > high for n in own) >= _LAST - 2]
    sizes = sorted(map(abs, (usual, *left[:1])))
    if not left or min(numbers[before - 2 : before]) <= high or sizes[1] < _LEAST_DRIFT * sizes[0]:
        return None
    # A counter grows all along at an even pace, and goes on growing. So does an id, line by line.
    lines = field.places[before - 1] - field.places[0]
    pace = (numbers[before - 1] - numbers[0]) / lines
    even = 4 * (high - low) > pace * (field.places[field.early - 1] - field.places[0])
    stopped = len(numbers) > before + 2 and numbers[-1] <= numbers[before]
    counts = rose and even and not stopped and all(map(le, numbers[: before - 1], numbers[1:]))
    inside = max(n for n in range(before) if numbers[n] <= high)
    since, event = field.events[[field.places[inside], field.places[before - 1]]].tolist()
    # Even so it may be a leak, if it is a quantity: it has a unit, or is given as NAME=VALUE.
    value, message = field.values[before - 1], stream.message(event)
    quantity = not value[-1].isdigit() or re.search(rf"[=:] ?{re.escape(value)}", message)
    if value not in message or (counts and (not quantity or 0.9 < pace < 1.1)):
        return None
    why = change_of(
        field.key, field.values[inside], field.values[before - 1], "rose" if rose else "fell"
    )
    why += f" within {stream.duration(stream.at[event] - stream.at[since])}"
    return Sign(_COUNTER if counts else _DRIFT, event, why)
