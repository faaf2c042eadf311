"""A search's matches, counted by document or by section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Literal

from rlm_core import Corpus, Document, Hits, LimitError, Result, Span, content_type, find_headings

By = Literal["source", "part", "section"]

_MOST_OUTLINED = 64 << 20
_LONGEST_TITLE = 80


def counts_by(corpus: Corpus, hits: Iterable[Hits], by: By) -> list[Result]:
    """A row for each stretch that has matches, in order, with its first and last matching line."""
    rows: dict[int, Result] = {}
    starts, titles = [0], list[str]()
    for batch in hits:
        offsets, at = batch.offsets, 0
        while at < len(offsets):
            if offsets[at] >= starts[-1]:
                document = corpus.document_at(offsets[at])
                sections = {document.entry.start: ""} | dict(_sections(document, by))
                starts = [*sections, corpus.index.line_end(document.entry.end - 1) + 1]
                titles = list(sections.values())
            number = bisect_right(starts, offsets[at]) - 1
            stop = bisect_left(offsets, starts[number + 1], at)
            first, last = (Span(corpus, offsets[n], offsets[n]).line for n in (at, stop - 1))
            row: Result = {"source": document.source} if corpus.complete().entries[1:] else {}
            row |= {} if by == "source" else {"section": titles[number]}
            row = rows.setdefault(starts[number], row | {"count": 0, "lines": [first, last]})
            row["count"], row["lines"][1], at = row["count"] + stop - at, last, stop
    return list(rows.values())


def _sections(document: Document, by: By) -> Iterator[tuple[int, str]]:
    """Where each heading or top-level definition starts, with its title under those above it."""
    if by == "source" or (kind := content_type(document)) not in ("text", "markdown", "code"):
        return
    if document.whole.size > _MOST_OUTLINED:
        raise LimitError(
            f"Sections are found in documents of up to 64 MiB; {document.source} is larger."
        )
    path: dict[int, str] = {}
    for offset, mark in find_headings(document.whole, kind):
        title = mark.decode().strip()
        level = title.startswith(("CHAP", "Chap")) if kind == "text" else 0
        if kind == "markdown" and (hashes := re.match(r"#+\s+", title)):
            level, title = hashes[0].count("#"), title[hashes.end() :]
        path = {n: above for n, above in path.items() if n < level} | {
            level: title[:_LONGEST_TITLE]
        }
        if by == "section" or len(path) == 1:
            yield offset, " > ".join(path.values())
