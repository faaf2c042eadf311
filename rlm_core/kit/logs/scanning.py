"""What each line of a log says by itself, read a block at a time."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pcre2

from ...errors import PluginError
from ...text.corpus import Span
from ..formats.log_formats import LEVELS, LogFormat, level_of
from ..formats.time_notations import notation_of
from ..line_offsets import line_ends
from .line_pattern import FORMATTED, REPLACEMENT, line_pattern
from .stamps import Array, Stamps, cells, equal_rows, read_stamps

COLOUR = r"\x1b(?:\[[\d;]*[A-Za-z]|\(B)"

_HEAD = 2000


class Scan(NamedTuple):
    """An item for each line. `ends` are just past its line feed, and `kinds` are `line_pattern`'s.

    A line is `boxed` if it has a container's name before it. The last four are its `Stamps`.
    """

    ends: Array
    kinds: Array
    boxed: Array
    levels: Array
    stated: Array
    messages: Array
    styles: Array
    dates: Array
    times: Array
    offsets: Array


def scan(whole: Span, formats: tuple[LogFormat, ...]) -> Scan:
    """Read every line of a text that is not empty."""
    blocks = [_scan_block(block, formats) for block in whole.blocks()]
    return Scan(*map(np.concatenate, zip(*blocks, strict=True)))


@lru_cache(16)
def _pattern(formats: tuple[LogFormat, ...], *, jit: bool = True) -> Any:
    try:
        return pcre2.compile(line_pattern(formats), jit=jit)
    except pcre2.LibraryError as error:
        raise PluginError(
            f"A plugin's log format has a pattern that is not valid: {error}."
        ) from None


def _scan_block(block: Span, formats: tuple[LogFormat, ...]) -> Scan:
    data, ends = bytes(block.view), line_ends(block)
    if not data.endswith(b"\n"):
        data, ends[-1] = data + b"\n", ends[-1] + 1
    if b"\x1b" in data:
        data = _colour().sub(b"", data)
    parts = _rewritten(data, formats)
    edges = np.append(-1, np.flatnonzero(np.frombuffer(parts, np.uint8) == 10))
    if len(edges) != 3 * len(ends) + 1:
        raise PluginError("A plugin's log format matches a line feed. It must match within a line.")
    traits, heads = np.zeros((4, len(ends)), np.uint8), cells(parts, edges[:-1:3] + 1, edges[1::3])
    for places in equal_rows(heads):
        traits[:, places] = [[each] for each in _traits(heads[places[0]].tobytes(), formats)]
    kinds, boxed, levels, stated = traits
    stamps = _stamps(cells(parts, edges[1::3] + 1, edges[2::3]), kinds, formats)
    messages = np.minimum(edges[3::3] - edges[2::3] - 1, 2**15 - 1).astype(np.int16)
    return Scan(ends, kinds, boxed > 0, levels.astype(np.int8), stated > 0, messages, *stamps)


def _rewritten(data: bytes, formats: tuple[LogFormat, ...]) -> bytes:
    """A line too long or too deeply nested for the compiled code is singled out, and at last cut."""
    with suppress(pcre2.LibraryError):
        return bytes(_pattern(formats).sub(REPLACEMENT, data))
    if middle := data.rfind(b"\n", 0, len(data) // 2) + 1 or data.find(b"\n", 0, -1) + 1:
        return _rewritten(data[:middle], formats) + _rewritten(data[middle:], formats)
    for line in (data, data[:_HEAD] + b"\n") if len(data) > _HEAD else [data]:
        with suppress(pcre2.LibraryError):
            return bytes(_pattern(formats, jit=False).sub(REPLACEMENT, line))
    raise PluginError("A plugin's log format takes too many steps on a line. Simplify its pattern.")


@lru_cache(1)
def _colour() -> Any:
    return pcre2.compile(COLOUR.encode())


def _traits(head: bytes, formats: Sequence[LogFormat]) -> tuple[int, bool, int, bool]:
    mark, box, word, stated = head.rstrip(b"\0").decode(errors="replace").split(",", 3)
    own = formats[int(mark) - FORMATTED].levels if int(mark) >= FORMATTED else {}
    guessed = ("warning" if word.lower() == "warning" else "error") if word else None
    level = level_of(stated, own) if stated else guessed
    return int(mark), bool(box), LEVELS.index(level), bool(stated)


def _stamps(rows: Array, kinds: Array, formats: Sequence[LogFormat]) -> Stamps:
    stamps = read_stamps(rows)
    for kind, each in enumerate(formats, FORMATTED):
        if each.time_format and (own := kinds == kind).any():
            found = read_stamps(rows[own], (notation_of(each.time_format),))
            for column, values in zip(stamps, found, strict=True):
                column[own] = values
    return stamps
