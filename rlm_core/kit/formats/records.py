"""The records of tables, JSON and plain text."""

import re
from collections.abc import Iterator

from ...text.corpus import Document, Span
from .content_types import content_type
from .json_records import json_records
from .tables import table_of

_LINE = rb"(?m)^[^\S\n]*+\S[^\n]*+"


def plain_records(document: Document) -> Iterator[Span]:
    """As `records`, for a document that is no log."""
    kind, whole = content_type(document), document.whole
    if kind == "table" and (table := table_of(document)):
        return table.records()
    if kind == "json" and not has_gaps(whole):
        return json_records(whole)
    if kind == "jsonl":  # No JSON value starts as a comment or a Markdown fence does.
        return (line for line in _lines(whole) if whole.corpus.data[line.start] not in b"#/`")
    return _lines(whole)


def has_gaps(whole: Span) -> bool:
    """Whether a filter has taken lines from the start or the middle."""
    return whole.cut(whole.end - 1, whole.end).line != max(whole.line_count, 1)


def _lines(whole: Span) -> Iterator[Span]:
    corpus, data = whole.corpus, whole.corpus.data
    for found in re.compile(_LINE).finditer(data, whole.start, whole.end):
        line = Span(corpus, *found.span())
        if 32 < data[line.end - 1] < 128 or not line.blank:
            yield line
