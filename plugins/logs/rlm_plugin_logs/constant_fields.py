"""Finding the values, such as a host's name, that a template masks although they never vary."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from .findings import RARE, Same, Template
from .forms import CALENDAR
from .rises import Trail
from .shapes import LONGEST

_SAMPLE, _MOST_VALUES, _LONGEST_VALUE = 200, 4, 60
_WORD = r"\w(?:[\w./@:=-]*\w)?"
# A bare number means nothing out of its place, and a time or a unit is no news.
_TELLING = r"[^\W\d]|^\d+(?:\.\d+){3}"
_DULL = rf"\d:\d\d:\d|\d{{4}}-\d\d-\d\d|^(?:{b'|'.join(CALENDAR).decode()}|[kKMGT]?i?B|[mun]s)$"


def same_values(
    stretches: Iterable[tuple[Trail, int, int]],
    counts: Mapping[int, int],
    templates: Sequence[Template],
) -> dict[int, Same]:
    """What the lines of some templates share. `counts` has their numbers of lines in the stretches."""
    ranks = {number: _ranks(count) for number, count in counts.items() if count > RARE}
    seen, shared = dict.fromkeys(ranks, 0), dict[int, list[str]]()
    for trail, start, end in stretches if ranks else ():
        corpus = trail.parts[0].document.corpus
        for places, numbers in trail.steps(end, start):
            for number in ranks.keys() & np.flatnonzero(np.bincount(numbers)).tolist():
                own, wanted = places[numbers == number], np.array(ranks[number]) - seen[number]
                seen[number] += len(own)
                for place in own[wanted[(wanted >= 0) & (wanted < len(own))]].tolist():
                    if shared.get(number) == []:
                        break
                    line = corpus.line_at(trail.offset(place)).head(LONGEST).text
                    words = re.findall(_WORD, line)
                    if number not in shared:
                        shared[number] = _masked(words, templates[number])
                    shared[number] = [word for word in shared[number] if word in words]
    return {
        number: (values[:_MOST_VALUES], len(ranks[number]))
        for number, values in shared.items()
        if values
    }


def _ranks(count: int) -> list[int]:
    """One line from each equal share, at random: a fixed stride could keep step with a rotation."""
    size, dice = min(count, _SAMPLE), random.Random(0)
    return [dice.randrange(*ends) for ends in pairwise(count * n // size for n in range(size + 1))]


def _masked(words: Sequence[str], template: Template) -> list[str]:
    return [
        word
        for word in dict.fromkeys(words)
        if word not in template.text
        and len(word) <= _LONGEST_VALUE
        and re.search(_TELLING, word)
        and not re.search(_DULL, word)
    ]
