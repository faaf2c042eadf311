"""Rewriting lines with PCRE2. This may run in a worker process, so it imports nothing of the core."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import pcre2

_HEAD = 2000


@lru_cache(16)
def compiled(pattern: bytes, *, jit: bool = True) -> Any:
    """The pattern, compiled once."""
    return pcre2.compile(pattern, jit=jit)


def rewritten(pattern: bytes, replacement: bytes, data: bytes) -> bytes:
    """A line too long or too deeply nested for the compiled code is singled out, and at last cut.

    The result is empty if even that takes too many steps.
    """
    with suppress(pcre2.LibraryError):
        return bytes(compiled(pattern).sub(replacement, data))
    if middle := data.rfind(b"\n", 0, len(data) // 2) + 1 or data.find(b"\n", 0, -1) + 1:
        first = rewritten(pattern, replacement, data[:middle])
        return first and (rest := rewritten(pattern, replacement, data[middle:])) and first + rest
    for line in (data, data[:_HEAD] + b"\n") if len(data) > _HEAD else [data]:
        with suppress(pcre2.LibraryError):
            return bytes(compiled(pattern, jit=False).sub(replacement, line))
    return b""
