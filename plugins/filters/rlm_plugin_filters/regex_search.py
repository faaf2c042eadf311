"""The `regex` and `substring` filters, whose result is that of `re.search` on each line."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from rlm_core import (
    Corpus,
    CountableHits,
    Hits,
    InputError,
    Ranking,
    Seconds,
    Span,
    TimeLimitError,
    UserPattern,
    check_cancelled,
    json_ranges,
)

from .scanner import LONG_LINE, search_block
from .scanner.multiline import matches_in, needs_line_break

# No reasonable pattern needs this share of a search's time for one megabyte.
_SHARE_PER_MEGABYTE = 1 / 8
_FOCUS_SECONDS, _FOCUS_SECONDS_IN_JSON = 2, 20
_BYTES_AROUND, _BLOCK = 250, LONG_LINE * 15 // 16
_ADVICE = "To look for the text exactly as it is written, use the filter 'substring'."


def regex(
    corpus: Corpus,
    query: str,
    /,
    *,
    ignore_case: bool = False,
    multiline: bool = False,
    timeout: Seconds = 40,
) -> CountableHits | Ranking:
    """Find the lines in which a Python regular expression matches.

    The result is that of `re.search` on each line. A line of JSON also matches with its escapes
    replaced by their characters. With `multiline`, the pattern runs on each whole document, at the
    speed of `re`, and the total counts matches. No megabyte may take over an eighth of `timeout`.
    """
    flags = re.IGNORECASE * ignore_case | re.MULTILINE * multiline
    pattern = partial(UserPattern, query, flags, advice=_ADVICE)
    checked = pattern(timeout=timeout)
    if multiline:
        return _across_lines(corpus, query, checked, timeout)
    if ("\n" in query or "\\" in query) and needs_line_break(checked.parsed):
        raise InputError(
            "The pattern needs a line break, but lines are searched one at a time. Set `multiline` "
            "to match across lines, or use $ for a line's end."
        )
    return CountableHits(partial(_by_line, corpus, query, pattern, timeout))


def _source(corpus: Corpus) -> str | bytes:
    return str(corpus.path) if corpus.path else bytes(corpus.data)


def _across_lines(corpus: Corpus, query: str, pattern: UserPattern, timeout: float) -> Ranking:
    """Each match with the rest of its lines, in the text's order. Those that share a line are one."""
    source, json = _source(corpus), {start for start, _ in json_ranges(corpus)}
    documents = [
        (whole.start, whole.end, whole.length == whole.size, whole.start in json)
        for document in corpus.documents()
        if (whole := document.whole).size
    ]
    groups = (list(group) for _, group in groupby(documents, lambda each: each[0] >> 20))
    offsets = array(
        "q", b"".join(pattern.map(matches_in, ((timeout, (query, source, g)) for g in groups)))
    )
    spans: list[Span] = []
    for start, end in zip(offsets[::2], offsets[1::2], strict=True):
        check_cancelled()
        last = corpus.index.line_end(max(start, end - 1))
        lines = Span(corpus, corpus.index.line_begin(start), last)
        shown = lines.cut(start - _BYTES_AROUND, end + _BYTES_AROUND)
        if spans and start <= spans[-1].end:
            shown = Span(corpus, spans[-1].start, max(shown.end, spans.pop().end))
        spans.append(shown)
    return Ranking(
        len(spans), lambda count: [(0.0, span) for span in spans[:count]], unit="matches"
    )


def _by_line(
    corpus: Corpus, query: str, pattern: Callable[..., UserPattern], timeout: float, wanted: int
) -> Iterator[Hits]:
    all_ascii = corpus.index.characters[-1] == len(corpus.data)
    source, json = _source(corpus), json_ranges(corpus)
    located: list[int] = []  # In an enormous line, the offset is that of the match.

    def search(listed: int | None, blocks: list[Span], seconds: float) -> Iterator[Any]:
        def call(block: Span) -> tuple[float, tuple[Any, ...]]:
            # Calls with the same limit share a watchdog, which takes a while to start.
            limit = seconds * _SHARE_PER_MEGABYTE * max(1, round(block.size / 2**20))
            is_ascii = all_ascii or block.length == block.size
            where = block.start, block.end, is_ascii, _json_in(block, json)
            return limit, (query, listed, source, where)

        return pattern(timeout=seconds).map(search_block, map(call, blocks))

    def focus(line: Span) -> int:
        if known := [offset for offset in located if line.start < offset < line.end]:
            return known[0]
        line = line._replace(end=line.end + 1)
        try:
            seconds = _FOCUS_SECONDS_IN_JSON if _json_in(line, json) else _FOCUS_SECONDS
            return int(*search(None, [line], seconds))
        except TimeLimitError:
            return line.start

    blocks = [block for run in corpus.runs() for block in run.blocks(_BLOCK)]
    for block, (offsets, unlisted) in zip(
        blocks, search(wanted or 1, blocks, timeout), strict=True
    ):
        if found := array("q", offsets):
            located += found[-1:] if block.size > LONG_LINE else ()
            yield Hits(found, focus, unlisted)


def _json_in(block: Span, ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The share that a block has of each range, with its last line feed."""
    first = bisect_right(ranges, block.start, key=itemgetter(1))
    last = bisect_left(ranges, block.end, key=itemgetter(0))
    line_end = block.corpus.index.line_end
    return [
        (max(start, block.start), block.end if end >= block.end else line_end(end - 1) + 1)
        for start, end in ranges[first:last]
        if end > start
    ]


def substring(
    corpus: Corpus,
    query: str,
    /,
    *,
    ignore_case: bool = False,
    multiline: bool = False,
    timeout: Seconds = 40,
) -> CountableHits | Ranking:
    """Find the lines that contain the query exactly as it is written."""
    if "\n" in query and not multiline:
        raise InputError("The query contains a line break. Set `multiline` to match across lines.")
    return regex(
        corpus, re.escape(query), ignore_case=ignore_case, multiline=multiline, timeout=timeout
    )
