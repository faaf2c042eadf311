"""A search's matches, counted by document or by section."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from rlm_core import (
    LINE_BITS,
    Corpus,
    Document,
    Hits,
    Result,
    Span,
    grammar_of,
    line_ends,
    prepare_sections,
    section_name,
    sections,
)

By = Literal["source", "part", "section"]


def counts_by(corpus: Corpus, hits: Iterable[Hits], by: By) -> list[Result]:
    """A row for each stretch that has matches, in order, with its first and last matching line.

    In code, all the stretches of one definition make one row.
    """
    if by == "source" and any(entry.sources for entry in corpus.entries):
        return _counts_in_timeline(corpus, hits)
    rows: dict[object, Result] = {}
    starts, titles, is_code = [0], list[str](), False
    for batch in hits:
        offsets, at = batch.offsets, 0
        prepare_sections(_firsts(corpus, offsets) if by != "source" else ())
        while at < len(offsets):
            if offsets[at] >= starts[-1]:
                document = corpus.document_at(offsets[at])
                titled = {document.entry.start: ""} | dict(_sections(document, by))
                starts = [*titled, corpus.index.line_end(document.entry.end - 1) + 1]
                titles, is_code = list(titled.values()), bool(grammar_of(document))
            number = bisect_right(starts, offsets[at]) - 1
            stop = bisect_left(offsets, starts[number + 1], at)
            first, last = (Span(corpus, offsets[n], offsets[n]).line for n in (at, stop - 1))
            row: Result = {"source": document.source} if corpus.complete().entries[1:] else {}
            row |= {} if by == "source" else {"section": titles[number]}
            key = (starts[0], titles[number]) if is_code else starts[number]
            row = rows.setdefault(key, row | {"count": 0, "lines": [first, last]})
            row["count"], row["lines"][1], at = row["count"] + stop - at, last, stop
    return list(rows.values())


def _firsts(corpus: Corpus, offsets: Sequence[int]) -> Iterator[Span]:
    """The first match in each document."""
    at = 0
    while at < len(offsets):
        yield (first := Span(corpus, offsets[at], offsets[at]))
        at = bisect_left(offsets, first.document.entry.end, at + 1)


def _counts_in_timeline(corpus: Corpus, hits: Iterable[Hits]) -> list[Result]:
    """There a source's lines are not one stretch."""
    import numpy as np  # noqa: PLC0415

    offsets = np.concatenate(
        [np.zeros(0, np.int64), *(np.asarray(b.offsets, np.int64) for b in hits)]
    )
    rows = []
    for document in corpus.documents():
        whole = document.whole
        own = offsets[slice(*offsets.searchsorted(whole[1:]))]
        numbers = np.sort(np.asarray(whole.numbers())[line_ends(whole).searchsorted(own, "right")])
        for group in (
            np.split(numbers, np.flatnonzero(np.diff(numbers >> LINE_BITS)) + 1) if len(own) else ()
        ):
            source, lines = document.entry.source_of(group[0]), group[[0, -1]] % (1 << LINE_BITS)
            rows.append({"source": source, "count": len(group), "lines": lines.tolist()})
    return rows


def _sections(document: Document, by: By) -> Iterator[tuple[int, str]]:
    is_code = grammar_of(document)
    for offset, titles in sections(document) if by != "source" else ():
        if by == "section" or len(titles) <= 1 or is_code:
            yield offset, section_name(document, titles if by == "section" else titles[:1])
