"""A document as records, of which a log's are its events."""

from collections.abc import Iterator
from itertools import repeat

from ...text.corpus import Document, Span
from ..formats.content_types import content_type
from ..formats.records import not_blank, plain_records

_BATCH = 8192


def records(document: Document) -> Iterator[Span]:
    """Table rows, JSON Lines, the items of a JSON array, log events, or else non-blank lines.

    No record includes its last line feed. Raises InputError, naming the line, where a table or
    JSON is too broken to tell where a record ends.
    """
    return _events(document) if content_type(document) == "log" else plain_records(document)


def _events(document: Document) -> Iterator[Span]:
    from .events import events  # noqa: PLC0415

    log = events(document)
    for at in range(0, len(log), _BATCH):
        starts, ends = (edges[at : at + _BATCH].tolist() for edges in (log.starts, log.ends))
        yield from not_blank(map(Span, repeat(document.corpus), starts, ends))
