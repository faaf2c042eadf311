"""Multi-hop search, in the style of BrowseComp-Plus: three facts in three documents."""

import random
from functools import partial
from itertools import pairwise
from pathlib import Path

from ..scoring import name_score
from .case import Case, Family, create_file
from .filler import names, paragraphs

QUESTION = "Which river runs through the childhood home of the captain of the ship {ship}?"
# The second and the third share no word of substance with the question.
STEPS = (
    "The ship {a} sails under Captain {b}.",
    "{a} was born and raised in {b}.",
    "{a} stands on both banks of the {b}.",
)
_BUILT, _RETIRED = "The ship {a} was built by {b}.", "{a} retired to {b}."
_DOCUMENT_TOKENS, _LEAST_DOCUMENTS = 600, 9


class Hops(Family):
    """Each document holds one fact, and every fact is a link of some chain. `data` is the filler."""

    title = "Multi-hop (BrowseComp-style)"

    def write(self, folder: Path, tokens: int, seed: int) -> Case:
        """A document for each 600 tokens."""
        rng = self.rng(tokens, seed)
        documents = max(_LEAST_DOCUMENTS, tokens // _DOCUMENT_TOKENS)
        ship, rivers, facts = _facts(documents, rng)
        filler, used = paragraphs(self.data, rng), 0
        for number, fact in enumerate(facts):
            parts = []
            used += 20
            while used < tokens * (number + 1) // documents:
                text, size = next(filler)
                parts.append(text)
                used += size
            parts.insert(rng.randint(0, len(parts)), f"\n{fact}\n\n")
            with create_file(folder / f"{number // 1000:03}" / f"{number:06}.txt") as file:
                file.writelines(parts)
        score = partial(name_score, truth=rivers[0], names={river.lower() for river in rivers})
        return Case(QUESTION.format(ship=ship), rivers[0], score)


def _facts(count: int, rng: random.Random) -> tuple[str, list[str], list[str]]:
    """The ship that is asked about; every river, with the true one first; and the facts, shuffled."""
    fresh, rivers, facts = names(rng), list[str](), list[str]()

    def add_chain(start: str, steps: tuple[str, ...]) -> str:
        """Add a fact for each step, the last of which leads to a river. Gives the first new name."""
        stops = [start, *(next(fresh) for _ in steps)]
        for step, (a, b) in zip(steps, pairwise(stops), strict=True):
            facts.append(step.format(a=a, b=b))
        rivers.append(stops[-1])
        return stops[1]

    ship = next(fresh)
    captain = add_chain(ship, STEPS)
    # Two false trails leave from the true one.
    add_chain(ship, (_BUILT, *STEPS[1:]))
    add_chain(captain, (_RETIRED, STEPS[2]))
    while len(facts) < count:
        add_chain(next(fresh), STEPS)
    del facts[count:]
    rng.shuffle(facts)
    return ship, rivers, facts
