"""The `regex` chunker."""

import math
import re
from collections.abc import Iterator

from rlm_core import Count, Document, Offset, Seconds, Span, UserPattern

from .by_count import windows
from .pattern_tasks import match_starts

# Text is searched a block at a time. A match may reach this many bytes past its block.
_REACH = 1 << 16


def regex(
    document: Document,
    /,
    *,
    pattern: str,
    size: Count = 1,
    overlap: Offset = 0,
    timeout: Seconds = 5,
) -> Iterator[Span]:
    """Start a section at each match of `pattern`, and put `size` sections in each chunk."""
    compiled = UserPattern(pattern, re.MULTILINE, timeout=math.inf)
    return windows(document.whole, _starts(document.whole, compiled, timeout), size, overlap)


def _starts(whole: Span, pattern: UserPattern, timeout: float) -> Iterator[list[int]]:
    """The sections' starts in each block. `timeout` is for one block."""
    resume = whole.start
    for block in whole.blocks():
        offset = max(resume, block.start)
        window = whole.cut(block.start - _REACH, block.end + _REACH)
        arguments = window.text, window.cut(window.start, offset).length, offset, block.end
        seconds = timeout * (1 + (block.size >> 22))
        starts, resume = next(pattern.map(match_starts, [(seconds, arguments)]))
        # An empty match and a longer one may start at the same place.
        yield [start for start in dict.fromkeys(starts) if start > whole.start]
