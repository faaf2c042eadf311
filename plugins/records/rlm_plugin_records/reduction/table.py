"""Rows, seen as columns."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from typing import Any

from rlm_core import InputError, check_cancelled, choices

from .numbers import Typing, is_exact, typing_of

Row = dict[str, Any]
Column = Callable[[], Sequence[Any]]
# The part of a row that a column is from (result, field or meta), and its key there.
Origin = tuple[str, str]

_PLACE = ("source", "line", "page")
_NOTHING: Row = {}
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Chosen:
    """The rows that a call selects or computes, and what else its reply should say.

    `unit` says what a row is. `unlisted` counts those that were never made, for a limit.
    """

    columns: list[str]
    rows: list[Row]
    facts: Row = field(default_factory=dict)
    unit: str = "rows"
    unlisted: int = 0


@dataclass
class Table:
    """`size` rows. `place` tells where one is from, and `labels` are those of the column `value`.

    An `implied` column says nothing new, so it is there only for whoever names it.
    """

    size: int
    cells: dict[str, Column]
    place: Callable[[int], Row]
    implied: dict[str, Column] = field(default_factory=dict)
    labels: Sequence[str] = ()
    renamed: dict[str, str] = field(default_factory=dict)
    _typed: dict[str, tuple[Typing, list[Any]]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.size

    @property
    def columns(self) -> list[str]:
        """Their names, in order."""
        return list(self.cells)

    def column(self, given: str) -> str:
        """The column that a caller means, in any letter case."""
        if name := self._find(given):
            return name
        raise InputError(
            f"There is no column '{given}'. Columns: {choices(given, self.columns, 60)}."
        )

    def columns_in(self, given: Iterable[str]) -> list[str]:
        """The columns that a caller lists. `a,b` is two, unless a column is called so."""
        parts = ([text] if self._find(text) else text.split(",") for text in given)
        return list(dict.fromkeys(map(self.column, chain.from_iterable(parts))))

    def _find(self, given: str) -> str | None:
        names = (*self.cells, *self.implied)
        return next((name for name in names if name.casefold() == given.strip().casefold()), None)

    def holds_labels(self, name: str) -> bool:
        """Whether a map chose this column's values from `labels`."""
        return bool(self.labels) and (name == "value" or name in self.implied.keys() & {"label"})

    def raw(self, name: str) -> Sequence[Any]:
        """A column's values as they were stored."""
        return (self.cells | self.implied)[name]()

    def typed(self, name: str) -> tuple[Typing, list[Any]]:
        """A column as all numbers or all text, apart from nulls. Lists and objects are JSON."""
        check_cancelled()
        if name not in self._typed:
            cells = [_cell(value) for value in self.raw(name)]
            typing = typing_of(cells)
            numerals = (re.fullmatch(r"0|-?[1-9]\d*", label) for label in self.labels)
            if self.holds_labels(name) and not all(numerals):
                typing = Typing("text", {}, "holds labels")  # 1.10 and 1.1 are two of them.
            if not typing.numeric:
                cells = [None if cell is None else as_text(cell) for cell in cells]
            elif typing.numbers:
                cells = [typing.numbers.get(cell, cell) for cell in cells]
            self._typed[name] = typing, cells
        return self._typed[name]


def stored(rows: Iterable[Mapping[str, Any]], labels: Sequence[str] = ()) -> Table:
    """Stored results: `value`, the keys of results, the records' own fields, then the metadata."""
    values: list[Any] = []
    metadata: list[Row] = []
    for row in rows:
        values.append(row["result"] if labels else _parsed(row["result"]))
        metadata.append(row.get("metadata") or _NOTHING)
    fields = [_object(facts.get("fields")) for facts in metadata]
    parts = {"result": list(map(_object, values)), "field": fields, "meta": metadata}
    found: dict[Origin, Column] = {
        (part, key): partial(_under, key, objects)
        for part, objects in parts.items()
        for key in dict.fromkeys(chain.from_iterable(objects))
    }
    if all(isinstance(facts.get("fields", _NOTHING), dict) for facts in metadata):
        found.pop(("meta", "fields"), None)
    implied: dict[str, Column] = {"label": lambda: values}
    if any(fields):
        implied["text"] = partial(_texts, metadata)
        found |= {("meta", "text"): implied["text"]} if ("meta", "text") in found else {}
    names, renamed = named(found, "value")
    taken = {name.casefold() for name in names}
    return Table(
        len(values),
        {"value": lambda: values} | {name: found[origin] for name, origin in names.items()},
        partial(_place, metadata),
        {name: cells for name, cells in implied.items() if name not in taken},
        labels,
        renamed,
    )


def _under(key: str, objects: list[Row]) -> list[Any]:
    return [found.get(key) for found in objects]


def _texts(metadata: list[Row]) -> list[Any]:
    """A record whose fields hold all of it is stored without its text."""
    return [
        facts.get("text") or " | ".join(map(as_text, _object(facts.get("fields")).values())) or None
        for facts in metadata
    ]


def _place(metadata: list[Row], n: int) -> Row:
    """A record's source and line; else whatever was stored with the finding; else its position."""
    if "by" in (facts := metadata[n]) and "source" in facts:
        return {key: facts[key] for key in _PLACE if facts.get(key) is not None}
    return facts or {"row": n + 1}


def as_text(value: Any) -> str:
    """Text as it is and anything else as JSON, always fit to be encoded as UTF-8."""
    text = value if isinstance(value, str) else _ENCODER.encode(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _cell(value: Any) -> Any:
    if value is None or (isinstance(value, int | float) and is_exact(value)):
        return value
    return as_text(value)


def _parsed(value: Any) -> Any:
    """Agents often store a list or an object as its JSON text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _object(value: Any) -> Row:
    return value if isinstance(value, dict) else _NOTHING


def named(origins: Iterable[Origin], *reserved: str) -> tuple[dict[str, Origin], dict[str, str]]:
    """A name for each column, and the keys of those whose own was taken, in any letter case.

    Every key that can keep its own name does. Then the others get their part as a prefix.
    """
    taken, names, renamed = {"", *reserved}, {}, {}
    plain = {origin: as_text(origin[1]).replace("\0", "").strip() for origin in origins}
    for origin, name in plain.items():
        if name.casefold() not in taken:
            names[origin] = name
            taken.add(name.casefold())
    for origin, name in plain.items():
        if origin not in names:
            names[origin] = unused(f"{origin[0]}_{name}", taken)
            renamed[names[origin]] = name
    return {names[origin]: origin for origin in plain}, renamed


def unused(name: str, taken: set[str]) -> str:
    """`name`, or else `name_2` and so on. It is added to `taken`, which holds folded names."""
    candidates = chain([name], (f"{name}_{n}" for n in count(2)))
    free = next(candidate for candidate in candidates if candidate.casefold() not in taken)
    taken.add(free.casefold())
    return free
