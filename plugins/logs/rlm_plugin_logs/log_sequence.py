"""A log as a sequence of template numbers, one for each line."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlm_core import Document

Numbers = NDArray[np.int64]

STEP = 1 << 18


class LogFile(NamedTuple):
    """A document, and where the templates of its lines are in the file."""

    document: Document
    start: int
    length: int


class LogSequence:
    """The template of each of a log's lines, oldest first, over all its files. It is kept on disk.

    A line that repeats its event's error has the number after the last template's.
    """

    def __init__(
        self, file: BinaryIO, templates: Numbers, parts: Sequence[LogFile], backwards: bool = False
    ) -> None:
        self.file, self.templates, self.parts, self.backwards = file, templates, parts, backwards
        self._places = list(accumulate((part.length for part in parts), initial=0))
        self.length = self._places[-1]

    def read(self, low: int, high: int) -> Numbers:
        """The templates from place `low` up to `high`."""
        found = []
        while low < high:
            number = bisect_right(self._places, low) - 1
            (part, line), count = self._locate(low), min(high, self._places[number + 1]) - low
            self.file.seek(4 * (part.start + (line - count + 1 if self.backwards else line)))
            piece = np.frombuffer(self.file.read(4 * count), np.int32)
            found.append(piece[::-1] if self.backwards else piece)
            low += count
        return self.templates[np.concatenate(found)]

    def batches(self, start: int, end: int) -> Iterator[tuple[Numbers, Numbers]]:
        """The places in a stretch and their templates, a bounded number at a time."""
        for low in range(start, end, STEP):
            high = min(low + STEP, end)
            yield np.arange(low, high), self.read(low, high)

    def count_templates(self, start: int, end: int, size: int) -> tuple[Numbers, Numbers, Numbers]:
        """For each of `size` templates: its lines in a stretch, and the places of the first and last."""
        counts, firsts, lasts = (np.full(size + 1, fill, np.int64) for fill in (0, end, -1))
        for places, numbers in self.batches(start, end):
            np.minimum.at(firsts, numbers, places)
            np.maximum.at(lasts, numbers, places)
            np.add.at(counts, numbers, 1)
        return counts[:size], firsts[:size], lasts[:size]

    def offset(self, place: int) -> int:
        """Where the line at a place starts."""
        (document, _, _), line = self._locate(place)
        index = document.corpus.index
        return index.line_start(index.lines_before(document.entry.start) + line)

    def _locate(self, place: int) -> tuple[LogFile, int]:
        """The part that has the line at a place, and how many of its lines come before that."""
        number = bisect_right(self._places, place) - 1
        part, before = self.parts[number], place - self._places[number]
        return part, part.length - 1 - before if self.backwards else before
