"""S-NIAH-style: one fact in filler."""

from functools import partial
from pathlib import Path

from ..scoring import code_score
from .case import Case, Family, create_file
from .filler import ADJECTIVES, PLACES, paragraphs

QUESTION = "What is the access code of the {place}?"
FACT = "The access code of the {place} is {code}."
_GOLDEN_RATIO = 0.6180339887


class Needle(Family):
    """The generated filler names the same place again and again. `data` is any text."""

    title = "S-NIAH-style"

    def write(self, folder: Path, tokens: int, seed: int) -> Case:
        """One document."""
        rng = self.rng(tokens, seed)
        place = f"{rng.choice(ADJECTIVES)} {rng.choice(PLACES)}"
        code = str(rng.randrange(10**6, 10**7))
        filler, used = paragraphs(self.data, rng), 0
        fact = f"\n{FACT.format(place=place, code=code)}\n\n"
        depth = (0.5 + seed * _GOLDEN_RATIO) % 1  # Any run of seeds is spread evenly from 0 to 1.
        with create_file(folder / "text.txt") as file:
            for goal, after in ((tokens * depth, fact), (tokens, "")):
                while used < goal:
                    text, size = next(filler)
                    file.write(text)
                    used += size
                file.write(after)
        return Case(QUESTION.format(place=place), code, partial(code_score, truth=code))
