"""Reading the values that a template masks, from a sample of its lines."""

import random
import re
from itertools import pairwise

from .digest_types import RARE, Constants
from .event_stream import EventStream, Numbers
from .patterns import CALENDAR

_SAMPLE, _MOST_VALUES, _LONGEST_VALUE, _MOST_FIELDS = 200, 4, 60, 80
_TOKEN = re.compile(r"\w[\w./@:-]*[\w%]|\w")
# A bare number means nothing out of its place, and a time or a unit is no news.
_INFORMATIVE = r"[^\W\d]|^\d+(?:\.\d+){3}"
_DIGIT, _TIME = re.compile(r"\d"), re.compile(r"\d:\d\d:\d|\d{4}-\d\d-\d\d")
_TIME_OR_UNIT = rf"{_TIME.pattern}|^(?:{b'|'.join(CALENDAR).decode()}|[kKMGT]?i?B|[mun]s)$"


Key = tuple[str, int]


def sample(places: Numbers, most: int) -> list[int]:
    """One from each equal share, at random: a fixed stride could keep step with a rotation."""
    if (count := len(places)) <= most:
        return list(places.tolist())
    draw = random.Random(0).randrange
    return [
        int(places[draw(*ends)]) for ends in pairwise(count * n // most for n in range(most + 1))
    ]


def fields_of(line: str) -> dict[Key, str]:
    """The tokens of a line that hold a digit. Each is named by the word before it, and a number."""
    fields, name, seen = {}, "", dict[str, int]()
    for token in _TOKEN.findall(line)[:_MOST_FIELDS]:
        if token.isalpha() or not _DIGIT.search(token):
            name = token
        elif token.isdecimal() or not _TIME.search(token):
            seen[name] = seen.get(name, -1) + 1
            fields[name, seen[name]] = token
    return fields


def without_times(text: str) -> str:
    """A text without the tokens that hold a date or a time of day."""
    return _TOKEN.sub(lambda token: "" if _TIME.search(token[0]) else token[0], text)


def change_of(key: Key, old: str, new: str, verb: str = "changed") -> str:
    """A change of a field's value, in words."""
    return f"{key[0] or 'a value'} {verb} from {old} to {new}"


def constant_values(stream: EventStream, events: Numbers, template: str) -> Constants | None:
    """The values, such as a host's name, that a template masks although these events all have them."""
    if len(events) <= RARE:
        return None
    first, *others = sample(events, _SAMPLE)
    shared = [
        word
        for word in dict.fromkeys(_TOKEN.findall(stream.text(first)))
        if word not in template
        and len(word) <= _LONGEST_VALUE
        and re.search(_INFORMATIVE, word)
        and not re.search(_TIME_OR_UNIT, word)
    ]
    for event in others:
        if not shared:
            break
        words = _TOKEN.findall(stream.text(event))
        shared = [word for word in shared if word in words]
    # What the log's ordinary lines have as well is no news.
    usual = [
        event for event in sample(stream.logs[stream.log[first]], 20) if not stream.level[event]
    ]
    texts = list(map(stream.text, usual))
    shared = [word for word in shared if not texts or not all(word in text for text in texts)]
    return (shared[:_MOST_VALUES], len(others) + 1) if shared else None
