"""The templates of one or more texts, and that of each line."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rlm_core import LEVELS, Corpus, Events, Span, TableReading, logs_in, segments

from .digest_types import ERROR, NORMAL, WARNING, Template
from .event_stream import Numbers
from .grouping import MARKS, Groups
from .masking import BLOCK, mask_lines, masked_blocks
from .patterns import ANY, REST, display_text, pattern_of

_SEVERITIES = np.array(
    [{"error": ERROR, "warning": WARNING}.get(level or "", NORMAL) for level in LEVELS], np.int8
)


class Log(NamedTuple):
    """The events of one source. `lines` counts the corpus's lines before each."""

    events: Events
    lines: Numbers
    levels: Numbers


def read_logs(corpus: Corpus) -> list[Log]:
    """The events of each source that has any."""
    logs, before = [], 0
    for document in corpus.documents():
        with TableReading().active():  # What is kept must not depend on a caller's options.
            found = logs_in(document)
        for events in filter(len, found):
            lines = events.rows + before if before else events.rows
            logs.append(Log(events, lines, _SEVERITIES[events.levels]))
        before += document.whole.line_count
    return logs


def find_templates(*texts: tuple[Corpus, Sequence[Log]]) -> tuple[list[Template], list[Numbers]]:
    """The templates that some texts share, the most frequent first, and those of each text's lines.

    A template's `offset` is as if the texts stood one after another.
    """
    groups, found = Groups(), []
    shifts = list(accumulate((len(corpus.data) for corpus, _ in texts), initial=0))
    for (corpus, logs), shift in zip(texts, shifts, strict=False):
        size, done = sum(each.whole.line_count for each in corpus.documents()), 0
        levels, numbers = np.zeros(size, np.int8), np.empty(size, np.int32)
        for log in logs:
            levels[log.lines] = log.levels
        for segment in segments(corpus):
            for block, masked in zip(segment.blocks(BLOCK), masked_blocks(segment), strict=True):
                own = groups.add(block, masked, levels[done:], shift)
                numbers[done : (done := done + len(own))] = own
        found.append(numbers)
    groups.finish()
    live = sorted(groups.live.items(), key=lambda g: (-groups.counts[g[1]], groups.firsts[g[1]]))
    ranks = np.zeros(len(groups.counts), np.int32)
    ranks[[group for _, group in live]] = range(len(live))
    ranks = ranks[groups.merged_into()]
    by_line, opening = [ranks[numbers] for numbers in found], np.zeros(len(live), np.int64)
    for (_, logs), numbers in zip(texts, by_line, strict=True):
        opens = np.zeros(len(numbers), np.bool_)
        for log in logs:
            opens[log.lines] = True
        opening += np.bincount(numbers[opens], minlength=len(live))
    templates = []
    for (((mark, *_), pattern), group), events in zip(live, opening.tolist(), strict=True):
        count, offset = groups.counts[group], groups.firsts[group]
        text = bisect_right(shifts, offset) - 1
        shown = _display_text(pattern, texts[text][0], offset - shifts[text])
        level, loose = MARKS.index(mark), pattern.endswith(REST)
        templates.append(Template(shown, count, offset, level, loose, count - events))
    return templates, by_line


def _display_text(pattern: bytes, corpus: Corpus, offset: int) -> str:
    if ANY not in pattern:
        return display_text(pattern, pattern)
    line = Span(corpus, offset, corpus.line_at(offset).end)
    return display_text(pattern, pattern_of(mask_lines(line)[0]))
