"""Searching a block of lines: Hyperscan finds candidates, and `re` or PCRE2 settles any doubt."""

import re
import sys
import time
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import accumulate, compress
from mmap import mmap
from re import _parser  # type: ignore[attr-defined]
from typing import TYPE_CHECKING, Any

import hyperscan
import stringzilla

from . import LONG_LINE
from .hyperscan_translation import HyperscanTranslation
from .literals import lines_with, required_literals
from .long_lines import split_long_line

if TYPE_CHECKING:
    from .pcre2_translation import Pcre2Matcher

Data = bytes | mmap
# An offset in each matching line, or in the first few, and the number of lines after those.
Found = tuple["array[int]", int]

# With more candidates than one line in so many, PCRE2 may be quicker on the whole block.
_SPARSE = 5
_PAUSE = 6
_SHORT_LINE, _SAMPLE = 1 << 13, 1 << 16
# With each block, the slower engine's last time counts for less, until it gets another try.
_DECAY = 0.97


class Searcher:
    """One pattern, prepared for blocks that are all ASCII or for blocks that are not."""

    def __init__(self, compiled: re.Pattern[str], pattern: str, is_ascii: bool) -> None:
        self.compiled, self.pattern, self.is_ascii = compiled, pattern, is_ascii
        self._search = compiled.search
        self.tree = _parser.parse(pattern, compiled.flags)
        flags = self.tree.state.flags
        # Each with the number of blocks for which it is not tried, having been too frequent.
        self._literals = dict.fromkeys(required_literals(self.tree, flags, is_ascii), 0)
        self._is_dense = False
        self._seconds_per_byte = [0.0, 0.0]  # With Hyperscan, and with PCRE2 alone.

    def scan(self, data: Data, start: int, end: int, base: int, wanted: int = sys.maxsize) -> Found:
        """The matching lines, with `base` added to the offsets. At least `wanted` are listed.

        The block `data[start:end]` ends in a line feed. Only its last line can be enormous.
        """
        if end - start <= LONG_LINE:
            return self._scan_lines(data[start:end], base + start, wanted)
        last = max(data.rfind(b"\n", start, start + LONG_LINE) + 1, start)
        ends = self._scan_lines(data[start:last], base + start)[0] if last > start else array("q")
        if (offset := self._first_match(data, last, end)) is not None:
            ends.append(base + offset)
        return ends, 0

    def locate(self, data: Data, start: int, end: int, base: int) -> int:
        """Where the first match is, plus `base`, in a block of one line."""
        return base + (self._first_match(data, start, end) or start)

    def _scan_lines(self, block: bytes, start: int, wanted: int = sys.maxsize) -> Found:
        for literals, pause in self._literals.items():
            if not pause and (lines := lines_with(literals, block)) is not None:
                ends = matching_keys(lines, lambda few: self._by_hyperscan(few, 0, sys.maxsize)[0])
                return array("q", map(start.__add__, ends)), 0
            self._literals[literals] = (pause or _PAUSE) - 1
        paces = self._seconds_per_byte
        direct = self._is_dense and paces[1] <= paces[0] and _has_short_lines(block)
        pcre2, started = self._pcre2 if direct else None, time.process_time()
        found = pcre2.line_ends(block, start, wanted) if pcre2 else None
        found = found or self._by_hyperscan(block, start, wanted)
        paces[direct] = (time.process_time() - started) / len(block)
        paces[not direct] *= _DECAY
        return found

    def _by_hyperscan(self, block: bytes, start: int, wanted: int) -> Found:
        ends, is_dense = None, False
        if self._database:
            patterns = len(self._translation.line_patterns)
            ends = candidate_ends(self._database, patterns, block, start)
            is_dense = len(ends) * _SPARSE > _lines_in(block)
            self._is_dense = is_dense and len(block) > _SAMPLE
            if self._translation.exact:
                return array("q", ends), 0
        direct = ends is None or (is_dense and _has_short_lines(block))
        if direct and (found := self._pcre2.line_ends(block, start, wanted)):
            return found
        if ends is None:
            lines = block[:-1].split(b"\n")
            starts = accumulate(map((1).__add__, map(len, lines)), initial=start)
            return array("q", compress(starts, map(self._search, map(bytes.decode, lines)))), 0
        doubtful = (block[block.rfind(b"\n", 0, n - start) + 1 : n - start + 1] for n in ends)
        return array("q", compress(ends, map(self._confirms, doubtful))), 0

    def _confirms(self, line: bytes) -> bool:
        found = self._pcre2.line_ends(line, 0, 1) if len(line) > _SHORT_LINE else None
        return bool(self._search(line[:-1].decode()) if found is None else found[0])

    def _first_match(self, data: Data, start: int, end: int) -> int | None:
        """An offset at the first match in one line, which may be enormous."""
        ends: list[int] = []

        def note(_number: int, _start: int, after: int, _flags: int, _context: object) -> bool:
            ends.append(min(start + after, end - 1))
            return True

        if database := self._match_database:
            if end - start >= 1 << 32:
                raise ValueError("a line of 4 GB or more cannot be searched")
            with suppress(hyperscan.ScanTerminated):
                database.scan(memoryview(data)[start:end], note)  # type: ignore[type-var]
            if self._translation.exact or not ends:
                return ends[0] if ends else None
        for first, stop in split_long_line(data, start, end - 1, self.tree):
            if self._scan_lines(data[first:stop] + b"\n", 0)[0]:
                found = self._search(text := data[first:stop].decode())
                return first + len(text[: found.start() if found else 0].encode())
        return None

    @cached_property
    def _translation(self) -> HyperscanTranslation:
        return HyperscanTranslation(self.tree, self.is_ascii)

    @cached_property
    def _database(self) -> hyperscan.Database | None:
        return compile_database(self._translation.line_patterns)

    @cached_property
    def _match_database(self) -> hyperscan.Database | None:
        return compile_database([self._translation.match_pattern], hyperscan.HS_FLAG_ALLOWEMPTY)

    @cached_property
    def _pcre2(self) -> "Pcre2Matcher":
        from .pcre2_translation import Pcre2Matcher  # noqa: PLC0415

        is_optional = bool(self._database) and self._translation.exact
        return Pcre2Matcher(self.tree, self.is_ascii, gives_up_early=is_optional)


