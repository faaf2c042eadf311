"""The columns of records that are Python values: JSON objects and stored results."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, count, repeat
from typing import Any

from pydantic_core import to_json

from ...text.corpus import Document
from .column_types import ColumnSample, ColumnType, column_types, usual_mark
from .content_types import TYPED
from .numbers import DIGITS_TO_ONES

Key = str | tuple[str, str]
"""A record's own key, or the part that a value is from (`result` or `meta`) and its key there."""

LAST_MAP = "last_map"
"""A key in `Run.scratch`, for a function that gives the run's last map: a source of rows, and facts."""
LAST_JUDGED = "last_judged"
"""A key in `Run.scratch`, for the coverage of the run's last query that called a model."""

_SCALARS = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR"}
_MOST_NESTED_KEYS, _DEEPEST, _NESTED_SAMPLE = 100, 12, 20


@dataclass
class ValueSample(ColumnSample):
    """A sample of JSON values. `kinds` are their Python types.

    If some are lists or objects, `structure` describes them all, for DuckDB's `json_transform`.
    """

    kinds: set[type] = field(default_factory=set)
    structure: Any = None
    nested: defaultdict[str, ColumnSample] = field(
        default_factory=lambda: defaultdict(ColumnSample)
    )

    def add_values(self, values: Sequence[Any]) -> None:
        """Take note of some more of the column."""
        self.kinds |= set(map(type, values)) - {type(None)}
        if self.kinds & {dict, list}:
            mixed = len(self.kinds) > 1
            self.structure = "JSON" if mixed else reduce(_merged, values, self.structure)
            self._add_nested("", list(values[:_NESTED_SAMPLE]))
            return
        if self.kept and self.kinds & {str, bool}:
            self.add(value for value in dict.fromkeys(values) if type(value) is str)
            self.add(["true"] * (bool in self.kinds))
        if self.kinds & {int, float}:
            numbers = [value for value in values if type(value) in (int, float)]
            shapes = to_json(numbers, inf_nan_mode="null")[1:-1].translate(DIGITS_TO_ONES)
            self.numbers |= set(shapes.split(b",")) - {b"null", b""}
            if b"1" * 19 in shapes and any(abs(number) >= 1 << 63 for number in numbers):
                self.numbers.add(b"1" * 20)  # No integer type holds it.

    def _add_nested(self, key: str, value: Any, depth: int = 0) -> None:
        if isinstance(value, str) and (key in self.nested or len(self.nested) < _MOST_NESTED_KEYS):
            self.nested[key].add([value])
        elif isinstance(value, dict | list) and depth < _DEEPEST:
            for own, item in value.items() if isinstance(value, dict) else zip(repeat(key), value):
                self._add_nested(own, item, depth + 1)

    def kind(self, judged: ColumnType) -> str:
        """What the column holds, given the type of its texts and numbers."""
        if self.structure is not None:
            return "list" if self.kinds == {list} else "object" if self.kinds == {dict} else "json"
        return "boolean" if self.kinds == {bool} else judged.kind


def value_types(
    samples: dict[Key, ValueSample],
    texts: Collection[Key] = (),
    documents: Sequence[Document] = (),
    mark: str = "",
) -> dict[Key, ColumnType]:
    """The type of each column of some `documents`. Those in `texts` are text whatever they hold."""
    own = {key: sample for key, sample in samples.items() if key not in texts}
    mark = usual_mark(document.source for document in documents) if documents else mark
    types = dict(zip(own, column_types(list(own.values()), mark), strict=True))
    typed = {document.entry.kind for document in documents} == {TYPED}
    for key, judged in types.items():
        inner = zip(own[key].nested, column_types(list(own[key].nested.values())), strict=True)
        misleading = [name for name, each in inner if each.problem or _misleads(each)]
        types[key] = replace(judged, empty=not own[key].kinds, misleading=misleading)
        if typed and str in own[key].kinds and _misleads(judged):
            types[key] = ColumnType(
                problem=f"holds {'numbers' if judged.numeric else 'dates'} as text"
            )
    return dict.fromkeys(samples, ColumnType()) | types


def _misleads(judged: ColumnType) -> bool:
    """Whether such values have another order as text."""
    return judged.numeric or not judged.plain


def _merged(structure: Any, value: Any, depth: int = 0) -> Any:
    if value is None or structure == "JSON":
        return structure
    if isinstance(value, dict) and isinstance(structure, dict | None) and depth < _DEEPEST:
        structure = structure or {}
        for key, item in value.items():
            if key not in structure and (not key or key.lower() in map(str.lower, structure)):
                return "JSON"
            structure[key] = _merged(structure.get(key), item, depth + 1)
        return structure if len(structure) <= _MOST_NESTED_KEYS else "JSON"
    if isinstance(value, list) and isinstance(structure, list | None) and depth < _DEEPEST:
        inner = structure and structure[0]
        for item in value:
            inner = _merged(inner, item, depth + 1)
        return [inner]
    is_huge = type(value) is int and abs(value) >= 1 << 63
    own = "JSON" if is_huge else _SCALARS.get(type(value), "JSON")
    if structure in (None, own):
        return own
    return "DOUBLE" if own in ("BIGINT", "DOUBLE") and structure in ("BIGINT", "DOUBLE") else "JSON"


def result_record(result: Any, metadata: dict[str, Any], *, labelled: bool) -> dict[Key, Any]:
    """A stored result as a record: `value`, the result's keys, the record's fields, the metadata."""
    if not labelled and isinstance(result, str) and result.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # Agents often store a list as its JSON text.
            result = json.loads(result)
    record: dict[Key, Any] = {("", "value"): result}
    if isinstance(result, dict):
        record.update((("result", key), value) for key, value in result.items())
    if isinstance(metadata.get("fields"), dict):
        record.update((metadata := dict(metadata)).pop("fields"))
    record.update((("meta", key), value) for key, value in metadata.items())
    return record


def column_names(keys: Iterable[Key]) -> tuple[dict[Key, str], dict[str, str]]:
    """A name for each key, in the order of the columns, and the old names of those that were renamed.

    Every key that can keep its own name does, in any letter case. The others get their part as a prefix.
    """
    parts = {key: ("field", key) if isinstance(key, str) else key for key in keys}
    ordered = sorted(parts, key=lambda key: ("", "result", "field", "meta").index(parts[key][0]))
    plain = {
        key: parts[key][1].encode(errors="replace").decode().replace("\0", "").strip()
        for key in ordered
    }
    taken, names, renamed = {""}, {}, {}
    for key, name in plain.items():
        if name.casefold() not in taken:
            names[key] = unused_name(name, taken)
    for key, name in plain.items():
        if key not in names:
            names[key] = unused_name(f"{parts[key][0]}_{name}", taken)
            renamed[names[key]] = name
    return {key: names[key] for key in ordered}, renamed


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, or else `name_2` and so on. It is added to `taken`, which holds folded names."""
    candidates = chain([name], (f"{name}_{n}" for n in count(2)))
    free = next(candidate for candidate in candidates if candidate.casefold() not in taken)
    taken.add(free.casefold())
    return free
