"""What each line of a log says by itself. It is read in bulk, and kept beside a large text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pcre2
import xxhash

from ...errors import PluginError
from ...text.corpus import Span
from ..formats.log_formats import LEVELS, LogFormat, level_of
from ..formats.time_notations import notation_of
from ..index_folders import index_folder
from ..line_offsets import line_ends
from .line_pattern import FORMATTED, REPLACEMENT, line_pattern
from .stamps import Array, Stamps, cells, equal_rows, read_stamps

COLOUR = r"\x1b(?:\[[\d;]*[A-Za-z]|\(B)"

_VERSION, _BLOCK, _WORTH_KEEPING = 1, 1 << 20, 1 << 20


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

    def compute() -> Scan:
        blocks = [_scan_block(block, formats) for block in whole.blocks(_BLOCK)]
        return Scan(*map(np.concatenate, zip(*blocks, strict=True)))

    def build(folder: Path) -> None:
        for name, column in compute()._asdict().items():
            np.save(folder / f"{name}.npy", column)

    if not whole.corpus.path or whole.size < _WORTH_KEEPING:
        return compute()
    key = xxhash.xxh3_128_hexdigest(ascii((whole[1:], formats)).encode())
    folder = index_folder(whole.corpus, f"events{_VERSION}-{key}", build)
    return Scan(*(np.load(folder / f"{name}.npy") for name in Scan._fields))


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
    try:
        parts = _pattern(formats).sub(REPLACEMENT, data)
    except pcre2.LibraryError:  # A line is too long or too deeply nested for the compiled code.
        parts = _pattern(formats, jit=False).sub(
            REPLACEMENT, re.sub(rb"(?m)^(.{32768}).+", rb"\1", data)
        )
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
