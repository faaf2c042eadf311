"""The chunker whose boundaries are set by content.

Every possible cut gets a priority from the text beside it. Going from the lowest priority to the
highest, a cut is dropped if the pieces on its two sides fit in one chunk. Whether a cut stays thus
depends only on its surroundings, never on where the document or the previous chunk began.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from rlm_core import Chunk, Count, Document, Span, check_cancelled, content_type, fit

from .packing import SIZE, cost, fits, safe_bytes
from .rows import RECORD_TYPES, headed, header_and_room, record_cuts

if TYPE_CHECKING:
    from .priorities import Finder


def stable(document: Document, /, *, size: Count = SIZE) -> Iterator[Chunk]:
    """At most `size` tokens in each chunk, cut so that an edit changes only the chunks around it."""
    whole = document.whole
    if fits(whole, size):
        return headed([whole], None)
    from . import priorities  # noqa: PLC0415 - It imports numpy.

    finders: list[Finder] = [priorities.at_lines, priorities.in_line]
    if content_type(document) in RECORD_TYPES:
        finders.insert(0, priorities.at(record_cuts(document)))
    header, room = header_and_room(document, size)
    return headed(_chunks(whole, finders, room), header)


def _chunks(span: Span, finders: Sequence["Finder"], size: int) -> Iterator[Span]:
    """Cut where the first finder allows, and turn to the next for a piece that is too large."""
    if not finders:
        yield from fit(span, size)
        return
    from .priorities import thinned  # noqa: PLC0415

    edges, ranks, costs = [span.start], [0], []
    for end, rank in thinned(span, finders[0](span), safe_bytes(size)):
        check_cancelled()
        piece = Span(span.corpus, edges[-1], end)
        if (needed := cost(piece, size)) <= size:
            costs.append(needed)
        else:
            parts = list(_chunks(piece, finders[1:], size))
            edges += [part.end for part in parts[:-1]]
            ranks += [0] * len(parts[:-1])
            costs += [cost(part, size) for part in parts]
        edges.append(end)
        ranks.append(rank)
    for start, end in pairwise(_survivors(ranks, costs, size)):
        yield Span(span.corpus, edges[start], edges[end])


def _survivors(ranks: list[int], costs: list[int], size: int) -> Iterator[int]:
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
