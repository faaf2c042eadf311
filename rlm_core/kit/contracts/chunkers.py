"""The contract that every chunker's spans are held to."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...cancellation import check_cancelled
from ...runtime import Runtime
from ...store.chunks import Chunk
from ...text.corpus import Corpus, Document, Span
from ...text.tokens import count_tokens, sample_tokens
from ..size_limited_groups import grouped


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


def run_chunker(
    runtime: Runtime, corpus: Corpus, chunker: str, options: Mapping[str, Any]
) -> Iterator[Chunk]:
    """The chunks that a chunker makes of every document. None of the text is left out."""
    component = runtime.registry.get("chunkers", chunker)
    with component.reporting_faults():
        valid = component.options.validate(options)
        try:
            for document in corpus.documents():
                yield from checked_chunks(document, component.function(document, **valid))
        except ContractError as error:
            raise component.fault(str(error)) from None


def merged(chunks: Iterable[Chunk], tokens: int) -> Iterator[Chunk]:
    """Neighbouring chunks joined, also across documents, into ones of at most `tokens` tokens."""

    def size(chunk: Chunk) -> int:
        named = chunk.span.corpus.entries[1:2]
        label = count_tokens(chunk.span.document.source) + 3 if named else 0
        return sum(map(sample_tokens, chunk.spans)) + label

    for group in grouped(chunks, tokens, size, lambda chunk: chunk.span.head(256).view):
        end = max(chunk.span.end for chunk in group)
        yield group[0]._replace(span=group[0].span._replace(end=end))
