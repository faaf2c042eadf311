"""The events of a document, which may be a timeline of many sources."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...errors import InputError
from ...text.corpus import LINE_BITS, Corpus, Document, Entry
from ...text.line_index import LineIndex
from ..formats.table_options import current_reading
from ..line_offsets import line_ends
from .clocks import in_years, on_one_clock
from .event_cache import kept
from .model import PER_EVENT, Events
from .options import TimeOptions
from .reading import read_events


def events(document: Document, options: TimeOptions | None = None) -> Events:
    """A document's events: those of a log, a table's rows, or JSON's records. This imports numpy.

    The times of a timeline are on one clock, where its sources and options settle that.
    """
    logs = logs_in(document, options)
    if not document.entry.sources:
        return logs[0]
    with suppress(InputError), replace(current_reading(), time_notes={}).active():
        logs = in_years(logs)
        logs = on_one_clock(logs, ordered=True)
    order = np.concatenate([log.starts for log in logs]).argsort(kind="stable")
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(log, name) for log in logs])[order] for name in PER_EVENT
    }
    timed = [log for log in logs if log.timed.any()]
    return Events(
        document,
        **arrays,
        has_year=all(log.has_year for log in timed),
        has_date=all(log.has_date for log in timed),
        doubt=next((log.doubt for log in logs if log.doubt), ""),
        options=logs[0].options,
    )


def logs_in(text: Corpus | Document, options: TimeOptions | None = None) -> list[Events]:
    """The events of each source: of each document, and of each file that a timeline was made of.

    The `document` of such a file's events is the timeline, under the file's name.
    """
    logs = []
    for document in text.documents() if isinstance(text, Corpus) else [text]:
        given: dict[str, Any] = {"date_order": current_reading().date_order}
        own = TimeOptions(
            **given | (document.entry.options or {}) | (options.given() if options else {})
        )
        logs += kept(document, own, partial(_read, document, own))
    return logs


def _read(document: Document, options: TimeOptions) -> list[Events]:
    if document.entry.sources:
        return _separated(document, options)
    return [read_events(document, options)]


def _separated(document: Document, options: TimeOptions) -> list[Events]:
    """Each source of a timeline is put together again and read by itself, as it was at first."""
    corpus, whole = document.corpus, document.whole
    edges, numbers = np.append(whole.start, line_ends(whole)), np.asarray(whole.numbers())
    order, logs = numbers.argsort(kind="stable"), []
    owners, firsts = np.unique(numbers[order] >> LINE_BITS, return_index=True)
    kind = None if document.entry.kind == "log" else document.entry.kind
    for owner, rows in zip(owners.tolist(), np.split(order, firsts[1:]), strict=True):
        source = document.entry.source_of(owner << LINE_BITS)
        data = b"".join(
            map(corpus.data.__getitem__, map(slice, *(edges[rows + n].tolist() for n in (0, 1))))
        )
        lines = memoryview(numbers[rows] - (owner << LINE_BITS)).cast("B").cast("q")
        alone = Corpus(data, LineIndex.build(data), [Entry(source, 0, len(data), kind=kind)], lines)
        log = read_events(next(alone.documents()), options)
        inner = np.cumsum(edges[rows + 1] - edges[rows])
        last = inner.searchsorted(log.ends, "right")
        placed = replace(
            log,
            document=Document(corpus, document.entry._replace(source=source)),
            starts=edges[rows[log.rows]],
            ends=edges[rows[last] + 1] - (inner[last] - log.ends),
            rows=rows[log.rows],
            stops=rows[log.stops - 1] + 1,
        )
        logs.append(placed)
    return logs
