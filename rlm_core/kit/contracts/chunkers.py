"""The contract that every chunker's spans are held to."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from ...cancellation import check_cancelled
from ...runtime import Runtime
from ...store.chunks import Chunk
from ...text.corpus import Corpus, Document, Span
from ...text.tokens import count_tokens, sample_tokens
from ..chunker_task import chunk_offsets
from ..size_limited_groups import grouped
from ..worker_map import map_in_workers

_Chunker = TypeVar("_Chunker", bound=Callable[..., Any])

# Less than this is cut sooner than the workers start.
_LEAST_SHARED_BYTES = 4 << 20
_TOO_SLOW = "Cutting a file ran out of time. Use the chunker 'tokens'."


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


def on_all_cores(is_slow: Callable[..., bool]) -> Callable[[_Chunker], _Chunker]:
    """Have a chunker cut some documents in worker processes: where `is_slow(document, **options)`.

    Of those it must make plain spans, from only their text, source and type. It must be at the
    top level of its module, and its options must be values that `marshal` can write.
    """

    def mark(chunker: _Chunker) -> _Chunker:
        chunker.is_slow = is_slow  # type: ignore[attr-defined]
        return chunker

    return mark


def _cut_all(
    corpus: Corpus, chunker: Callable[..., Any], options: Mapping[str, Any]
) -> Iterator[tuple[Document, Iterable[Span | Chunk]]]:
    is_slow = getattr(chunker, "is_slow", None)
    slow = [d for d in corpus.documents() if is_slow(d, **options)] if is_slow else []
    if sum(document.whole.size for document in slow) < _LEAST_SHARED_BYTES:
        slow = []
    name = (chunker.__module__, chunker.__name__) if slow else None
    calls = ((bytes(d.whole.view), d.source, d.entry.kind, name, dict(options)) for d in slow)
    shared = {document.whole for document in slow}
    offsets = map_in_workers(chunk_offsets, calls, _TOO_SLOW)
    for document in corpus.documents():
        if document.whole in shared:
            base = document.entry.start
            yield document, [Span(corpus, base + start, base + end) for start, end in next(offsets)]
        else:
            yield document, chunker(document, **options)


def run_chunker(
    runtime: Runtime, corpus: Corpus, chunker: str, options: Mapping[str, Any]
) -> Iterator[Chunk]:
    """The chunks that a chunker makes of every document. None of the text is left out."""
    component = runtime.registry.get("chunkers", chunker)
    with component.reporting_faults():
        valid = component.options.validate(options)
        try:
            for document, chunks in _cut_all(corpus, component.function, valid):
                yield from checked_chunks(document, chunks)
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
