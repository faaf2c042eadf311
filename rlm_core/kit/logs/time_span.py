"""The period that a document covers, without reading all of a large one."""

from datetime import datetime
from typing import cast

from ...text.corpus import Corpus, Document
from ..formats.content_types import content_type

_MOST_READ, _MOST_OF_A_LOG, _END, _PLACES, _AT_A_PLACE = 1 << 18, 1 << 22, 1 << 16, 32, 1 << 11


def time_span(document: Document) -> tuple[datetime, datetime] | None:
    """The earliest and the latest time of a document's events, on the clock that they show.

    None if that takes a guess, or if a large document is not in order, forwards or backwards.
    """
    found = known_period(document)
    return found[0] if found else None


def known_period(document: Document) -> tuple[tuple[datetime, datetime], bool] | None:
    """The `time_span`, and whether its years are real."""
    from .events import events  # noqa: PLC0415

    most = _MOST_OF_A_LOG if content_type(document) == "log" else _MOST_READ
    large = document.whole.size > most
    log = events(_sample(document) if large else document)
    if log.doubt or not (period := log.period()):
        return None
    times = log.times[log.timed]
    # Threads write their lines a little out of order, so the ends need only be near the extremes.
    if large and abs(times[-1] - times[0]) < (period[1] - period[0]) * 0.99:
        return None
    first, last = (cast("datetime", time.item()) for time in period)
    return (first, last), log.has_year


def _sample(document: Document) -> Document:
    """The whole lines at its two ends, and at some places between."""
    whole, index = document.whole, document.corpus.index
    step = (whole.size - 2 * _END) // _PLACES
    middle = [(whole.start + _END + step * n, _AT_A_PLACE) for n in range(1, _PLACES)]
    texts = []
    for start, size in [(whole.start, _END), *middle, (whole.end - _END, _END)]:
        begin = start if start == whole.start else index.line_end(start) + 1
        text = whole.cut(begin, begin + size).text
        texts.append(text if begin + size >= whole.end else text[: text.rfind("\n") + 1])
    return next(Corpus.of("".join(texts), document.source).documents())
