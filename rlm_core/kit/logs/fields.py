"""The fields that events state: JSON's keys, `key=value` pairs, and the groups of a format."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

from pydantic_core import from_json
from xxhash import xxh3_128_hexdigest

from ...errors import PluginError
from ...text.corpus import Span
from ..formats.log_formats import BUILT_IN, CONTAINER, ENVELOPE, added_formats
from ..line_offsets import line_ends
from ..segments import SEGMENT_BYTES
from .line_pattern import with_groups, within_line
from .model import Events
from .scanning import TOO_MANY_STEPS, plain_lines
from .segment_cache import kept_for_segment
from .stamps import Array
from .substitution import rewritten

Columns = dict[str, list[Any]]

_pairs = re.compile(
    r'(?<![^\s,;\[(|])([A-Za-z_@][\w.@-]*+)=(?:"((?>[^"\\]++|\\.)*+)"'
    r'|((?:[^\s",;\])]++|[,;\])](?!\s|$))*+)(?=[,;\])]?(?:\s|$)))'
).findall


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
        text = "\n".join(lines).casefold()
        has_pairs = any(f"{name}=" in text for name in names)
        if has_pairs or "{" in text:
            records = list(map(partial(_keyed, has_pairs=has_pairs), lines))
            for key in dict.fromkeys(chain.from_iterable(records)):
                if key.strip().casefold() in names:
                    below = columns.get(key) or repeat(None)
                    columns[key] = list(map(dict.get, records, repeat(key), below))
        found.append((len(rows), columns))
    return found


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
    pattern = rf"(*LF)(?mJ)^{box}?+{envelope}?+(?=(?<_rest>[^\n]*+)){tried}[^\n]*+\n"
    replacement = "".join(f"${{{key}}}\n" for key in (*keys, "_rest"))
    if not (parts := rewritten(pattern.encode(), replacement.encode(), plain_lines(block))):
        raise PluginError(TOO_MANY_STEPS)
    cells, width = parts.decode(errors="replace").split("\n")[:-1], len(keys) + 1
    *values, lines = (cells[n::width] for n in range(width))
    if len(rows) < len(lines):
        *values, lines = ([column[row] for row in rows] for column in (*values, lines))
    missing = {"": None, "-": None}
    columns = (list(map(missing.get, column, column)) for column in values)
    return dict(zip(keys, columns, strict=True)), lines


def _keyed(line: str, *, has_pairs: bool = True) -> dict[str, Any]:
    """The JSON object that a line ends in, or else its pairs."""
    if (start := line.find("{")) >= 0 and line.rstrip().endswith("}"):
        try:
            record: dict[str, Any] = from_json(line[start:])
        except ValueError:
            record = {}
        if record:
            return record
    pairs = _pairs(line) if has_pairs and "=" in line else ()
    return {key: quoted.replace('\\"', '"') or bare or None for key, quoted, bare in pairs}
