"""Filters whose result is that of `re.search` on each line."""

import re
import warnings
from array import array
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from rlm_core import Corpus, Hits, InputError, LimitError, Span, TimeLimitError

from .workers import most_workers, run_in_workers

Seconds = Annotated[float, Field(gt=0, le=86_400)]

_LONGEST_PATTERN = 100_000
_BLOCKS_PER_WORKER = 4


def regex(
    corpus: Corpus, query: str, /, *, ignore_case: bool = False, timeout: Seconds = 40
) -> Iterator[Hits]:
    """Lines in which a Python regular expression matches."""
    flags = int(re.IGNORECASE) if ignore_case else 0
    _check(query, flags)
    all_ascii = corpus.index.characters[-1] == len(corpus.data)
    blocks = [
        (block.start, block.end, all_ascii or block.length == block.size)
        for run in corpus.runs()
        for block in run.blocks()
    ]
    count = min(most_workers(), -(-len(blocks) // _BLOCKS_PER_WORKER))
    source = str(corpus.path) if corpus.path else bytes(corpus.data)
    tasks = [("scan", source, query, flags, blocks[n::count], timeout) for n in range(count)]
    shares = run_in_workers(tasks)

    def focus(line: Span) -> int:
        block = line.start, line.end + 1, line.length == line.size
        try:
            ((offset,),) = run_in_workers([("locate", source, query, flags, [block], 2)])
        except TimeLimitError:
            return line.start
        return int(offset)

    for number in range(len(blocks)):
        if found := shares[number % count][number // count]:
            yield Hits(array("q", found), focus)


def substring(corpus: Corpus, query: str, /, *, ignore_case: bool = False) -> Iterator[Hits]:
    """Lines that hold the query as it is written."""
    if "\n" in query:
        raise InputError("The query holds a line break, but lines are searched one at a time.")
    return regex(corpus, re.escape(query), ignore_case=ignore_case)


def _check(pattern: str, flags: int) -> None:
    if len(pattern) > _LONGEST_PATTERN:
        raise LimitError(f"A pattern may have at most {_LONGEST_PATTERN:,} characters. Split it.")
    if found := re.search(r"\[\^?\[:[a-z]{4,6}:\]", pattern):
        raise InputError(
            rf"Python's re has no POSIX classes such as {found[0]}]. Use \d, \s, \w or [A-Za-z]."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern, flags)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"The pattern is not a valid Python regular expression: {error}. To look for the text "
            "as it is written, use the filter 'substring'."
        ) from None
