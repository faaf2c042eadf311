"""Finding a definition or a heading's text by its name, and folding long comments."""

import re
from collections.abc import Iterator

from rlm_core import (
    Corpus,
    Document,
    InputError,
    NotFoundError,
    Span,
    document_named,
    grammar_of,
    parse_code,
    parsed_ahead,
    pieces,
    section_name,
    sections,
)

_MOST_LISTED, _FEWEST_FOLDED = 12, 3
_NUMBER = re.compile(r"^[\d.]+\s+")


def section_named(corpus: Corpus, name: str, source: str | None) -> Span:
    """The lines of the one section that a match calls `name`, or whose last titles are that.

    A heading's number may be left out, and a `source` may be a file that has several documents.
    """
    if source:
        members = [entry for entry in corpus.entries if f"/{source}!/" in f"/{entry.source}"]
        corpus = corpus.only(members or [document_named(corpus, source).entry])
    words = [word.encode() for word in re.findall(r"\w+", name)]
    documents = (
        document
        for document in corpus.documents()
        if all(corpus.data.find(word, *document.whole[1:]) >= 0 for word in words)
    )
    found = [pair for document in parsed_ahead(documents) for pair in _stretches(document, name)]
    if not found:
        raise NotFoundError(
            f"No definition or heading is called '{name}'. Give the `section` of a match."
        )
    if found[1:]:
        listed = "; ".join(
            f"{span.document.source}, lines {span.line} to {span.line + span.line_count - 1} ({own})"
            for own, span in found[:_MOST_LISTED]
        )
        raise InputError(
            f"{len(found):,} sections are called '{name}'. Give the `source`, or the lines: {listed}."
        )
    return found[0][1]


def _stretches(document: Document, name: str) -> Iterator[tuple[str, Span]]:
    """Each with its whole name. In code, the overloads of a function are one."""
    whole, index, is_code = document.whole, document.corpus.index, bool(grammar_of(document))
    edges: dict[object, tuple[str, int, int]] = {}
    inside: tuple[str, ...] = ()
    key: object = None
    for offset, titles in [*sections(document), (whole.end, ())]:
        is_within = titles[: len(inside)] == inside and (is_code or titles != inside)
        if inside and not is_within:
            edges[key], inside = (*edges[key][:2], offset), ()
        tails = (section_name(document, titles[n:]) for n in range(len(titles)))
        if not inside and any(name in (tail, _NUMBER.sub("", tail)) for tail in tails):
            inside, key = titles, titles if is_code else offset
            edges.setdefault(key, (section_name(document, titles), offset, offset))
    for own, start, end in edges.values():
        yield own, whole.cut(index.line_begin(start), index.line_end(max(end - 1, start)) + 1)


def folded_lines(part: Span) -> Iterator[tuple[int, int]]:
    """The long comments and strings in a part of one document, each without its first line.

    They are given as the index of a line in the part, and that of the line after the last.
    """
    if not grammar_of(part.document):
        return
    data, index = part.corpus.data, part.corpus.index
    near = (
        piece
        for piece in pieces(part.document)
        if piece.start < part.end and part.start < piece.end
    )
    above = index.lines_before(part.start)
    for piece, _, edges in filter(None, parse_code(near)):
        for start, end in zip(edges[::2], edges[1::2], strict=False):
            inner = part.cut(piece.start + start, min(piece.start + end, part.end) - 1)
            first, last = (index.lines_before(at) - above for at in inner[1:])
            has_code_after = data[inner.end + 1 : index.line_end(inner.end)].strip()
            if (after := last + (not has_code_after)) - first > _FEWEST_FOLDED:
                yield first + 1, after
