"""Chunks of whole records."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import rlm_core
from rlm_core import (
    TABULAR,
    Chunk,
    Count,
    Document,
    InputError,
    Offset,
    Span,
    check_cancelled,
    table_of,
)

from .by_count import in_batches, windows
from .by_tokens import fits, line_start, token_cost

RECORD_TYPES = (*TABULAR, "log")


def records(document: Document, /, *, size: Count = 100, overlap: Offset = 0) -> Iterator[Chunk]:
    """Put `size` table rows (with their header), JSON items, log events or lines in each chunk."""
    table = table_of(document)
    spans = windows(document.whole, in_batches(islice(_starts(document), 1, None)), size, overlap)
    return with_header(spans, table.heading if table else None)


def _starts(document: Document) -> Iterator[int]:
    whole = document.whole
    for record in rlm_core.records(document):
        check_cancelled()
        yield line_start(whole, record.start) or record.start


def record_cuts(document: Document) -> "array[int]":
    """The cuts before records. Where a broken file leaves that open, each line."""
    cuts, whole = array("q"), document.whole
    with suppress(InputError):
        cuts.extend(start for start in _starts(document) if start > whole.start)
        return cuts
    rest = whole.cut(cuts[-1] if cuts else whole.start, whole.end)
    cuts.extend(line.start for line in islice(rest.blocks(1), 1, None))
    return cuts


def header_and_room(document: Document, size: int) -> tuple[Span | None, int]:
    """A table's header, unless it would take over half of a chunk, and the tokens left beside it."""
    with suppress(InputError):
        table = table_of(document)
        if table and table.heading and fits(table.heading, size // 2 - 1):
            return table.heading, size - token_cost(table.heading, size) - 1
    return None, size


def with_header(spans: Iterable[Span], header: Span | None) -> Iterator[Chunk]:
    """The spans, with the header for each that lies below it."""
    return (Chunk(span, header if header and header.end <= span.start else None) for span in spans)
