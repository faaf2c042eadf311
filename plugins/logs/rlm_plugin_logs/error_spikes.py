"""Finding spikes: stretches of a log in which errors became more frequent. Replies call them rises."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .digest_types import ERROR, WARNING
from .log_sequence import LogSequence, Numbers

_BINS, _MOST_SERIES = 200, 40
# A log-likelihood ratio that steady errors hardly ever reach by chance.
_EVIDENCE = 16
# And one that is enough to say which kinds of error a rise is made of.
_EVIDENCE_OF_A_KIND, _LEAST_GROWTH = 5, 1.5
FEWEST_ERRORS = 5


class Spike(NamedTuple):
    """From `place` to `last` of `log` there were `errors` errors; their earlier rate predicts `expected`.

    `risen` has the (template, count) of the kinds that grew, the largest growth first.
    """

    evidence: float
    place: int
    last: int
    errors: int
    expected: int
    risen: list[tuple[int, int]]
    log: LogSequence


class _Stretch(NamedTuple):
    """From `place` to `last`, the templates that are `own` are more frequent than from `since`."""

    evidence: float
    since: int
    place: int
    last: int
    own: NDArray[np.bool_]


def find_spikes(log: LogSequence, severities: Numbers, counts: Numbers, most: int) -> list[Spike]:
    """The `most` clearest rises of errors and of warnings, each only once."""
    width = -(-log.length // _BINS)
    found = [
        (stretch._replace(evidence=stretch.evidence * weight), severity)
        for severity, weight in ((ERROR, 1), (WARNING, 0.2))
        for stretch in _candidates(log, severities == severity, counts, width)
    ]
    kept: list[tuple[_Stretch, int]] = []
    for new, severity in sorted(found, key=lambda pair: pair[0].evidence, reverse=True):
        # Warnings that rise with errors are part of that story, but never hide it.
        near = (
            n
            for n, (old, level) in enumerate(kept)
            if abs(old.place - new.place) <= width / 2 and level >= severity
        )
        if (number := next(near, None)) is None:
            kept.append((new, severity))
        elif severity == kept[number][1]:
            old = kept[number][0]._replace(own=kept[number][0].own | new.own)
            if new.evidence * 10 > old.evidence:
                place = max(min(old.place, new.place), old.since + 1)
                old = old._replace(place=place, last=max(old.last, new.last))
            kept[number] = old, severity
    return [_to_spike(log, stretch) for stretch, _ in kept[:most]]


def _to_spike(log: LogSequence, stretch: _Stretch) -> Spike:
    """It runs from the first to the last error of the kinds that grew; the others are background."""
    evidence, since, start, last, own = stretch
    own, earlier, later = own[:-1], np.array(start - since), np.array(last + 1 - start)
    before = log.count_templates(since, start, len(own))[0] * own
    during, firsts, lasts = log.count_templates(start, last + 1, len(own))
    during, usual = during * own, before * later / earlier
    clear = (
        _log_likelihood(before, earlier)
        + _log_likelihood(during, later)
        - _log_likelihood(before + during, earlier + later)
    )
    grew = (clear >= _EVIDENCE_OF_A_KIND) & (during >= _LEAST_GROWTH * usual)
    if (during - usual)[grew].sum() * 2 < (during - usual).sum():  # Many kinds, each a little.
        grew = during > usual
    kinds = np.flatnonzero(grew if grew.any() else during)
    place, last = int(firsts[kinds].min()), int(lasts[kinds].max())
    errors = int(log.count_templates(place, last + 1, len(own))[0][own].sum())
    risen = [(int(n), int(during[n])) for n in sorted(kinds, key=(usual - during).__getitem__)]
    expected = round(float(before.sum() * (last + 1 - place) / earlier))
    return Spike(evidence, place, last, errors, expected, risen, log)


def _candidates(
    log: LogSequence, bad: NDArray[np.bool_], counts: Numbers, width: int
) -> Iterator[_Stretch]:
    """Rises of all `bad` templates together, and of each frequent one, in bins of `width` lines."""
    chosen = [n for n in np.argsort(-counts * bad, kind="stable")[:_MOST_SERIES] if bad[n]]
    rows = np.where(bad, len(chosen), len(chosen) + 1)
    rows[chosen] = range(len(chosen))
    edges = np.append(np.arange(0, log.length, width), log.length)
    table = np.zeros((len(chosen) + 2, len(edges) - 1), np.int64)
    for places, templates in log.batches(0, log.length if chosen else 0):
        hit = bad[templates]
        np.add.at(table, (rows[templates[hit]], places[hit] // width), 1)
    for row in range(len(chosen)):
        yield from _change_points(log, rows == row, table[row], edges)
    if len(chosen) > 1:
        yield from _change_points(log, bad, table.sum(0), edges)


def _change_points(
    log: LogSequence, own: NDArray[np.bool_], bins: Numbers, edges: Numbers
) -> Iterator[_Stretch]:
    """The stretch whose rate most clearly exceeds the rate before it; then likewise on each side."""
    if len(bins) < 2 or bins.sum() < FEWEST_ERRORS:
        return
    sums, sizes = np.append(0, bins.cumsum()), edges - edges[0]
    low, high = (side + 1 for side in np.triu_indices(len(bins), 1))
    before, during = (sums[low], sizes[low]), (sums[high] - sums[low], sizes[high] - sizes[low])
    evidence = (
        _log_likelihood(*before)
        + _log_likelihood(*during)
        - _log_likelihood(sums[high], sizes[high])
    )
    evidence[during[0] * before[1] < _LEAST_GROWTH * before[0] * during[1]] = 0
    best = evidence.argmax()
    if evidence[best] < _EVIDENCE or during[0][best] < FEWEST_ERRORS:
        return
    first, last = low[best], high[best]
    old, new = before[0][best] / before[1][best], during[0][best] / during[1][best]
    gain = np.log(new / max(old, 0.1 / before[1][best]))
    # The error from which on the new rate explains the most, and likewise the one up to which.
    start, end = int(edges[first - 1]), int(edges[min(first + 1, last)])
    places = np.flatnonzero(own[log.read(start, end)]) + start
    place = int(places[(np.arange(len(places), 0, -1) * gain + (new - old) * places).argmax()])
    start, end = max(place, int(edges[last - 1])), int(edges[min(last + 1, len(bins))])
    places = np.append(place, np.flatnonzero(own[log.read(start, end)]) + start)
    fits = np.arange(len(places)) * gain - (new - old) * (places - start)
    final = int(places[fits[1:].argmax() + 1] if places[1:].size else edges[last] - 1)
    yield _Stretch(float(evidence[best]), int(edges[0]), max(place, int(edges[0]) + 1), final, own)
    yield from _change_points(log, own, bins[: first - 1], edges[:first])
    yield from _change_points(log, own, bins[last:], edges[last:])


def _log_likelihood(events: Numbers, lines: Numbers) -> NDArray[np.float64]:
    """The log-likelihood of so many events in so many lines, at their own rate."""
    return np.asarray(events * np.log(np.maximum(events, 1) / lines), np.float64)
