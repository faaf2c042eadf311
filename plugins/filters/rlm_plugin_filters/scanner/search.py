"""Searching a block of lines: Hyperscan finds candidates, and `re` or PCRE2 settles any doubt."""

import re
from array import array
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import accumulate, compress
from mmap import mmap
from re import _parser  # type: ignore[attr-defined]
from typing import TYPE_CHECKING, Any

import hyperscan

from . import LONG_LINE
from .hyperscan_translation import HyperscanTranslation
from .long_lines import split_long_line

if TYPE_CHECKING:
    from .pcre2_translation import Pcre2Matcher

Data = bytes | mmap

# With more candidates than one line in so many, reading the whole block is quicker.
_SPARSE = 5
_BLOCKS_WITHOUT_PREFILTER = 15
_SHORT_LINE = 1 << 13


class Searcher:
    """One pattern, prepared for blocks that are all ASCII or for blocks that are not."""

    def __init__(self, compiled: re.Pattern[str], pattern: str, is_ascii: bool) -> None:
        self.compiled, self.pattern, self.is_ascii = compiled, pattern, is_ascii
        self._search = compiled.search
        self.tree = _parser.parse(pattern, compiled.flags)
        self._translation = HyperscanTranslation(self.tree, is_ascii)
        self._database = compile_database(self._translation.line_patterns)
        self._unfiltered = 0  # The blocks still to be searched without Hyperscan.

    def scan(self, data: Data, start: int, end: int, base: int) -> bytes:
        """An offset in each matching line, plus `base`, as packed int64s.

        The block `data[start:end]` ends in a line feed. Only its last line can be enormous.
        """
        if end - start <= LONG_LINE:
            return self._scan_lines(data[start:end], base + start).tobytes()
        last = max(data.rfind(b"\n", start, start + LONG_LINE) + 1, start)
        ends = self._scan_lines(data[start:last], base + start) if last > start else array("q")
        if (offset := self._first_match(data, last, end)) is not None:
            ends.append(base + offset)
        return ends.tobytes()

    def locate(self, data: Data, start: int, end: int, base: int) -> int:
        """Where the first match is, plus `base`, in a block of one line."""
        return base + (self._first_match(data, start, end) or start)

    def _scan_lines(self, block: bytes, start: int) -> "array[int]":
        if self._database and self._translation.exact:
            return array("q", self._candidates(block, start))
        # A backtracker may take for ever over a long line that Hyperscan would have ruled out.
        windows = range(0, len(block), _SHORT_LINE)
        all_short = all(block.find(b"\n", at, at + _SHORT_LINE) >= 0 for at in windows)
        self._unfiltered = max(self._unfiltered - 1, 0) if all_short else 0
        ends = self._candidates(block, start) if self._database and not self._unfiltered else None
        if ends is None or (all_short and len(ends) * _SPARSE > _lines_in(block)):
            if not self._unfiltered and len(block) > 1 << 16:
                self._unfiltered = _BLOCKS_WITHOUT_PREFILTER
            if (found := self._pcre2.line_ends(block, start)) is not None:
                return found
            self._unfiltered = 0
        if ends is None:
            lines = block[:-1].split(b"\n")
            starts = accumulate(map((1).__add__, map(len, lines)), initial=start)
            return array("q", compress(starts, map(self._search, map(bytes.decode, lines))))
        doubtful = (block[block.rfind(b"\n", 0, n - start) + 1 : n - start + 1] for n in ends)
        return array("q", compress(ends, map(self._confirms, doubtful)))

    def _confirms(self, line: bytes) -> bool:
        found = self._pcre2.line_ends(line, 0) if len(line) > _SHORT_LINE else None
        return bool(self._search(line[:-1].decode()) if found is None else found)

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
            if self._scan_lines(data[first:stop] + b"\n", 0):
                found = self._search(text := data[first:stop].decode())
                return first + len(text[: found.start() if found else 0].encode())
        return None

    @cached_property
    def _match_database(self) -> hyperscan.Database | None:
        return compile_database([self._translation.match_pattern], hyperscan.HS_FLAG_ALLOWEMPTY)

    @cached_property
    def _pcre2(self) -> "Pcre2Matcher":
        from .pcre2_translation import Pcre2Matcher  # noqa: PLC0415

        return Pcre2Matcher(self.tree, self.is_ascii)

    def _candidates(self, block: bytes, start: int) -> list[int]:
        return candidate_ends(self._database, len(self._translation.line_patterns), block, start)


def candidate_ends(database: Any, patterns: int, block: Any, start: int) -> list[int]:
    """The line feed of each line in which all of a database's line patterns match."""
    found: list[list[int]] = [[] for _ in range(patterns)]
    base = start - 1

    def note(number: int, _start: int, after: int, _flags: int, _context: object) -> None:
        found[number].append(base + after)

    database.scan(block, note)
    return sorted(set(found[0]).intersection(*found[1:])) if found[1:] else found[0]


searcher = lru_cache(maxsize=16)(Searcher)  # Kept for the next block and the next page.


def _lines_in(block: bytes) -> int:
    """About how many, judged by its start."""
    return block.count(b"\n", 0, 1 << 16) * max(1, len(block) >> 16)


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
