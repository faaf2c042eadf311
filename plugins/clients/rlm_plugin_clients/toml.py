"""Edits to TOML that leave the rest as it was.

Tables and keys are added and cut as text where that works, since tomlkit parts comments from the
table below them, and can move a key that follows a dotted one. tomlkit makes the other edits. Every
result is read back, and must mean what was intended.
"""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import tomlkit

from .paragraphs import add_paragraph, remove_paragraph

# The lines under a header, up to the last that is neither empty nor a comment.
_BODY = r"(?:(?:\n[ \t\r]*+(?:#.*+)?)*\n[ \t]*+[^\s#\[].*+)*"


def load(text: str) -> dict[str, Any]:
    """The text's value, with floats as they are written. Raises `ValueError`."""
    return tomllib.loads(text, parse_float=str)


def put(text: str, keys: Sequence[Any], value: Any) -> str:
    """Set a value, adding the tables that lead to it."""
    wanted = load(text)
    _table(wanted, keys[:-1])[keys[-1]] = value
    if _parses_as(added := _added(text, keys, value), wanted, keys[0]):
        return added
    document = tomlkit.parse(text)
    _table(document, keys[:-1])[keys[-1]] = _inline(value)
    return _checked(document.as_string(), wanted, keys[0])


def drop(text: str, keys: Sequence[Any]) -> str:
    """Remove a table that exists."""
    wanted, cut = load(text), text
    del _table(wanted, keys[:-1])[keys[-1]]
    for start, end in reversed(_spans(text, keys, r"[.\]]")):
        cut = remove_paragraph(cut, start, end)
    if _parses_as(cut, wanted, keys[0]):
        return cut
    document = tomlkit.parse(text)
    del _table(document, keys[:-1])[keys[-1]]
    return _checked(document.as_string(), wanted, keys[0])


def _added(text: str, keys: Sequence[str], value: Any) -> str:
    """The text with a new table at its end, or a new line at the end of a table."""
    if len(keys) == 2:
        return add_paragraph(text, "\n".join([f"[{'.'.join(keys)}]", *map(_line, value.items())]))
    for _, end in _spans(text, keys[:-1], r"\]"):
        return f"{text[:end]}\n{_line((keys[-1], value))}{text[end:]}"
    return text


def _line(pair: tuple[str, Any]) -> str:
    return f"{pair[0]} = {_inline(pair[1]).as_string()}"


def _spans(text: str, keys: Sequence[str], then: str) -> list[tuple[int, int]]:
    """Where the tables seem to be whose header has those keys, and then the pattern `then`."""
    name = r"\.".join(rf"""[ \t]*["']?{re.escape(key)}["']?[ \t]*""" for key in keys)
    tables = re.finditer(rf"^[ \t]*\[{name}{then}.*{_BODY}", text, re.MULTILINE)
    return [(table.start(), table.start() + len(table[0].rstrip("\r"))) for table in tables]


def _table(root: Any, keys: Sequence[str]) -> Any:
    return reduce(lambda table, key: table.setdefault(key, {}), keys, root)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _parses_as(text: str, wanted: dict[str, Any], table: str) -> bool:
    with suppress(ValueError):
        return {table: {}} | load(text) == wanted
    return False


def _checked(text: str, wanted: dict[str, Any], table: str) -> str:
    if not _parses_as(text, wanted, table):
        raise ValueError(f"its layout cannot be edited safely; give each of {table} a [header]")
    return text
