"""The records of tables, JSON and plain text."""

import re
from collections.abc import Iterable, Iterator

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


def not_blank(spans: Iterable[Span]) -> Iterator[Span]:
    """Those that have text. Most end in a printable character, which is quick to see."""
    return (span for span in spans if 32 < span.corpus.data[span.end - 1] < 128 or not span.blank)


def _lines(whole: Span) -> Iterator[Span]:
    lines = re.compile(_LINE).finditer(whole.corpus.data, whole.start, whole.end)
    return not_blank(Span(whole.corpus, *found.span()) for found in lines)
