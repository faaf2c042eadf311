"""Finding the values, such as a host's name, that a template masks although they never vary."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from .digest_types import RARE, Constants, Template
from .log_sequence import LogSequence
from .masking import LONGEST
from .patterns import CALENDAR

_SAMPLE, _MOST_VALUES, _LONGEST_VALUE = 200, 4, 60
_WORD = r"\w(?:[\w./@:=-]*\w)?"
# A bare number means nothing out of its place, and a time or a unit is no news.
_INFORMATIVE = r"[^\W\d]|^\d+(?:\.\d+){3}"
_TIME_OR_UNIT = (
    rf"\d:\d\d:\d|\d{{4}}-\d\d-\d\d|^(?:{b'|'.join(CALENDAR).decode()}|[kKMGT]?i?B|[mun]s)$"
)


def constant_values(
    stretches: Iterable[tuple[LogSequence, int, int]],
    counts: Mapping[int, int],
    templates: Sequence[Template],
) -> dict[int, Constants]:
    """What the lines of some templates share. `counts` has their numbers of lines in the stretches."""
    ranks = {number: _sample_indices(count) for number, count in counts.items() if count > RARE}
    seen, shared = dict.fromkeys(ranks, 0), dict[int, list[str]]()
    for log, start, end in stretches if ranks else ():
        corpus = log.parts[0].document.corpus
        for places, numbers in log.batches(start, end):
            for number in ranks.keys() & np.flatnonzero(np.bincount(numbers)).tolist():
                own, wanted = places[numbers == number], np.array(ranks[number]) - seen[number]
                seen[number] += len(own)
                for place in own[wanted[(wanted >= 0) & (wanted < len(own))]].tolist():
                    if shared.get(number) == []:
                        break
                    line = corpus.line_at(log.offset(place)).head(LONGEST).text
                    words = re.findall(_WORD, line)
                    if number not in shared:
                        shared[number] = _masked_values(words, templates[number])
                    shared[number] = [word for word in shared[number] if word in words]
    return {
        number: (values[:_MOST_VALUES], len(ranks[number]))
        for number, values in shared.items()
        if values
    }


def _sample_indices(count: int) -> list[int]:
    """One line from each equal share, at random: a fixed stride could keep step with a rotation."""
    size, rng = min(count, _SAMPLE), random.Random(0)
    return [rng.randrange(*ends) for ends in pairwise(count * n // size for n in range(size + 1))]


def _masked_values(words: Sequence[str], template: Template) -> list[str]:
    return [
        word
        for word in dict.fromkeys(words)
        if word not in template.text
        and len(word) <= _LONGEST_VALUE
        and re.search(_INFORMATIVE, word)
        and not re.search(_TIME_OR_UNIT, word)
    ]
