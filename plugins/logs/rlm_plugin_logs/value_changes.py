"""Finding values in frequent lines that changed, or drifted, before an incident."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import le
from typing import NamedTuple

import numpy as np

from .event_stream import EventStream, Numbers, Sign
from .line_values import fields_of, sample

_MOST_SERIES, _FEWEST, _BEFORE, _AFTER = 300, 12, 30, 10
# How unlikely it must be that a value which is always about shows only at the end of a sample.
_CONFINED = 1e-3
_DRIFT, _COUNTER = 0.005, 0.5
_NUMBER = re.compile(r"(-?\d{1,15}(?:\.\d+)?)(?:[a-zA-Z%/]{0,5})")


class _Field(NamedTuple):
    """The values of one field in the events at `places` of a series. `before` of them are so."""

    key: tuple[str, int]
    places: list[int]
    values: list[str]
    before: int


def value_changes(stream: EventStream, kinds: Sequence[Numbers], onset: int) -> Iterator[Sign]:
    """Signs from a sample of each frequent kind of line, in each log."""
    wanted = {stream.kind[own[0]] for own in kinds}
    series = [
        own
        for own in stream.kinds_in_logs
        if stream.kind[own[0]] in wanted and own.searchsorted(onset) >= _FEWEST
    ]
    for own in sorted(series, key=len, reverse=True)[:_MOST_SERIES]:
        for field in _fields(stream, own, int(own.searchsorted(onset))):
            if sign := _new_value(stream, own, field, onset) or _drift(stream, own, field):
                yield sign


def _fields(stream: EventStream, own: Numbers, count: int) -> Iterator[_Field]:
    """The fields that vary, in lines from all the time before, from just before, and from after."""
    nearest = count - (1 << np.arange(count.bit_length()))
    after = sample(np.arange(count, min(len(own), count + _AFTER + count // 20)), _AFTER)
    places = sorted({*sample(np.arange(count), _BEFORE), *nearest.tolist(), *after})
    rows = [fields_of(stream.text(event)) for event in own[places].tolist()]
    for key in rows[bisect_left(places, count) - 1]:
        having = [(place, row[key]) for place, row in zip(places, rows, strict=True) if key in row]
        where, values = map(list, zip(*having, strict=True))
        if len(set(values)) > 1 and (before := bisect_left(where, count)) >= _FEWEST:
            yield _Field(key, where, values, before)


def _new_value(stream: EventStream, own: Numbers, field: _Field, onset: int) -> Sign | None:
    """The first line with a new value, in a field that had kept to the same few."""
    values, early = field.values, field.before // 3
    usual = set(values[:early])
    first = next((n for n in range(early, field.before) if values[n] not in usual), 0)
    count = sum(value not in usual for value in values[first:])
    if not first or len(usual) * 4 > first or (1 - first / len(values)) ** count > _CONFINED:
        return None

    def is_new(event: int) -> bool:
        return fields_of(stream.text(event)).get(field.key, values[0]) not in usual

    place = bisect_left(own, True, field.places[first - 1], field.places[first], key=is_new)
    event, earlier = int(own[place]), int(own[place - 1])
    if stream.day(event) != stream.day(earlier):  # The value is the date.
        return None
    chance = (stream.at[onset] - stream.at[event] + 1) / (stream.elapsed[onset] + 1)
    value, was = fields_of(stream.text(event))[field.key], " or ".join(sorted(usual)[:3])
    why = (
        f"{field.key[0] or 'a value'} changed from {was} to {value}, {stream.before(event, onset)}"
    )
    return Sign(chance / 5, event, why)


def _drift(stream: EventStream, own: Numbers, field: _Field) -> Sign | None:
    """The last line before the incident, if a number in it has left its early range and stays out."""
    matches = list(map(_NUMBER.fullmatch, field.values))
    if not all(matches):
        return None
    numbers, before = [float(match[1]) for match in matches if match], field.before
    early = numbers[: before // 3]
    low, high = min(early), max(early)
    margin, rose = max((high - low) / 2, abs(high) / 4), numbers[before - 1] > high
    outside = [n > high + margin if rose else n < low - margin for n in numbers]
    first = before - outside[:before][::-1].index(False)
    if first == before or not all(outside[first : first + 5]) or len(outside) - first < 5:
        return None
    # A counter or an id grows all along, at an even pace, and goes on growing.
    pace = (numbers[before - 1] - numbers[0]) / (field.places[before - 1] - field.places[0])
    even = 4 * (high - low) > pace * (field.places[len(early) - 1] - field.places[0])
    stopped = len(numbers) > before + 2 and numbers[-1] <= numbers[before]
    counts = all(map(le, numbers[: before - 1], numbers[1:])) and even and not stopped
    was, event = field.values[len(early) // 2], int(own[field.places[before - 1]])
    why = f"{field.key[0] or 'a value'} {'rose' if rose else 'fell'} from {was} to "
    since = stream.duration(stream.at[event] - stream.at[own[field.places[first - 1]]])
    why += f"{field.values[before - 1]} within {since}"
    return Sign(_COUNTER if counts else _DRIFT, event, why)
