"""JSON's strings as people wrote them. It imports nothing from rlm, so that workers can use it."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

_ONE = (
    rb'\\(?:["\\/bfnrt]|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4})'
)
_ESCAPE = re.compile(rb"\\r\\n|" + _ONE)


def unescape(data: bytes) -> bytes:
    """Some JSON, or a part of it, with each escape replaced by its character."""
    return _ESCAPE.sub(lambda found: _character(found[0]), data)


def with_letters(data: bytes) -> bytes:
    """The same JSON, with only the escapes that it cannot do without."""
    return _ESCAPE.sub(lambda found: _shortest(found[0]), data)


def escaped_offsets(data: bytes) -> Callable[[int], int]:
    """A function that turns an offset in `unescape(data)` into the offset in `data`."""
    ends, removed = [0], [0]
    for found in _ESCAPE.finditer(data):
        removed.append(removed[-1] + len(found[0]) - len(_character(found[0])))
        ends.append(found.end() - removed[-1])
    return lambda offset: offset + removed[bisect_right(ends, offset) - 1]


@lru_cache(1 << 14)
def _character(escape: bytes) -> bytes:
    """In UTF-8. A carriage return before a line feed is dropped, as it is from files."""
    return bytes(json.loads(b'"%s"' % escape)[-1].encode(errors="replace"))


def _shortest(escape: bytes) -> bytes:
    text = json.loads(b'"%s"' % escape)
    return text.encode() if text.isprintable() and text not in '"\\' else escape
