"""What a labeller takes: the work of labelling records without asking the model about all of them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Labelling:
    """Distinct `texts`, each standing for `weights[i]` records, to be given one of `labels`.

    `ask(indices)` gives the model's label for each, or None where it failed. A resumed job runs the
    labeller again on cached labels, so all that it does must follow from `seed` and those labels.
    `embed(texts)`, if a plugin offers it, gives unit vectors; it raises `SetupError` without a model.
    """

    texts: Sequence[str]
    weights: Sequence[int]
    labels: Sequence[str]
    accuracy: float
    seed: int
    ask: Callable[[Sequence[int]], Awaitable[Sequence[str | None]]]
    embed: Callable[[Sequence[str]], Awaitable[Sequence[Sequence[float]]]] | None = None


@dataclass(frozen=True)
class Guesses:
    """A label for each text that was not asked about.

    At 95% confidence, at least the share `agreement` of all records has the model's own label.
    `audited` is the number of texts in the audit that showed this.
    """

    labels: dict[int, str]
    agreement: float
    audited: int