def matching_keys(lines: dict[int, bytes], scan: Callable[[bytes], Iterable[int]]) -> list[int]:
    """The keys, in order, of the lines that a scan finds when they are joined."""
    keys = sorted(lines)
    texts = [lines[key] for key in keys]
    ends = list(accumulate(map(len, texts)))
    return [keys[bisect_right(ends, hit)] for hit in scan(b"".join(texts))] if keys else []


def candidate_ends(database: Any, patterns: int, block: Any, start: int) -> list[int]:
    """The line feed of each line in which all of a database's line patterns match."""
    found: list[list[int]] = [[] for _ in range(patterns)]
    base = start - 1

    def note(number: int, _start: int, after: int, _flags: int, _context: object) -> None:
        found[number].append(base + after)

    database.scan(block, note)
    return sorted(set(found[0]).intersection(*found[1:])) if found[1:] else found[0]


searcher = lru_cache(maxsize=16)(Searcher)  # Kept for the next block and the next page.


def _has_short_lines(block: bytes) -> bool:
    """A backtracker may take for ever over a long line that Hyperscan would have ruled out."""
    windows = range(0, len(block), _SHORT_LINE)
    return all(block.find(b"\n", at, at + _SHORT_LINE) >= 0 for at in windows)


def _lines_in(block: bytes) -> int:
    """About how many, judged by its start."""
    return int(stringzilla.count(block, b"\n", 0, _SAMPLE)) * max(1, len(block) // _SAMPLE)


def compile_database(patterns: list[str], flags: int = 0) -> hyperscan.Database | None:
    """None where Hyperscan cannot help, and `re` must read every line."""
    if not patterns:
        return None
    database = hyperscan.Database()
    try:
        database.compile(
            [pattern.encode() for pattern in patterns],
            ids=list(range(len(patterns))),
            flags=hyperscan.HS_FLAG_MULTILINE | flags,
        )
    except hyperscan.error:
        return None
    return database
