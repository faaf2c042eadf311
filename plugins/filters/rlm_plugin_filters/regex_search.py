"""The `regex` and `substring` filters, whose result is that of `re.search` on each line."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any

from rlm_core import (
    Corpus,
    Hits,
    InputError,
    Seconds,
    Span,
    TimeLimitError,
    UserPattern,
    json_ranges,
)

from .scanner import LONG_LINE, search_block

# No reasonable pattern needs this share of a search's time for one megabyte.
_SHARE_PER_MEGABYTE = 1 / 8
_FOCUS_SECONDS, _FOCUS_SECONDS_IN_JSON = 2, 20
_ADVICE = "To look for the text exactly as it is written, use the filter 'substring'."


def regex(
    corpus: Corpus, query: str, /, *, ignore_case: bool = False, timeout: Seconds = 40
) -> Iterator[Hits]:
    """Find the lines in which a Python regular expression matches."""
    pattern = partial(UserPattern, query, re.IGNORECASE if ignore_case else 0, advice=_ADVICE)
    source = str(corpus.path) if corpus.path else bytes(corpus.data)
    all_ascii = corpus.index.characters[-1] == len(corpus.data)
    json = json_ranges(corpus)
    located: list[int] = []  # In an enormous line, the offset is that of the match.

    def search(method: str, blocks: list[Span], seconds: float) -> Iterator[Any]:
        def call(block: Span) -> tuple[float, tuple[Any, ...]]:
            limit = seconds * _SHARE_PER_MEGABYTE * max(1, block.size >> 20)
            is_ascii = all_ascii or block.length == block.size
            return limit, (
                query,
                method,
                source,
                (block.start, block.end, is_ascii, _json_in(block, json)),
            )

        return pattern(timeout=seconds).map(search_block, map(call, blocks))

    def focus(line: Span) -> int:
        if known := [offset for offset in located if line.start < offset < line.end]:
            return known[0]
        line = line._replace(end=line.end + 1)
        try:
            seconds = _FOCUS_SECONDS_IN_JSON if _json_in(line, json) else _FOCUS_SECONDS
            return int(*search("locate", [line], seconds))
        except TimeLimitError:
            return line.start

    blocks = [block for run in corpus.runs() for block in run.blocks()]
    for block, offsets in zip(blocks, search("scan", blocks, timeout), strict=True):
        if found := array("q", offsets):
            located += found[-1:] if block.size > LONG_LINE else ()
            yield Hits(found, focus)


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
    corpus: Corpus, query: str, /, *, ignore_case: bool = False, timeout: Seconds = 40
) -> Iterator[Hits]:
    """Find the lines that contain the query exactly as it is written."""
    if "\n" in query:
        raise InputError("The query contains a line break, but lines are searched one at a time.")
    return regex(corpus, re.escape(query), ignore_case=ignore_case, timeout=timeout)
