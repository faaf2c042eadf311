"""Choosing the column or the key that has a record's time."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...text.corpus import Span
from ..formats.byte_words import Array
from ..formats.log_formats import CONTAINER, TIME_KEYS
from .calendar import times_of
from .stamps import DATELESS, as_instants, stamps_of

_FIRST_LINES, _PLACES, _LONGEST = 20, 32, 1 << 16
# A number is a time only under a name that says so: ids look the same.
_TIME_NAME = r"(?i:time|date|created|logged|epoch)|(?:_at|[a-z]At|(?<![a-z])ts|\Wt)$|^t$"
_SAME = np.timedelta64(1, "s")
_USUAL = [*TIME_KEYS.split(), "date"]


class Choice(NamedTuple):
    """The fields with a record's time, the best first, and the one with its `day` if that is apart.

    `doubt` is the message if another field would give other times.
    """

    names: Sequence[str] = ()
    day: str = ""
    doubt: str = ""

    def __str__(self) -> str:
        return " and ".join(filter(None, [self.day, *self.names[:1]]))


def has_times(name: str, texts: Sequence[str]) -> bool:
    """Whether most of the values of a field are timestamps."""
    filled = [text for text in texts if text.strip()]
    if not re.search(_TIME_NAME, name):
        filled = ["" if re.fullmatch(r"[\d.]+", text) else text for text in filled]
    possible = [text for text in filled if len(text) < 50 and re.search(r"\d\d.*\d\d", text)]
    return len(possible) * 2 > len(filled) < 2 * int((stamps_of(possible).styles > 0).sum())


def choose(fields: Mapping[str, Sequence[str]], wanted: str | None, source: str) -> Choice:
    """One of some fields that hold times. Each has its values in the same few records."""
    stamps = {name: stamps_of(texts) for name, texts in fields.items()}
    clocks = [name for name, own in stamps.items() if (own.styles == DATELESS).any()]
    dated = [name for name in fields if name not in clocks]
    key = {name: re.sub(r"[\s-]+", "_", name.strip().lower()) for name in fields}
    usual = sorted((n for n in dated if key[n] in _USUAL), key=lambda n: _USUAL.index(key[n]))
    named = [name for name in dated if wanted and key[name] == key.get(wanted, wanted.lower())]
    names = named or usual or [name for name in dated if "\n" not in name] or dated or clocks
    if not names:
        return Choice()
    times = {n: as_instants(times_of(stamps[n], None).values, stamps[n].offsets) for n in names}
    doubt = ""
    if not all(_agree(times[names[0]], times[name]) for name in names[1:]):
        listed = ", ".join(name.replace("\n", ".") for name in names)
        doubt = f"The records of {source} have several times. Set the option time_field to one of {listed}."
    pairs = [name for name in clocks if key[name] == key[names[0]].replace("date", "time")]
    if dated and pairs and not stamps[names[0]].times.any():
        return Choice(pairs[:1], names[0], doubt)
    return Choice(names, "", doubt)


def json_time_keys(whole: Span, wanted: str | None) -> Choice:
    """The keys with the time of a text's JSON records. A line feed joins the parts of a path.

    Only some records are read, which is why the usual keys are tried on all of them as well.
    """
    lines = _sample(whole)
    records = [dict(_leaves(record, "")) for record in _objects(lines)]
    if len(records) * 2 <= len(lines) and not wanted:  # They are only quoted in a log of text.
        return Choice()
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name, "") for record in records] for name in names}
    own = [name for name in names if name.replace("\n", ".") == wanted]
    fields = {
        name: texts for name, texts in columns.items() if name in own or has_times(name, texts)
    }
    return choose(fields, own[0] if own else wanted, whole.document.source)


def _agree(first: Array, second: Array) -> bool:
    """Fields that no record has together cannot disagree."""
    return not (
        np.isnat(first).all() or np.isnat(second).all() or (abs(first - second) > _SAME).any()
    )


def _sample(whole: Span) -> list[str]:
    corpus, size = whole.corpus, whole.size
    places = {whole.start + (size - 1) * n // _PLACES for n in range(1, _PLACES + 1)}
    lines = whole.head(_LONGEST).text.split("\n", _FIRST_LINES)[:_FIRST_LINES]
    lines += [corpus.line_at(place).head(_LONGEST).text for place in sorted(places)]
    return [line for line in dict.fromkeys(lines) if line[:1].strip()]


def _objects(lines: Sequence[str]) -> Iterator[dict[str, Any]]:
    for line in lines:
        if found := re.match(rf'(?:{CONTAINER})?(\{{ *".*)', line):
            with suppress(ValueError, RecursionError):
                yield json.loads(found[2])


def _leaves(record: dict[str, Any], path: str) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if not isinstance(value, dict):
            yield path + key, str(value)[:60] if isinstance(value, str | int | float) else ""
        elif path.count("\n") < 2:
            yield from _leaves(value, f"{path}{key}\n")
