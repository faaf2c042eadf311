"""The contract that every chunker's spans are held to."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..cancellation import check_cancelled
from .corpus import Document, Span


class Chunk(NamedTuple):
    """A span with the `header` that it needs to be understood, such as a table's first row."""

    span: Span
    header: Span | None = None

    @property
    def spans(self) -> list[Span]:
        """What a reader is shown."""
        return [self.header, self.span] if self.header else [self.span]


class ContractError(ValueError):
    """A chunker's spans are wrong; the message continues a sentence about the chunker."""


def checked_chunks(document: Document, chunks: Iterable[Span | Chunk]) -> Iterator[Chunk]:
    """Pass on spans that are in range, in order, on character boundaries and leave out no text."""
    whole, data = document.whole, document.corpus.data
    latest = covered = whole.start
    for chunk in chunks:
        check_cancelled()
        span, header = chunk if isinstance(chunk, Chunk) else (chunk, None)
        if not isinstance(span, Span) or span.corpus is not document.corpus:
            raise ContractError(f"yielded {type(span).__name__}, not a span of the document")
        _, start, end = span
        if not whole.start <= start <= end <= whole.end:
            raise ContractError(f"yielded a span outside {document.source}")
        if start == end:
            continue
        if start < latest:
            raise ContractError(f"yielded spans out of order at {_place(span)}")
        if data[start] & 0xC0 == 0x80 or (end < whole.end and data[end] & 0xC0 == 0x80):
            raise ContractError(f"cut through a character near {_place(span)}")
        if start > covered:
            _require_blank(whole.cut(covered, start))
        latest, covered = start, max(covered, end)
        # A table sorted across files has its header in an earlier document.
        if header and not 0 <= header.start <= header.end <= whole.end:
            raise ContractError(f"yielded a header outside {document.source}")
        yield Chunk(span, header if header and header.size and header.end <= start else None)
    _require_blank(whole.cut(covered, whole.end))


def _require_blank(gap: Span) -> None:
    if not gap.blank:
        raise ContractError(f"left out text after {_place(gap)}: {gap.head(60).text!r}")


def _place(span: Span) -> str:
    return f"{span.document.source}:{span.line}"
