"""The fields that events state: JSON's keys, `key=value` pairs, and the groups of a format."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from pydantic_core import from_json
from xxhash import xxh3_128_hexdigest

from ...errors import PluginError
from ...text.corpus import Span
from ..formats.byte_words import Array
from ..formats.log_formats import BUILT_IN, CONTAINER, ENVELOPE, added_formats
from ..line_offsets import line_ends
from ..segments import SEGMENT_BYTES
from .line_pattern import with_groups, within_line
from .model import Events
from .scanning import TOO_MANY_STEPS, plain_lines
from .segment_cache import kept_for_segment
from .substitution import rewritten

Columns = dict[str, list[Any]]

_APART, _KEY = r"(?<![^\s,;\[(|])", r"[A-Za-z_@][\w.@-]*+"
# A bare value ends at a bracket that it did not open.
_BARE = r'(?>[^\s",;\[\]()]++|\[[^\s\[\]]*+\]|\([^\s()]*+\)|[\[(]|[,;](?!\s|$))*+'
_VALUE = rf'(?:"((?>[^"\\]++|\\.)*+)"|({_BARE})(?:[\])]|[,;]?(?=\s|$)))'
_pairs = re.compile(f"{_APART}({_KEY})={_VALUE}").findall


def event_fields(log: Events) -> Iterator[dict[str, Any]]:
    """The fields in the first line of each event. Those that are not from JSON are texts."""
    for block in log.document.whole.blocks():
        groups, lines = _formatted(block, _first_lines(block, log.starts), None)
        for line, *values in zip(lines, *groups.values(), strict=True):
            yield {k: v for k, v in zip(groups, values, strict=True) if v} | _keyed(line)


def field_columns(log: Events, names: Collection[str]) -> Iterator[tuple[int, Columns]]:
    """Some of the `event_fields` in bulk: for each run of events, their number and each key's values.

    `names` are in lower case, and stand for every spelling. What is read is kept by segment.
    """
    for segment in log.document.whole.blocks(SEGMENT_BYTES):
        starts = _within(segment, log.starts) - segment.start
        inputs = sorted(names), added_formats(), xxh3_128_hexdigest(starts.tobytes())
        yield from kept_for_segment(segment, inputs, partial(_columns, log.starts, names))


def _within(block: Span, starts: Array) -> Array:
    return starts[slice(*starts.searchsorted(block[1:]))]


def _first_lines(block: Span, starts: Array) -> list[int]:
    rows: list[int] = line_ends(block).searchsorted(_within(block, starts), "right").tolist()
    return rows


def _columns(starts: Array, names: Collection[str], segment: Span) -> list[tuple[int, Columns]]:
    found = []
    for block in segment.blocks():
        if not (rows := _first_lines(block, starts)):
            continue
        groups, lines = _formatted(block, rows, names)
        columns: Columns = {key: own for key, own in groups.items() if any(own)}
        found.append((len(rows), columns | _keyed_columns(lines, names, columns)))
    return found


def _keyed_columns(lines: list[str], names: Collection[str], below: Columns) -> Columns:
    """The values of some keys. A line that lacks a key has the value that is `below` it."""
    text, records = "\n".join([*lines, ""]), None
    if "}" not in text:
        folded = text.casefold()
        keys = {name: at for name in names if (at := folded.find(f"{name}=")) >= 0}
        spelled = [
            text[at : at + len(name)] for name, at in sorted(keys.items(), key=itemgetter(1))
        ]
        if not keys or (
            text.isascii()
            and all(text.count(f"{key}=") == folded.count(f"{key.lower()}=") for key in spelled)
        ):
            return _pair_columns(text, [key for key in spelled if re.fullmatch(_KEY, key)], below)
    elif text.count("\n{") + (text[0] == "{") == len(lines):
        with suppress(ValueError):
            records = list(map(from_json, lines))
    records = records or list(map(_keyed, lines))
    return {
        key: list(map(dict.get, records, repeat(key), below.get(key) or repeat(None)))
        for key in dict.fromkeys(chain.from_iterable(records))
        if key.strip().casefold() in names
    }


def _pair_columns(text: str, keys: Sequence[str], below: Columns) -> Columns:
    """PCRE2 cuts the pairs out of the lines, so that Python reads each distinct one only once."""
    if not keys:
        return {}
    wanted = "".join(f"(?<k{n}>{re.escape(key)}={_VALUE})|" for n, key in enumerate(keys))
    pair = within_line(rf"(?>{_APART}(?:{wanted}{_KEY}={_VALUE})|\w++|.)*+")
    cut, columns = _cut(pair, [f"k{n}" for n in range(len(keys))], text.encode()), {}
    for key, cells in zip(keys, cut, strict=True):
        if values := {cell: _keyed(cell).get(key) for cell in set(cells) if cell}:
            columns[key] = list(map(values.get, cells, below.get(key) or repeat(None)))
    return columns


def _cut(pattern: str, groups: Sequence[str], data: bytes) -> list[list[str]]:
    """The text of some groups in each line, for a pattern that matches the start of any."""
    lines, replacement = rf"(*LF)(?mJ)^{pattern}[^\n]*+\n", "".join(f"${{{g}}}\n" for g in groups)
    if not (parts := rewritten(lines.encode(), replacement.encode(), data)):
        raise PluginError(TOO_MANY_STEPS)
    cells = parts.decode(errors="replace").split("\n")
    return [cells[n : -1 : len(groups)] for n in range(len(groups))]


def _formatted(
    block: Span, rows: Sequence[int], names: Collection[str] | None
) -> tuple[Columns, list[str]]:
    """The formats' groups in some lines of a block, and those lines without a container's prefix."""
    formats = [each.pattern for each in (*added_formats(), *BUILT_IN)]
    known = dict.fromkeys(re.findall(r"\(\?P<(\w+)>", "".join([CONTAINER, *formats])))
    keys = [k for k in known if k not in ("time", "level") and (not names or k.casefold() in names)]
    box, envelope, *own = (
        within_line(with_groups(each, dict(zip(keys, keys, strict=True))))
        for each in (CONTAINER, ENVELOPE, *formats)
    )
    tried = rf"(?:(?!\{{)(?:{'|'.join(own)}))?" * bool(keys)
    pattern = rf"{box}?+{envelope}?+(?=(?<_rest>[^\n]*+)){tried}"
    *values, lines = _cut(pattern, [*keys, "_rest"], plain_lines(block))
    if len(rows) < len(lines):
        *values, lines = ([column[row] for row in rows] for column in (*values, lines))
    missing = {"": None, "-": None}
    filled = ((key, own) for key, own in zip(keys, values, strict=True) if any(own))
    return {key: list(map(missing.get, own, own)) for key, own in filled}, lines


def _keyed(line: str) -> dict[str, Any]:
    """The JSON object that a line ends in, or else its pairs."""
    if line.rstrip().endswith("}") and (start := line.find("{")) >= 0:
        with suppress(ValueError):
            if record := from_json(line[start:]):
                return dict(record)
    pairs = _pairs(line) if "=" in line else ()
    return {key: quoted.replace('\\"', '"') or bare or None for key, quoted, bare in pairs}
