"""A document as records."""

import re
from collections.abc import Callable, Iterator
from itertools import repeat

from ...text.corpus import Document, Span
from .content_types import content_type
from .json_records import json_records
from .tables import table_of
from .timestamps import time_reader

_LINE = rb"(?m)^[^\S\n]*+\S[^\n]*+"
_CONTINUATION = rb"[ \t]|Caused by: |Traceback \(most|[\])}]|[\w.$]+(?:Error|Exception)(?::|\Z)"
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_SHAPE, _HEAD, _MOST_SHAPES = 24, 400, 10_000


def records(document: Document) -> Iterator[Span]:
    """Table rows, JSON Lines, the items of a JSON array, log events, or else non-blank lines.

    No record includes its last line feed. Raises InputError, naming the line, where a table or
    JSON is too broken to tell where a record ends.
    """
    kind, whole = content_type(document), document.whole
    if kind == "table" and (table := table_of(document)):
        return table.records()
    if kind == "json" and not has_gaps(whole):
        return json_records(whole)
    if kind == "jsonl":  # No JSON value starts as a comment or a Markdown fence does.
        return (line for line in _lines(whole) if whole.corpus.data[line.start] not in b"#/`")
    return _events(document) if kind == "log" else _lines(whole)


def has_gaps(whole: Span) -> bool:
    """Whether a filter has taken lines from the start or the middle."""
    return whole.cut(whole.end - 1, whole.end).line != max(whole.line_count, 1)


def _lines(whole: Span) -> Iterator[Span]:
    corpus, data = whole.corpus, whole.corpus.data
    for found in re.compile(_LINE).finditer(data, whole.start, whole.end):
        line = Span(corpus, *found.span())
        if 32 < data[line.end - 1] < 128 or not line.blank:
            yield line


def _events(document: Document) -> Iterator[Span]:
    whole, corpus = document.whole, document.corpus
    starts_event = _event_test(document)
    jumps = _jumps(whole) if corpus.origins else repeat(False)
    start = end = whole.start
    for found, jumped in zip(
        re.compile(_LINE).finditer(corpus.data, *whole[1:]), jumps, strict=False
    ):
        at, stop = found.span()
        if starts_event(at, stop) or jumped or start == end:
            if end > start:
                yield Span(corpus, start, end)
            start = at
        end = stop
    if end > start:
        yield Span(corpus, start, end)


def _jumps(whole: Span) -> Iterator[bool]:
    """For each non-blank line, whether a filter has dropped lines since the one before it."""
    origins, number = whole.corpus.origins or (), whole.corpus.index.lines_before(whole.start)
    data, at, shift = whole.corpus.data, whole.start, None
    for found in re.compile(_LINE).finditer(data, whole.start, whole.end):
        number += data[at : found.start()].count(b"\n")
        yield shift != origins[number] - number
        at, shift = found.end(), origins[number] - number


def _event_test(document: Document) -> Callable[[int, int], bool]:
    """A function that says whether the line between two offsets starts an event."""
    data, read = document.corpus.data, time_reader(document)
    continues = re.compile(_CONTINUATION).match
    # Reading a time is slow, so lines that start like a stamped one, digits aside, are trusted.
    shapes: set[bytes] = set()

    def starts_event(start: int, end: int) -> bool:
        shape = data[start : start + _SHAPE].translate(_ZEROS)
        if shape in shapes:
            return True
        if continues(data, start, end) and not (read and shape.lstrip()[:1] == b"0"):
            return False
        if not read:
            return True
        if read(data[start : min(end, start + _HEAD)].decode(errors="ignore")) is None:
            return not shapes
        if len(shapes) < _MOST_SHAPES:
            shapes.add(shape)
        return True

    return starts_event
