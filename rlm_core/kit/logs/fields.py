"""The fields that events state: JSON's keys, `key=value` pairs, and the groups of a format."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from ...cancellation import check_cancelled
from ..formats.log_formats import BUILT_IN, CONTAINER, ENVELOPE, added_formats
from ..worker_process import compile_pattern
from .model import Events
from .scanning import COLOUR

_PAIR = r'(?<![^\s,;\[(|])([A-Za-z_@][\w.@-]*+)=(?:"((?>[^"\\]++|\\.)*+)"|([^\s"]*?)(?=[,;\])]?(?:\s|$)))'
_BATCH = 4096


def event_fields(log: Events) -> Iterator[dict[str, Any]]:
    """The fields in the first line of each event. Those that are not from JSON are texts."""
    data = log.document.corpus.data
    formats = [
        compile_pattern(each.pattern, re.ASCII).match for each in (*added_formats(), *BUILT_IN)
    ]
    prefix, pairs = (
        re.compile(f"(?:{CONTAINER})?(?:{ENVELOPE})?").match,
        re.compile(_PAIR).findall,
    )
    for number, (start, end) in enumerate(zip(log.starts.tolist(), log.ends.tolist(), strict=True)):
        if not number % _BATCH:
            check_cancelled()
        line = data[start:end].partition(b"\n")[0].decode()
        line = re.sub(COLOUR, "", line) if "\x1b" in line else line
        head, fields = prefix(line), dict[str, Any]()
        assert head
        if head.end():
            fields, line = (
                {"container": head["container"]} if head["container"] else {},
                line[head.end() :],
            )
        for match in formats if line[:1] != "{" else ():
            if found := match(line):
                fields |= {k: v for k, v in found.groupdict().items() if v and v != "-"}
                fields.pop("time", None)
                fields.pop("level", None)
                break
        if record := _object_in(line):
            fields |= record
        elif "=" in line:
            fields |= {
                k: quoted.replace('\\"', '"') or bare or None for k, quoted, bare in pairs(line)
            }
        yield fields


def _object_in(line: str) -> dict[str, Any] | None:
    """The JSON object that a line ends in."""
    if line.rstrip().endswith("}") and (start := line.find("{")) >= 0:
        with suppress(ValueError):
            return dict(from_json(line[start:]))
    return None
