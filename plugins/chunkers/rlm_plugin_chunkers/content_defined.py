"""Content-defined chunking, for the `stable` chunker.

Every possible cut gets a priority from the text beside it. Going from the lowest priority to the
highest, a cut is dropped if the pieces on its two sides fit in one chunk. Whether a cut stays thus
depends only on its surroundings, never on where the document or the previous chunk began.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from rlm_core import Span, check_cancelled, fit, line_ends

from .by_tokens import safe_bytes, token_cost

Numbers = NDArray[np.int64]
# Some cuts, and how natural a break each one is, from 0 to 7.
Batch = tuple[Numbers, Numbers | int]
CutFinder = Callable[[Span], Iterable[Batch]]

_BLOCK, _BATCH = 1 << 20, 1 << 15
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_CONTEXT = 6


def stable_chunks(whole: Span, record_cuts: Sequence[int] | None, size: int) -> Iterator[Span]:
    """Cut between records if there are any, else between lines, and only then inside a line."""
    finders: list[CutFinder] = [_line_cuts, _cuts_within_lines]
    if record_cuts is not None:
        batches = np.split(np.asarray(record_cuts, np.int64), range(0, len(record_cuts), _BATCH))
        finders.insert(0, lambda _: ((cuts, 0) for cuts in batches))
    return _chunks(whole, finders, size)


def _chunks(span: Span, finders: Sequence[CutFinder], size: int) -> Iterator[Span]:
    """Cut where the first finder allows, and turn to the next for a piece that is too large."""
    if not finders:
        yield from fit(span, size)
        return
    edges, ranks, costs = [span.start], [0], []
    for end, rank in _candidate_cuts(span, finders[0](span), safe_bytes(size)):
        check_cancelled()
        piece = Span(span.corpus, edges[-1], end)
        if (needed := token_cost(piece, size)) <= size:
            costs.append(needed)
        else:
            parts = list(_chunks(piece, finders[1:], size))
            edges += [part.end for part in parts[:-1]]
            ranks += [0] * len(parts[:-1])
            costs += [token_cost(part, size) for part in parts]
        edges.append(end)
        ranks.append(rank)
    for start, end in pairwise(_kept_cuts(ranks, costs, size)):
        yield Span(span.corpus, edges[start], edges[end])


def _kept_cuts(ranks: list[int], costs: list[int], size: int) -> Iterator[int]:
    """The numbers of the cuts that stay. `costs[n]` is the tokens between cuts `n` and `n + 1`."""
    last, total = len(costs), list(accumulate(costs, initial=0))
    before, after = list(range(-1, last)), list(range(1, last + 2))
    for cut in sorted(range(1, last), key=ranks.__getitem__):
        if total[after[cut]] - total[before[cut]] <= size:
            after[before[cut]], before[after[cut]] = after[cut], before[cut]
    cut = 0
    while cut <= last:
        yield cut
        cut = after[cut]


def _line_cuts(span: Span) -> Iterator[Batch]:
    """Line starts: best after a blank line and at the left margin, as definitions start."""
    data = np.frombuffer(span.corpus.data, np.uint8)
    for block in span.blocks():
        cuts = line_ends(block)
        cuts = cuts[cuts < span.end]
        first = data[cuts]
        flush = ~np.isin(first, list(b" \t})]"))
        filled, after_blank = first != ord("\n"), data[cuts - 2] == ord("\n")
        yield cuts, filled * (1 + flush + 2 * after_blank)


def _cuts_within_lines(span: Span) -> Iterator[Batch]:
    """Sentence starts, some word starts, and a few other places for text that has neither."""
    data = np.frombuffer(span.corpus.data, np.uint8)
    for start in range(span.start + 8, span.end, _BLOCK):
        end = min(start + _BLOCK, span.end)
        # The eight bytes before each offset, as one number.
        behind = np.ndarray(end - start, "<u8", span.view, start - 8 - span.start, (1,))
        dice = _hashed(behind) >> np.uint64(56)
        word = data[start - 1 : end - 1] == ord(" ")
        sentence = word & (data[start - 2 : end - 2] == ord("."))
        sentence |= behind >> np.uint64(40) == int.from_bytes("。".encode(), "little")
        chosen = (sentence | (word & (dice < 32)) | (dice < 2)) & (data[start:end] & 0xC0 != 0x80)
        found = np.flatnonzero(chosen)
        yield found + start, word[found] + 2 * sentence[found]


def _candidate_cuts(span: Span, batches: Iterable[Batch], reach: int) -> Iterator[tuple[int, int]]:
    """Each cut with its priority, and the span's end, less cuts that are sure to be dropped.

    Any `reach` bytes fit in a chunk.
    """
    kept = [(np.array([span.start]), np.array([0]))]
    kept += [_drop_weak_cuts(cuts, ranks, reach) for cuts, ranks in _with_priorities(span, batches)]
    kept.append((np.array([span.end]), np.array([0])))
    cuts, ranks = map(np.concatenate, zip(*kept, strict=True))
    cuts, ranks = _drop_weak_cuts(cuts, ranks, reach)
    return zip(cuts[1:].tolist(), ranks[1:].tolist(), strict=True)


def _with_priorities(span: Span, batches: Iterable[Batch]) -> Iterator[tuple[Numbers, Numbers]]:
    """A priority is the break's grade, then a hash of the piece after it, then of those before."""
    view, history = memoryview(span.corpus.data), np.zeros(_CONTEXT, np.uint64)
    filled = (batch for batch in batches if len(batch[0]))
    for (cuts, grades), (following, _) in pairwise(chain(filled, [(np.array([span.end]), 0)])):
        check_cancelled()
        edges = [*cuts.tolist(), int(following[0])]
        hashes = _hashed(np.array([crc32(view[a:b]) for a, b in pairwise(edges)], np.uint64))
        history = np.concatenate([history[-_CONTEXT:], hashes])
        context = np.zeros(len(cuts), np.uint64)
        for back in range(_CONTEXT):
            context = (context ^ history[back : back + len(cuts)]) * _MIXER
        own, earlier = (hashes >> 36).astype(np.int64), (context >> 36).astype(np.int64)
        yield cuts, grades << 56 | own << 28 | earlier


def _hashed(values: NDArray[Any]) -> NDArray[np.uint64]:
    mixed: NDArray[np.uint64] = values * _MIXER
    mixed ^= mixed >> np.uint64(32)
    mixed *= _MIXER
    return mixed


def _drop_weak_cuts(cuts: Numbers, ranks: Numbers, reach: int) -> tuple[Numbers, Numbers]:
    """Drop, until none is left, each cut that is below two neighbours within `reach` of each other."""
    while True:
        low = (ranks[1:-1] <= ranks[:-2]) & (ranks[1:-1] <= ranks[2:])
        doomed = np.flatnonzero(low & (cuts[2:] - cuts[:-2] <= reach)) + 1
        # Of equal neighbours, as in a run of identical lines, only every other one may go at once.
        heads = np.maximum.accumulate(np.where(np.diff(doomed, prepend=-1) > 1, doomed, 0))
        doomed = doomed[(doomed - heads) % 2 == 0]
        if not len(doomed):
            return cuts, ranks
        cuts, ranks = np.delete(cuts, doomed), np.delete(ranks, doomed)
