"""The contract that every chunker's spans are held to."""

from collections.abc import Iterable, Iterator

from .corpus import Document, Span


class ContractError(ValueError):
    """A chunker's spans are wrong; the message continues a sentence about the chunker."""


def checked_chunks(document: Document, spans: Iterable[Span]) -> Iterator[Span]:
    """Pass on spans that are in range, in order, on character boundaries and leave out no text."""
    whole, data = document.whole, document.corpus.data
    latest = covered = whole.start
    for span in spans:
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
        yield span
    _require_blank(whole.cut(covered, whole.end))


def _require_blank(gap: Span) -> None:
    if not gap.blank:
        raise ContractError(f"left out text after {_place(gap)}: {gap.head(60).text!r}")


def _place(span: Span) -> str:
    return f"{span.document.source}:{span.line}"
