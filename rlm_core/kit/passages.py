"""Cutting a document into passages that follow its structure."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from ..text.corpus import Document, Span
from .code.definitions import definitions
from .code.grammars import grammar_of
from .formats.json_text import unescaped
from .sections import header_of, section_of, sections
from .size_limited_groups import split

PASSAGE_BYTES = 900
_LONGEST_WHOLE_LINE = 2 * PASSAGE_BYTES
_LONGEST_WHOLE_FUNCTION = 8000
_WORD = re.compile(rb"[\w\x80-\xff]")
_UNESCAPED_AT_ONCE = 1 << 20
_GAP = re.compile(rb"[^A-Za-z0-9\\\x80-\xff]")
_BLANK_LINES = re.compile(rb"(?>[ \t]*+\n)*+")


def passages(document: Document) -> Iterator[Span]:
    """None crosses a heading or a page. A heading with only deeper ones under it is in none."""
    if grammar_of(document):
        yield from _code_passages(document)
        return
    whole, paths = document.whole, dict(sections(document))
    for start, end in pairwise(sorted({whole.start, *paths, *_page_starts(document), whole.end})):
        part, path = Span(whole.corpus, start, end), paths.get(start, ())
        is_parent = 0 < len(path) < len(paths.get(end, ())) and part.size < PASSAGE_BYTES
        if not (is_parent and part.text.strip("#=- \n") == path[-1]):
            yield from _split_part(part, has_heading=bool(path))


def place_of(passage: Span) -> str:
    """The heading path and the table header, which count among a passage's words."""
    return f"{section_of(passage)}\n{header_of(passage)[:PASSAGE_BYTES]}"


def _code_passages(document: Document) -> Iterator[Span]:
    """Each function whole, with those inside it. The rest is cut as text is, within its section."""
    whole, done = document.whole, 0
    functions = {
        each.start: each.end
        for each in reversed(definitions(document))
        if each.kind in ("function", "method", "constructor")
        and each.end - each.start <= _LONGEST_WHOLE_FUNCTION
    }
    for start, end in pairwise(sorted({whole.start, *dict(sections(document)), whole.end})):
        if start < done:
            continue
        if start in functions:
            yield _trimmed(Span(whole.corpus, start, done := functions[start]))
        elif _WORD.search(whole.corpus.data, start, end):
            yield from _split_part(Span(whole.corpus, start, end), has_heading=False)


def split_line(line: Span, size: int) -> Iterator[Span]:
    """Cut at sentences, or else between words. In JSON, no cut falls inside an escape."""
    for part in _split_text(line, _UNESCAPED_AT_ONCE):
        view, source = unescaped(part)
        yield from map(source, _split_text(view, size))


def _split_text(line: Span, size: int) -> Iterator[Span]:
    while line.size:
        piece = next(split(line, size))
        if (last := piece.text[-1]).isalnum() or last == "\\":
            gap = _GAP.search(line.corpus.data, piece.end, min(piece.end + size, line.end))
            piece = line.cut(line.start, gap.end()) if gap else piece
        yield piece
        line = line.cut(piece.end, line.end)


def _page_starts(document: Document) -> Iterator[int]:
    if pages := document.entry.pages:
        index, numbers = document.corpus.index, document.whole.numbers()
        before = index.lines_before(document.entry.start)
        for line in pages:
            if (at := bisect_left(numbers, line)) < len(numbers):
                yield index.line_start(before + at)


def _split_part(part: Span, *, has_heading: bool) -> Iterator[Span]:
    """Cut at paragraphs, or else lines. A heading stays with the line that follows it."""
    corpus, start, stop = part
    data = corpus.data

    def past_blank_lines(offset: int) -> int:
        return blank.end() if (blank := _BLANK_LINES.match(data, offset, stop)) else offset

    body = past_blank_lines(min(corpus.index.line_end(start), stop)) if has_heading else start
    while (start := past_blank_lines(start)) < stop:
        end, limit = stop, start + PASSAGE_BYTES
        if limit < stop and (end := data.rfind(b"\n\n", limit - PASSAGE_BYTES // 2, limit)) < 0:
            end = data.rfind(b"\n", max(start, body), limit)
        if end < 0:
            end = min(corpus.index.line_end(limit), stop)
        passage = Span(corpus, start, end)
        if passage.size > _LONGEST_WHOLE_LINE:
            yield from map(_trimmed, split_line(passage, PASSAGE_BYTES))
        else:
            yield _trimmed(passage)
        start = end


def _trimmed(span: Span) -> Span:
    corpus, start, end = span
    return Span(corpus, start, start + len(corpus.data[start:end].rstrip()))
