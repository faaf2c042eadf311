"""The matches of several queries as one result."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from ..runtime import Runtime
from ..text.corpus import Corpus, Span
from .contracts.filters import Hits, Matches, Ranking, as_hits, run_filter
from .line_offsets import line_ends

_DEPTH = 1000
# The usual 60 would put what is middling for two queries above the best match of either.
_RANK_OFFSET = 5


@contextmanager
def run_queries(  # noqa: PLR0913
    runtime: Runtime,
    corpus: Corpus,
    filter: str,
    query: str | Sequence[str],
    options: Mapping[str, Any],
    *,
    ranked: bool = True,
) -> Iterator[Matches]:
    """As `run_filter`, for one query or several: fused rankings, or the lines that any matches."""
    with ExitStack() as stack:
        found = [
            stack.enter_context(run_filter(runtime, corpus, filter, each, options))
            for each in ([query] if isinstance(query, str) else dict.fromkeys(query))
        ]
        rankings = [matches for matches in found if isinstance(matches, Ranking)]
        if ranked and len(rankings) == len(found):
            yield fuse(rankings)
        else:
            yield _Union(corpus, found, _notes(rankings)) if found[1:] else found[0]


@dataclass(frozen=True)
class _Union:
    """The lines that any query matches, with the `note` of those that were ranked."""

    corpus: Corpus
    found: Sequence[Matches]
    note: str

    def __iter__(self) -> Iterator[Hits]:
        return _union(self.corpus, self.found)


def _notes(rankings: Sequence[Ranking]) -> str:
    return " ".join(dict.fromkeys(ranking.note for ranking in rankings if ranking.note))


def fuse(rankings: Sequence[Ranking], depth: int = _DEPTH) -> Ranking:
    """One ranking by reciprocal rank, from the best `depth` of each, in which no spans overlap."""
    if len(rankings) == 1:
        return rankings[0]
    scores: dict[tuple[int, int], float] = defaultdict(float)
    leaders: dict[tuple[int, int], tuple[int, Span, Ranking]] = {}
    for ranking in rankings:
        for rank, (_, span) in enumerate(ranking.best(min(ranking.total, depth))):
            scores[key := span[1:]] += _RANK_OFFSET / (_RANK_OFFSET + rank)
            if key not in leaders or rank < leaders[key][0]:
                leaders[key] = rank, span, ranking
    taken: list[tuple[int, int]] = []
    best = []
    for key in sorted(scores, key=lambda key: -scores[key]):
        at = bisect_left(taken, key)
        if all(end <= key[0] or key[1] <= start for start, end in taken[max(at - 1, 0) : at + 1]):
            taken.insert(at, key)
            best.append((scores[key], leaders[key][1]))

    def focus(span: Span) -> int:
        own = leaders[span[1:]][2].focus
        return own(span) if own else span.start

    unit = next((ranking.unit for ranking in rankings if ranking.unit != "lines"), "lines")
    is_whole = all(ranking.total <= depth and ranking.is_whole for ranking in rankings)
    return Ranking(len(best), lambda count: best[:count], focus, unit, is_whole, _notes(rankings))


def _union(corpus: Corpus, found: Sequence[Matches]) -> Iterator[Hits]:
    import numpy as np  # noqa: PLC0415

    batches = [hits for matches in found for hits in as_hits(corpus, matches)]
    offsets = np.concatenate([np.asarray(hits.offsets, np.int64) for hits in [Hits(()), *batches]])
    offsets.sort()

    def focus(line: Span) -> int:
        for hits in batches:
            at = bisect_left(hits.offsets, line.start)
            if at < len(hits.offsets) and hits.offsets[at] <= line.end:
                return hits.focus(line) if hits.focus else hits.offsets[at]
        return line.start

    for block in Span(corpus, 0, len(corpus.data)).blocks():
        if len(own := offsets[slice(*offsets.searchsorted(block[1:]))]):
            _, firsts = np.unique(line_ends(block).searchsorted(own, "right"), return_index=True)
            yield Hits(own[firsts].tolist(), focus)
