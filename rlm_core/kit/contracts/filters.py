"""What filters return, and its reduction to matching lines."""

import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ...runtime import Runtime
from ...text.corpus import Corpus, Span


@dataclass(frozen=True)
class Hits:
    """Many matching lines at once: one byte offset anywhere in each, ascending.

    `focus` finds the match in a line; it is asked only about lines too long to show whole.
    `unlisted` counts further lines, which `CountableHits.find` may leave out.
    """

    offsets: Sequence[int]
    focus: Callable[[Span], int] | None = None
    unlisted: int = 0


@dataclass(frozen=True)
class CountableHits:
    """Hits that are quicker to count than to list. `find(n)` need list only the first `n` of each."""

    find: Callable[[int], Iterator[Hits]]

    def __iter__(self) -> Iterator[Hits]:
        return self.find(sys.maxsize)


@dataclass(frozen=True)
class Ranking:
    """Matches by relevance. `best(n)` gives the first `n` as (score, span), the best first.

    Unless it `is_whole`, there are further matches that `total` does not count. `note` is for
    the reply.
    """

    total: int
    best: Callable[[int], Sequence[tuple[float, Span]]]
    focus: Callable[[Span], int] | None = None
    unit: str = "lines"
    is_whole: bool = True
    note: str = ""


class Symbols(Ranking):
    """The lines that define a name, which score 1, and then those that use it, which score 0."""


Matches = Iterable[Span | Hits] | Ranking
"""What a filter may return."""


@contextmanager
def run_filter(
    runtime: Runtime, corpus: Corpus, filter: str, query: str, options: Mapping[str, Any]
) -> Iterator[Matches]:
    """A filter's matches. They are lazy, so use them inside the block."""
    component = runtime.registry.get("filters", filter)
    with component.reporting_faults():
        yield component.call(corpus, query, options=options)


def as_hits(corpus: Corpus, matches: Matches) -> Iterator[Hits]:
    """Every line that the matches touch, once and in order."""
    if isinstance(matches, Ranking):
        matches = sorted((span for _, span in matches.best(matches.total)), key=lambda s: s.start)
    offsets, latest, done = array("q"), 0, -1
    for match in matches:
        if isinstance(match, Hits):
            if offsets:
                raise TypeError("a filter yields spans or Hits, not both")
            yield match
            continue
        if not isinstance(match, Span) or not latest <= match.start <= match.end <= len(
            corpus.data
        ):
            raise ValueError(f"{match!r:.200} is not a span of this text, or is out of order")
        latest, offset = match.start, max(match.start, done + 1)
        while offset < min(max(match.end, match.start + 1), len(corpus.data)):
            offsets.append(offset)
            done = corpus.data.find(b"\n", offset)
            offset = done + 1
    yield Hits(offsets)
