"""Restoring the letter case of an enum's values, which a model may change even under a schema."""

from collections.abc import Container, Iterable
from copy import deepcopy
from functools import reduce
from itertools import groupby
from operator import getitem
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema import ValidationError

# The label to put at each path into a value.
_Changes = dict[tuple[str | int, ...], str]


def respelled(value: Any, errors: Iterable["ValidationError"], labels: Container[Any]) -> Any:
    """The value with its validation `errors` mended, where letter case alone does so in one way.

    `labels` are all those of the schema. One of them is never turned into another to suit a branch
    of `anyOf` or `oneOf`, since the model may have meant the branch that it belongs to.
    """
    holder = [deepcopy(value)]
    for error in errors:
        for path, label in _changes(error, labels).items():
            *outer, last = 0, *path
            container: Any = reduce(getitem, outer, holder)
            # The errors of `propertyNames` speak of a key, and have the path of its object.
            if isinstance(container[last], str):
                container[last] = label
    return holder[0]


def _changes(error: "ValidationError", labels: Container[Any]) -> _Changes:
    """The one way in which letter case mends an error. It is empty if there are none, or several."""
    ways: list[_Changes] = []
    given, rule = error.instance, error.validator_value
    for _, errors in groupby(error.context or (), lambda inner: inner.relative_schema_path[0]):
        if all(parts := [_changes(inner, labels) for inner in errors]):
            ways.append({path: label for part in parts for path, label in part.items()})
    is_label = error.validator in ("enum", "const") and isinstance(given, str)
    if is_label and not (error.parent and given in labels):
        allowed: Any = rule if error.validator == "enum" else [rule]
        ways = [
            {tuple(error.absolute_path): label}
            for label in allowed
            if isinstance(label, str) and label.casefold() == str(given).casefold()
        ]
    return ways[0] if ways and all(way == ways[0] for way in ways) else {}
