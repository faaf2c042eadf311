"""Choosing some of a context's documents, or lines of them."""

from bisect import bisect_left, bisect_right
from operator import gt

from ..errors import InputError, NotFoundError, choices
from ..text.corpus import LINE_BITS, Corpus, Document, Entry, Span
from ..text.globs import glob_matcher
from .display import counted

_REORDERED = (
    "This context's lines are not in their source's order. Count its own, without `source`."
)


def matching(corpus: Corpus, glob: str) -> Corpus:
    """The view of a corpus with the documents that a glob selects; there must be some."""
    matches = glob_matcher([glob])
    if entries := [entry for entry in corpus.entries if matches(entry.source)]:
        return corpus.only(entries)
    if any(matches(source) for entry in corpus.entries for source in entry.sources):
        raise InputError(
            "A timeline is one document. To keep some of its files, use the filter path."
        )
    sources = choices(glob, (entry.source for entry in corpus.entries), 8)
    raise NotFoundError(f"The glob '{glob}' matches no document. Sources: {sources}.")


def document_named(corpus: Corpus, source: str) -> Document:
    """The document with that source, or the only one whose source ends that way."""
    found = [e for e in corpus.entries if source in (e.source, e.file)] or [
        e
        for e in corpus.entries
        if f"/{e.file or e.source}".endswith(f"/{source}") or e.source.endswith(f"/{source}")
    ]
    if len(found) == 1:
        return Document(corpus, found[0])
    if len({entry.source for entry in found}) == 1:
        raise InputError(_REORDERED)
    sources = choices(source, (entry.source for entry in found or corpus.entries), 8)
    problem = "Several documents have" if found else "No document has"
    raise NotFoundError(f"{problem} the source '{source}'. Choose from: {sources}.")


def lines_between(corpus: Corpus, first: int, last: int, source: str | None) -> Span:
    """Some lines: by their numbers in a `source`, or else in the context. There must be some."""
    if source is None:
        span = corpus.whole.cut(corpus.index.line_start(first - 1), corpus.index.line_start(last))
        held = f"The context has {counted(corpus.whole.line_count, 'line')}"
    elif found := _in_timeline(corpus, first, last, source):
        span, held = found, f"The timeline holds lines of {source}"
    else:
        document = document_named(corpus, source)
        span = _between(document, first, last)
        if first == 1 and not document.whole.size:
            return span
        held = (
            f"The context holds {counted(document.whole.line_count, 'line')} of {document.source}"
        )
    if not span.size and (corpus.whole.size or first > 1):
        kept = " that passed a filter" if source and corpus.origins else ""
        raise InputError(f"{held}{kept}, and none in that range. Lines are numbered from 1.")
    return span


def _in_timeline(corpus: Corpus, first: int, last: int, source: str) -> Span | None:
    """From the first to the last of those lines of a timeline's source, with all that lies between."""
    for entry in (entry for entry in corpus.entries if entry.sources):
        if not any(f"/{own}".endswith(f"/{source}") for own in entry.sources):
            continue
        import numpy as np  # noqa: PLC0415

        named = document_named(corpus.only(map(Entry, entry.sources)), source).source
        whole, owner = Document(corpus, entry).whole, entry.sources.index(named) + 1
        numbers = np.asarray(whole.numbers()) - (owner << LINE_BITS)
        rows = np.flatnonzero((first <= numbers) & (numbers <= min(last, (1 << LINE_BITS) - 1)))
        edges = [rows[0], rows[-1] + 1] if len(rows) else [0, 0]
        above = corpus.index.lines_before(entry.start)
        return whole.cut(*(corpus.index.line_start(above + int(row)) for row in edges))
    return None


def _between(document: Document, first: int, last: int) -> Span:
    """The lines numbered `first` to `last` in the source, of those that the context holds."""
    index, origins = document.corpus.index, document.corpus.origins
    low = index.lines_before(document.entry.start)
    high = low + document.whole.line_count
    if origins is None:
        begin, stop = min(low + first - 1, high), min(low + last, high)
    else:
        if any(map(gt, origins[low:high], origins[low + 1 : high])):
            raise InputError(_REORDERED)
        begin = bisect_left(origins, first, low, high)
        stop = bisect_right(origins, last, low, high)
    return Span(
        document.corpus, *(min(index.line_start(n), document.entry.end) for n in (begin, stop))
    )
