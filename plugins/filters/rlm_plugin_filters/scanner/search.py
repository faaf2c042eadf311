"""Searching a block of lines: Hyperscan finds candidates, and `re` confirms the doubtful ones."""

import re
from array import array
from functools import lru_cache
from itertools import accumulate, compress
from mmap import mmap
from typing import Any

import hyperscan

from .translation import Translation

Data = bytes | mmap


class Searcher:
    """One pattern, prepared for blocks that are all ASCII or for blocks that are not."""

    def __init__(self, pattern: str, flags: int, is_ascii: bool) -> None:
        self._search = re.compile(pattern, flags).search
        self._translation = Translation(pattern, flags, is_ascii)
        self._database = _compile(self._translation.line_patterns)

    def scan(self, data: Data, start: int, end: int, base: int) -> bytes:
        """An offset in each matching line, plus `base`, as packed int64s.

        The block `data[start:end]` ends in a line feed.
        """
        if self._database is None:
            lines = data[start : end - 1].split(b"\n")
            starts = accumulate(map((1).__add__, map(len, lines)), initial=base + start)
            return array(
                "q", compress(starts, map(self._search, map(bytes.decode, lines)))
            ).tobytes()
        ends = self._candidates(self._database, _view(data, start, end), base + start)
        if not self._translation.exact:
            search, before = self._search, data.rfind
            local = (n - base for n in ends)
            ends = [base + n for n in local if search(data[before(b"\n", 0, n) + 1 : n].decode())]
        return array("q", ends).tobytes()

    def locate(self, data: Data, start: int, end: int, base: int) -> int:
        """Where the first match is, plus `base`, in a block of one line."""
        ends: list[int] = []

        def note(_number: int, _start: int, after: int, _flags: int, _context: object) -> bool:
            ends.append(start + after)
            return True

        if self._translation.exact and (database := _compile([self._translation.bare])):
            try:
                database.scan(_view(data, start, end), note)
            except hyperscan.ScanTerminated:
                return base + min(ends[0], end - 1)
        text = data[start : end - 1].decode()
        found = self._search(text)
        return base + start + len(text[: found.start() if found else 0].encode())

    def _candidates(self, database: hyperscan.Database, block: Any, start: int) -> list[int]:
        """The line feed of each line in which every line pattern matches."""
        found: list[list[int]] = [[] for _ in self._translation.line_patterns]
        base = start - 1

        def note(number: int, _start: int, after: int, _flags: int, _context: object) -> None:
            found[number].append(base + after)

        database.scan(block, note)
        return sorted(set(found[0]).intersection(*found[1:])) if found[1:] else found[0]


@lru_cache(maxsize=16)
def searcher(pattern: str, flags: int, is_ascii: bool) -> Searcher:
    """A searcher, kept for the next block and the next page."""
    return Searcher(pattern, flags, is_ascii)


def _view(data: Data, start: int, end: int) -> Any:
    if end - start >= 1 << 32:
        raise ValueError("a line of 4 GB or more cannot be searched")
    return memoryview(data)[start:end]


def _compile(patterns: list[str]) -> hyperscan.Database | None:
    """None where Hyperscan cannot help, and `re` must read every line."""
    if not patterns:
        return None
    database = hyperscan.Database()
    try:
        database.compile(
            [pattern.encode() for pattern in patterns],
            ids=list(range(len(patterns))),
            flags=hyperscan.HS_FLAG_MULTILINE,
        )
    except hyperscan.error:
        return None
    return database
