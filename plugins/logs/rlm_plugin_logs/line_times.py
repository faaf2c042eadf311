"""The times of lines, in any document of a corpus."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from rlm_core import Corpus, time_reader

from .masking import LONGEST


class Timestamp(NamedTuple):
    """A line's time, with a `strftime` format that shows as much of it as the log states."""

    time: datetime
    form: str

    def __str__(self) -> str:
        return self.time.strftime(self.form)


class LineTimes:
    """Documents that open with a time in one notation share a reader, which is slow to make."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._first_with: dict[str, int] = {}  # The start of the first document in each notation.
        self._reader = cache(lambda start: time_reader(corpus.document_at(start)))

    def at(self, offset: int) -> Timestamp | None:
        """The time of the line at an offset, if it has one that can be read in only one way."""
        document = self.corpus.document_at(offset)
        start, opening = document.entry.start, re.sub(r"\d", "0", document.whole.head(19).text)
        if re.fullmatch("0000-00-00.00:00:00", opening):
            start = self._first_with.setdefault(opening, start)
        read, line = self._reader(start), self.corpus.line_at(offset).head(LONGEST).text
        if read is None or len(read.orders) > 1 or not (time := read(line)):
            return None
        date = "%Y-%m-%d " if read.has_year else "%m-%d "
        return Timestamp(time, f"{date}%H:%M:%S" if read.has_date else "%H:%M:%S")

    def period(self, ends: Sequence[tuple[int, int]]) -> list[str]:
        """The earliest and latest time of some (first, last) lines, if they have times."""
        firsts, lasts = (list(filter(None, map(self.at, side))) for side in zip(*ends, strict=True))
        if all("%Y" in stamp.form for stamp in firsts + lasts):  # Else only the order can tell.
            firsts = lasts = firsts + lasts
        return [str(min(firsts)), str(max(lasts))] if firsts and lasts else []
