"""What each line of a log says by itself, read a block at a time."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pcre2

from ...errors import PluginError
from ...text.corpus import Span
from ..formats.byte_words import Array
from ..formats.log_formats import LEVELS, LogFormat, level_of
from ..formats.time_notations import notation_of
from ..line_offsets import line_ends
from ..segments import SEGMENT_BYTES
from ..worker_pool import most_workers, run_in_process
from .colours import without_colours
from .line_pattern import FORMATTED, REPLACEMENT, line_pattern
from .segment_cache import kept_for_segment
from .stamps import Stamps, cells, equal_rows, read_stamps
from .substitution import compiled, rewritten

TOO_MANY_STEPS = "A plugin's log format takes too many steps on a line. Simplify its pattern."

_TYPES = ("i8", "u1", "?", "i1", "?", "i2", "u1", "i4", "i8", "i2")
_WORTH_WORKERS, _MOST_THREADS, _PROBE = 16 << 20, 4, 50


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
    threads = min(most_workers(), _MOST_THREADS) if whole.size >= _WORTH_WORKERS else 1
    compute = partial(_scan_segment, formats=formats, apart=threads > 1)
    lines, inputs = Scan(*(np.empty(whole.line_count, own) for own in _TYPES)), ascii(formats)

    def fill(segment: Span) -> None:
        first = Span(whole.corpus, whole.start, segment.start).line_count
        for column, data in zip(lines, kept_for_segment(segment, inputs, compute), strict=True):
            own = slice(first, first + len(data) // column.itemsize)
            column[own] = np.frombuffer(data, column.dtype)
        lines.ends[own] += segment.start

    with ThreadPoolExecutor(threads) as pool:
        parts = list(whole.blocks(SEGMENT_BYTES))
        contexts = [copy_context() for _ in parts]
        list((pool.map if threads > 1 else map)(lambda c, s: c.run(fill, s), contexts, parts))
    return lines


def plain_lines(block: Span) -> bytes:
    """A block without colour codes, and with a last line feed."""
    return without_colours(bytes(block.view) + b"\n" * (block.view[-1] != 10))


@lru_cache(16)
def _pattern(formats: tuple[LogFormat, ...]) -> tuple[bytes, bytes]:
    """With its replacement, which spares each line the search for two groups by name."""
    try:
        numbers = compiled(pattern := line_pattern(formats)).groupindex
    except pcre2.LibraryError as error:
        raise PluginError(
            f"A plugin's log format has a pattern that is not valid: {error}."
        ) from None
    replacement = REPLACEMENT
    for name in "wd":
        if pattern.count(f"<{name}>".encode()) == 1 + (name == "w"):  # Both of `w` have one number.
            replacement = replacement.replace(b"{%b}" % name.encode(), b"{%d}" % numbers[name])
    return pattern, replacement


def _scan_segment(segment: Span, formats: tuple[LogFormat, ...], *, apart: bool) -> list[bytes]:
    """The columns of a `Scan`, with `ends` that count from the segment's start."""
    blocks = [_scan_block(block, formats, apart=apart) for block in segment.blocks()]
    for block in blocks:
        block.ends[:] -= segment.start
    columns = zip(zip(*blocks, strict=True), _TYPES, strict=True)
    return [np.concatenate(own, dtype=kind).tobytes() for own, kind in columns]


def _scan_block(block: Span, formats: tuple[LogFormat, ...], *, apart: bool) -> Scan:
    """PCRE2 holds the GIL, so threads gain from it only if it runs `apart`, in a worker process."""
    ends, task = line_ends(block), (*_pattern(formats), plain_lines(block))
    ends[-1] += block.view[-1] != 10
    if apart and (first := compiled(task[0]).match(task[2][:_PROBE] + b"\n")):
        apart = not first[1]  # The commonest lines are read sooner than they are sent.
    seconds, memory = 600 + block.size // 10**5, 10**9 + 10 * block.size
    parts = (
        run_in_process(rewritten, *task, seconds=seconds, memory=memory, advice=TOO_MANY_STEPS)
        if apart
        else rewritten(*task)
    )
    if not parts:
        raise PluginError(TOO_MANY_STEPS)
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
