"""What filters return."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .corpus import Span


@dataclass(frozen=True)
class Hits:
    """Many matching lines at once: one byte offset anywhere in each, ascending.

    `focus` finds the match in a line; it is asked only about lines too long to show whole.
    """

    offsets: Sequence[int]
    focus: Callable[[Span], int] | None = None


@dataclass(frozen=True)
class Ranking:
    """Matches by relevance. `best(n)` gives the first `n` as (score, span), the best first."""

    total: int
    best: Callable[[int], Sequence[tuple[float, Span]]]
    focus: Callable[[Span], int] | None = None
    unit: str = "lines"


Matches = Iterable[Span | Hits] | Ranking
