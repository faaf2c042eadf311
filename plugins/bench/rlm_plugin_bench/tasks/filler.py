"""Filler text and invented names."""

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from operator import mul

from rlm_core import Corpus, count_tokens, split

ADJECTIVES = (
    "amber ancient broad copper crooked distant dusty eastern empty faded frozen gilded granite "
    "hidden hollow humble iron lonely lower marble misty narrow northern painted quiet ruined "
    "rustic shaded silver sunken upper walled western wooden".split()
)
PLACES = (
    "abbey archive armoury bakery barn bridge cellar chapel cottage courtyard dairy depot forge "
    "foundry gallery garden granary harbour kiln library lighthouse market meadow mill museum "
    "observatory orchard quarry school stable tannery tavern theatre tower vault workshop".split()
)
PEOPLE = (
    "baker blacksmith carpenter clerk cooper doctor farmer ferryman gardener glazier innkeeper "
    "judge mason merchant miller painter pedlar porter potter printer shepherd tailor teacher "
    "weaver".split()
)
_ACTIONS = (
    "walked slowly past,mended a gate near,told a long story about,waited all morning outside,"
    "drew a map of,sheltered from the rain in,carried a ladder to,lost a glove behind,"
    "counted the windows of,argued about the price of,swept the path to,wrote a letter about"
).split(",")
_TIMES = (
    "At dawn,Later that week,In the spring,Before supper,After the storm,On market day,"
    "Towards evening,Once again,During the harvest,Without a word"
).split(",")
_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
_PARAGRAPH_BYTES = 500


def paragraphs(data: Corpus | None, rng: random.Random) -> Iterator[tuple[str, int]]:
    """Paragraphs without end, each with its tokens. Those of `data` repeat when they run out."""
    for text in _repeated(data) if data else _invented(rng):
        yield text, count_tokens(text)


def word_mixes(columns: Sequence[Sequence[str]], rng: random.Random) -> Iterator[list[str]]:
    """One word from each column, in a scattered order. No mix repeats until all have come."""
    *units, size = accumulate(map(len, columns), mul, initial=1)
    for number in count(rng.randrange(size), 1_000_003):  # The step is a prime.
        yield [words[number // n % len(words)] for words, n in zip(columns, units, strict=True)]


def names(rng: random.Random) -> Iterator[str]:
    """Names that mean nothing, and are all different."""
    return ("".join(mix).title() for mix in word_mixes([_SYLLABLES] * 4, rng))


def _invented(rng: random.Random) -> Iterator[str]:
    while True:
        columns = (
            rng.choices(words, k=6) for words in (_TIMES, PEOPLE, _ACTIONS, ADJECTIVES, PLACES)
        )
        sentences = ("{}, the {} {} the {} {}.".format(*row) for row in zip(*columns, strict=True))
        yield " ".join(sentences) + "\n\n"


def _repeated(data: Corpus) -> Iterator[str]:
    while True:
        for document in data.documents():
            yield from (piece.text for piece in split(document.whole, _PARAGRAPH_BYTES))
            yield "\n"
