"""Copying chosen lines out of a corpus, a block at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from rlm_core import Corpus, Entry, Hits, Packed, Span, line_ends

if TYPE_CHECKING:
    from numpy import int64
    from numpy.typing import NDArray

    Offsets = NDArray[int64]

_MOST_COPIED = 1 << 22


def select_lines(
    corpus: Corpus, hits: Iterable[Hits], *, keep: bool
) -> Iterator[tuple[Entry, Packed]]:
    """The lines that were hit, or with `keep=False` the others, in runs from one document each."""
    import numpy as np  # noqa: PLC0415

    starts = np.array([entry.start for entry in corpus.entries], np.int64)
    for block, offsets in _by_block(corpus, hits):
        if len(offsets) or not keep:
            edges = np.concatenate([[block.start], line_ends(block)])
            chosen = np.full(len(edges) - 1, not keep)
            chosen[edges.searchsorted(offsets, "right") - 1] = keep
            yield from _by_document(block, edges, np.flatnonzero(chosen), starts)


def _by_block(corpus: Corpus, hits: Iterable[Hits]) -> Iterator[tuple[Span, "Offsets"]]:
    import numpy as np  # noqa: PLC0415

    batches, ahead = iter(hits), np.zeros(0, np.int64)
    for block in Span(corpus, 0, len(corpus.data)).blocks():
        taken = [ahead]
        while not (len(taken[-1]) and taken[-1][-1] >= block.end) and (more := next(batches, None)):
            taken.append(np.asarray(more.offsets, np.int64))
        ahead = np.concatenate(taken) if taken[1:] else ahead
        count = ahead.searchsorted(block.end)
        yield block, ahead[:count]
        ahead = ahead[count:]
    deque(batches, 0)  # A filter checks its arguments even if there is no text.


def _by_document(
    block: Span, edges: "Offsets", lines: "Offsets", starts: "Offsets"
) -> Iterator[tuple[Entry, Packed]]:
    """Some of a block's `lines`. `edges` lie between all of them; documents begin at `starts`."""
    import numpy as np  # noqa: PLC0415

    corpus, view = block.corpus, memoryview(block.corpus.data)
    before = corpus.index.lines_before(block.start)
    owners = starts.searchsorted(edges[lines], "right") - 1
    if corpus.origins is not None:
        numbers = np.asarray(corpus.origins)[lines + before]
    else:
        begun = corpus.index.lines_before(block.document.entry.start) - before
        own = starts[owners]
        numbers = lines + 1 - np.where(own < block.start, begun, edges.searchsorted(own))
    # A run is of neighbouring lines in one document.
    firsts = np.flatnonzero((np.diff(lines, prepend=-2) > 1) | (np.diff(owners, prepend=-1) > 0))
    stops = np.append(firsts[1:], len(lines))[: len(firsts)]
    columns = owners[firsts], firsts, stops, edges[lines[firsts]], edges[lines[stops - 1] + 1]
    for owner, group in groupby(zip(*(c.tolist() for c in columns), strict=True), itemgetter(0)):
        entry, runs = corpus.entries[owner], list(group)
        # An enormous line, which can only be a block's last, is not copied.
        for part in filter(None, [runs[:-1], runs[-1:]] if block.size > _MOST_COPIED else [runs]):
            texts = [view[start : min(end, entry.end)] for *_, start, end in part]
            packed = numbers[part[0][1] : part[-1][2]].astype("q").tobytes()
            yield entry, (b"".join(texts) if texts[1:] else texts[0], packed)
