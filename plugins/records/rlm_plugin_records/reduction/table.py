"""Stored results, seen as columns."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

from rlm_core import InputError, choices

from .numbers import Typing, is_exact, typing_of

Row = dict[str, Any]
_NOTHING: Row = {}
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Chosen:
    """The rows that a call selects or computes, and what else its reply should say."""

    columns: list[str]
    rows: list[Row]
    facts: Row = field(default_factory=dict)


class Table:
    """Columns: `value`, the keys of results, those of metadata, then the records' own fields.

    A name that is taken, in any letter case, gets the prefix `result_`, `meta_` or `field_`.
    `labels` are those that a map chose `value` from.
    """

    def __init__(self, rows: Iterable[Mapping[str, Any]], labels: Sequence[str] = ()) -> None:
        self.labels = labels
        self.values: list[Any] = []
        self.metadata: list[Row] = []
        for row in rows:
            self.values.append(row["result"] if labels else _parsed(row["result"]))
            self.metadata.append(row.get("metadata") or _NOTHING)
        fields = [_object(metadata.get("fields")) for metadata in self.metadata]
        self._parts = {
            "result": [_object(value) for value in self.values],
            "meta": self.metadata,
            "field": fields,
        }
        keys = {
            part: dict.fromkeys(chain.from_iterable(objects))
            for part, objects in self._parts.items()
        }
        if all(isinstance(m.get("fields", _NOTHING), dict) for m in self.metadata):
            keys["meta"].pop("fields", None)
        self._origins = _named([(part, key) for part in keys for key in keys[part]])
        self.columns = ["value", *self._origins]
        self._typed: dict[str, tuple[Typing, list[Any]]] = {}

    def __len__(self) -> int:
        return len(self.values)

    def column(self, given: str) -> str:
        """The column that a caller means, in any letter case."""
        for name in self.columns:
            if name.casefold() == given.casefold():
                return name
        raise InputError(
            f"There is no column '{given}'. Columns: {choices(given, self.columns, 60)}."
        )

    def raw(self, name: str) -> list[Any]:
        """A column's values as they were stored."""
        if name == "value":
            return self.values
        part, key = self._origins[name]
        return [found.get(key) for found in self._parts[part]]

    def typed(self, name: str) -> tuple[Typing, list[Any]]:
        """A column as all numbers or all text, apart from nulls. Lists and objects are JSON."""
        if name not in self._typed:
            cells = [_cell(value) for value in self.raw(name)]
            typing = typing_of(cells)
            if name == "value" and not all(re.fullmatch(r"0|-?[1-9]\d*", x) for x in self.labels):
                typing = Typing("text", {}, "holds labels")  # 1.10 and 1.1 are two of them.
            if not typing.numeric:
                cells = [None if cell is None else as_text(cell) for cell in cells]
            elif typing.numbers:
                cells = [typing.numbers.get(cell, cell) for cell in cells]
            self._typed[name] = typing, cells
        return self._typed[name]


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


def _named(origins: list[tuple[str, str]]) -> dict[str, tuple[str, str]]:
    """Every key that can keep its own name does, before any other is renamed."""
    taken, names = {"value", ""}, {}
    plain = {origin: as_text(origin[1]).replace("\0", "").strip() for origin in origins}
    for origin, name in plain.items():
        if name.casefold() not in taken:
            names[origin] = name
            taken.add(name.casefold())
    for origin, name in plain.items():
        if origin not in names:
            names[origin] = unused(f"{origin[0]}_{name}", taken)
    return {names[origin]: origin for origin in origins}


def unused(name: str, taken: set[str]) -> str:
    """`name`, or else `name_2` and so on. It is added to `taken`, which holds folded names."""
    candidates = chain([name], (f"{name}_{n}" for n in count(2)))
    free = next(candidate for candidate in candidates if candidate.casefold() not in taken)
    taken.add(free.casefold())
    return free
