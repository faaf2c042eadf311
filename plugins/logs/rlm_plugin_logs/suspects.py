"""Choosing the lines that may explain an incident, from all logs.

Each sign has a `chance`: roughly, how likely it is to be seen before a moment picked at random.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

import numpy as np

from rlm_core import LEVELS

from .digest_types import WARNING, Suspect
from .event_stream import NEAR, EventStream, Numbers, Reals, Sign
from .line_values import sample, without_times
from .patterns import CALENDAR
from .value_changes import value_changes

_MOST_SUSPECTS, _LIKELY, _SHARES_A_WORD = 10, 0.2, 5
# Lines are one burst if they are at most so many seconds apart. Only its first few are named.
BURST, OF_A_BURST = 2, 3
# A silence is so many times the longest gap before it, and a surge so many times the most lines.
_SILENCE, _SURGE, _STEADY, _FEWEST_BEATS = 3, 4, 20, 7
_WORD = r"[^\W\d_][^\W_]{2,}(?:[-_.]?\d[\w-]*)?|\d+(?:\.\d+){3}"


def suspects_of(stream: EventStream, onset: int, symptoms: Sequence[Numbers]) -> list[Suspect]:
    """The most suspect lines before the event at `onset`. `symptoms` are the events of each kind."""
    risen, end = {stream.kind[own[0]] for own in symptoms}, max(own[-1] for own in symptoms)
    kinds = [own for own in stream.kinds if own[0] < onset and stream.kind[own[0]] not in risen]
    telling = _telling_words(stream, symptoms)

    def likely(signs: Iterable[Sign | None]) -> Iterator[Sign]:
        for sign in filter(None, signs):
            if sign.chance < _LIKELY * _SHARES_A_WORD:
                shared = sorted(telling & _words(stream.text(sign.event)))[:3]
                why = f"{sign.why}; shares {', '.join(shared)} with the errors"
                weighed = Sign(sign.chance / _SHARES_A_WORD, sign.event, why) if shared else sign
                if weighed.chance < _LIKELY:
                    yield weighed

    sorts = [
        _heads_of_bursts(stream, likely(_rarity(stream, own, onset, 0, end) for own in kinds)),
        likely(_surge(stream, own, onset) for own in kinds),
        likely(silences(stream, onset)),
        likely(value_changes(stream, kinds, onset)),
    ]
    # Where signs of one sort are common, each says less.
    signs = [
        sign._replace(chance=sign.chance * rank)
        for sort in sorts
        for rank, sign in enumerate(sorted(sort), 1)
        if sign.chance * rank < 2 * _LIKELY
    ]
    best: dict[int, Sign] = {}
    for sign in sorted(signs):
        best.setdefault(stream.kind[sign.event], sign)
    return [stream.suspect(sign) for sign in best.values()][:_MOST_SUSPECTS]


def remedies(stream: EventStream, onset: int, events: Numbers) -> list[Suspect]:
    """The most unusual ordinary line just before an incident ended, if it did end."""
    last = int(events[-1])
    length, afterwards = stream.at[last] - stream.at[onset], stream.at[-1] - stream.at[last]
    if length < 6 * NEAR or afterwards * len(events) < 10 * length:
        return []
    ordinary = (own for own in stream.kinds if stream.level[own[0]] < WARNING)
    signs = (_rarity(stream, own, last, onset, last) for own in ordinary)
    best = min(filter(None, signs), default=None)
    near = best and stream.at[last] - stream.at[best.event] < length / 4
    return [stream.suspect(best)] if best and near and best.chance < _LIKELY / 20 else []


def _rarity(stream: EventStream, own: Numbers, onset: int, since: int, end: int) -> Sign | None:
    """The line of a kind whose quiet before it is longest, compared with its distance from `onset`."""
    count, now, past = int(own.searchsorted(onset)), stream.at[onset], stream.elapsed[onset]
    if not count or own[count - 1] < since:
        return None
    times = stream.at[own[:count]]
    quiet = np.diff(times, prepend=times[0] - stream.elapsed[own[0]])
    distances = now - times + NEAR
    best = int((quiet / distances * (own[:count] >= since)).argmax())
    distance = distances[best]
    # Lines that closely follow one another are one occasion, however many they are.
    later = np.diff(stream.at[own[own.searchsorted(end) :]], prepend=times[-1])
    occasions: float = 1 + sum(
        np.minimum(gaps / distance, 1).sum() for gaps in (quiet[1 : best + 1], later)
    )
    if not best:  # What is new and then goes on tells of a lasting change.
        occasions = 0.5 if len(own) >= _STEADY and own[-1] > onset else 1
    chance = occasions**1.3 * distance / (past + NEAR)
    if quiet[best] < distance or own[best] < since:
        return None
    what = f"first in {stream.duration(quiet[best])}" if best else "new"
    return Sign(chance, int(own[best]), f"{what}, {stream.before(own[best], onset)}")


def _heads_of_bursts(stream: EventStream, signs: Iterable[Sign]) -> Iterator[Sign]:
    """One act can bring dozens of unusual lines. The first of them in each log says what it was."""
    bursts: list[list[Sign]] = []
    # In a busy log, unusual lines are close to each other in any case.
    gap = min(BURST, stream.elapsed[-1] / len(stream.kinds) / 10)
    for sign in sorted(signs, key=lambda sign: sign.event):
        if bursts and stream.at[sign.event] - stream.at[bursts[-1][-1].event] <= gap:
            bursts[-1].append(sign)
        else:
            bursts.append([sign])
    for burst in bursts:
        if len(burst) <= OF_A_BURST:
            yield from burst
            continue
        seen, turns = Counter[int](), {}
        for sign in burst:
            seen[stream.log[sign.event]] += 1
            turns[sign] = seen[stream.log[sign.event]]
        chance = min(burst).chance / len(burst)
        for rank, sign in enumerate(sorted(burst, key=turns.__getitem__)[:OF_A_BURST]):
            more = "" if rank else f"; {len(burst) - 1} more unusual kinds follow"
            yield Sign(chance * (rank + 1) ** 2, sign.event, sign.why + more)


def _surge(stream: EventStream, own: Numbers, onset: int) -> Sign | None:
    """The start of a stretch up to `onset` that has far more lines of a kind than any before it."""
    times, now = stream.at[own[: own.searchsorted(onset)]], stream.at[onset]
    past, found = stream.elapsed[onset], []
    width = past / 8
    while width >= NEAR and (count := len(times) - times.searchsorted(now - width)) >= _STEADY:
        earlier = times[:-count]
        if count * (past - width) >= _SURGE * len(earlier) * width > 0:
            most = (earlier.searchsorted(earlier + width) - np.arange(len(earlier))).max()
            found += [(count / most, count, most, width)] * int(count >= _SURGE * most)
        width /= 2
    if not found:
        return None
    _, count, most, width = max(found)
    why = f"{count:,} such lines in the last {stream.duration(width)}; at most {most:,} before"
    return Sign(width / past / _SURGE, int(own[len(times) - count // 2]), why)


def silences(stream: EventStream, onset: int) -> Iterator[Sign]:
    """The last line of each log that fell silent before `onset`, or else of its kinds that did."""
    past, by_log = stream.elapsed[onset] + NEAR, defaultdict(list)
    for subject, series in (("this log", stream.logs), ("such lines", stream.kinds_in_logs)):
        for own in series:
            count = int(own.searchsorted(onset))
            if count <= _FEWEST_BEATS or stream.level[own[[count // 2, count - 1]]].all():
                continue  # It is no harm that errors stop.
            last, times = int(own[count - 1]), stream.at[own[:count]]
            length = stream.at[own[count] if count < len(own) else -1] - times[-1]
            if length > NEAR and (usual := _longest_gap(times, length)):
                distance = stream.at[onset] - times[-1]
                # What stops only as the errors begin is more likely their effect.
                if distance <= 2 * usual and stream.log[last] == stream.log[onset]:
                    continue
                chance = (distance + NEAR) / past / 50 if distance > usual + NEAR else _LIKELY / 3
                why = (
                    f"{subject} then stopped for {stream.duration(length)}, after gaps of at "
                    f"most {stream.duration(usual)}"
                )
                by_log[stream.log[last]].append((series is stream.logs, Sign(chance, last, why)))
    for signs in by_log.values():
        yield min(signs, key=lambda pair: (not pair[0], pair[1]))[1]


def lasting_silences(stream: EventStream) -> list[Suspect]:
    """What was heard steadily for a long time, and then no more. It needs no errors."""
    ends = {own[-1] for own in stream.logs}
    return [
        stream.suspect(sign)
        for sign in silences(stream, len(stream.at) - 1)
        # One kind of line may well stop because its job is done.
        if stream.elapsed[sign.event] > stream.elapsed[-1] * (0.3 if sign.event in ends else 0.6)
    ]


def _longest_gap(times: Reals, silence: float) -> float | None:
    """The longest gap between some times, if they came steadily and `silence` is far longer."""
    span, factor = times[-1] - times[0], _SILENCE + _STEADY / len(times)
    if silence * len(times) < factor * span:
        return None
    longest = max(float(np.diff(times).max()), 1)
    steady = span > longest * _FEWEST_BEATS and span * 10 > silence
    return longest if steady and silence > factor * longest else None


def _telling_words(stream: EventStream, symptoms: Sequence[Numbers]) -> set[str]:
    """The words and identifiers that most errors of a kind have, and that few other kinds have."""
    words = set()
    for own in symptoms[:5]:
        events = sample(own, 8)
        counts = Counter(word for event in events for word in _words(stream.whole_text(event)))
        words |= {word for word, count in counts.items() if count * 2 > len(events)}
        words |= _words(PurePath(stream.source(own[0])).name.partition(".")[0])
    examples = sample(np.array([own[0] for own in stream.kinds]), 1000)
    others = [event for event in examples if stream.level[event] < WARNING]
    counts = Counter(word for event in others for word in _words(stream.text(event)))
    most = min(4 + len(others) / 100, len(others) / 2)
    return {
        word
        for word in words - {*LEVELS, "warn"}
        if counts[word] <= most and word.title().encode() not in CALENDAR
    }


def _words(text: str) -> set[str]:
    return set(re.findall(_WORD, without_times(text).lower()))
