"""The events of many logs as one text, in the order of their times."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...text.corpus import LINE_BITS, Corpus, Document, Entry, Span
from ..contracts.transforms import Lines, numbered
from ..formats.byte_words import Array
from ..formats.content_types import content_type
from ..line_offsets import line_ends
from .clocks import in_years, named, note, on_one_clock, require_certain
from .events import logs_in
from .model import Events
from .options import TimeOptions

_BATCH, _FIRST, _LAST = 1 << 14, -(2**62), 2**62


class _Pieces(NamedTuple):
    """Stretches of the text, each of `counts` lines from the corpus's line `firsts` on.

    One that is `folded` is a JSON record, and becomes one line.
    """

    times: Array
    starts: Array
    ends: Array
    firsts: Array
    counts: Array
    folded: Array


def in_time_order(
    corpus: Corpus, options: TimeOptions, *, reverse: bool = False
) -> Iterator[Lines]:
    """Every event, whole and under its own source and line. Events at one time keep their order.

    Documents without times follow as they are. Raises InputError if the order would take a guess.
    """
    logs = logs_in(corpus, options)
    require_certain(logs)
    has_date = any(log.has_date and log.timed.any() for log in logs)
    timed = [log for log in logs if log.timed.any() and log.has_date == has_date]
    if not timed:
        raise InputError(
            "No timestamps were found in this text, so it cannot be put in time order."
        )
    kept = set(timed)
    if rest := [log for log in logs if len(log) and log not in kept]:
        note(f"{named(rest)} had no times to compare with these, and come last.")
    starts = {log.document.entry.start for log in timed}
    placed = {
        d.entry.start: d for d in corpus.documents() if d.entry.start in starts and d.whole.size
    }
    comparable = on_one_clock(in_years(timed), ordered=True)
    untimed = [log for log in rest if log.document.entry.start in placed]
    logs = [
        *comparable,
        *(replace(log, times=log.times + np.timedelta64("NaT")) for log in untimed),
    ]
    yield from _merged(list(placed.values()), logs, reverse)
    for document in corpus.documents():
        if document.entry.start not in placed:
            yield from numbered(document)


def _merged(
    documents: Sequence[Document], logs: Sequence[Events], reverse: bool
) -> Iterator[Lines]:
    corpus = documents[0].corpus
    edges = np.append(0, line_ends(Span(corpus, 0, len(corpus.data))))
    target, numbers = _target(documents, logs, edges)
    events = _joined(_pieces(log, edges, reverse) for log in logs)
    pieces = _joined([_headings(documents, events, edges), events])
    order, data = pieces.times.argsort(kind="stable"), corpus.data
    kind = "log" if target.entry.sources else "jsonl" if pieces.folded.any() else None
    for at in range(0, len(order), _BATCH):
        _, starts, ends, firsts, counts, folded = (own[order[at : at + _BATCH]] for own in pieces)
        texts = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        for place in np.flatnonzero(folded).tolist():
            texts[place] = re.sub(rb"\s*\n\s*", b" ", texts[place])
        lines = np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        yield Lines(target, b"\n".join(texts).decode().split("\n"), numbers[lines].tolist(), kind)


def _joined(parts: Iterable[_Pieces]) -> _Pieces:
    return _Pieces(*map(np.concatenate, zip(*parts, strict=True)))


def _target(
    documents: Sequence[Document], logs: Sequence[Events], edges: Array
) -> tuple[Document, Array]:
    """The document that the lines go to, and the number there of each line of the corpus."""
    numbers, sources = np.zeros(len(edges), np.int64), list[str]()
    is_one = len(documents) == 1 and not documents[0].entry.sources
    for document in documents:
        whole, entry = document.whole, document.entry
        first, is_loaded = edges.searchsorted(whole.start), document.corpus.origins is None
        own = np.arange(whole.line_count) + 1 if is_loaded else np.asarray(whole.numbers())
        before = 0 if is_one else len(sources) + (not entry.sources)
        numbers[first : first + len(own)] = own + (before << LINE_BITS)
        sources += entry.sources or [entry.source]
    entry = documents[0].entry if is_one else Entry("timeline", sources=sources)
    options = logs[0].options.given() or None
    return Document(documents[0].corpus, entry._replace(options=options)), numbers


def _pieces(log: Events, edges: Array, reverse: bool) -> _Pieces:
    """What comes before a log's first time stays in front of it. Other events without one come last."""
    timed, above = log.timed, edges.searchsorted(log.document.entry.start)
    times = np.where(timed, log.instants.view(np.int64) * (-1 if reverse else 1), _LAST)
    times[: timed.argmax()] = times[timed.argmax()]
    folded = np.full(len(log), content_type(log.document) == "json")
    ends = np.where(folded, log.ends, edges[above + log.stops] - 1)
    counts = np.where(folded, 1, log.stops - log.rows)
    starts = np.where(folded, log.starts, edges[above + log.rows])
    return _Pieces(times, starts, ends, above + log.rows, counts, folded)


def _headings(documents: Sequence[Document], events: _Pieces, edges: Array) -> _Pieces:
    """The lines that are in no event, such as a table's header, which go to the top."""
    left = np.zeros(len(edges), np.int64)
    for document in documents:
        if content_type(document) != "json":
            first = edges.searchsorted(document.entry.start)
            left[first : first + document.whole.line_count] = 1
    opened = np.bincount(events.firsts, minlength=len(edges))
    left -= np.cumsum(opened - np.bincount(events.firsts + events.counts, minlength=len(edges)))
    lines = np.flatnonzero(left > 0)
    ones = np.ones(len(lines), np.int64)
    return _Pieces(ones * _FIRST, edges[lines], edges[lines + 1] - 1, lines, ones, ones < 0)
