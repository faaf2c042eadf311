"""The times of lines, in any document of a corpus."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from rlm_core import Corpus, Document, time_reader

from .shapes import LONGEST


class Stamp(NamedTuple):
    """`form` shows as much of the time as its log states."""

    time: datetime
    form: str

    def __str__(self) -> str:
        return self.time.strftime(self.form)


_Reader = Callable[[str], Stamp | None]


class Clock:
    """Documents that open with a time in one notation share a reader, which is slow to make."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._readers: dict[str | int, _Reader] = {}

    def at(self, offset: int) -> Stamp | None:
        """The time of the line at an offset, if it has one that can be read in only one way."""
        document = self._corpus.document_at(offset)
        opening = re.sub(r"\d", "0", document.whole.head(19).text)
        key = opening if re.fullmatch("0000-00-00.00:00:00", opening) else document.entry.start
        if key not in self._readers:
            self._readers[key] = _reader(document)
        return self._readers[key](self._corpus.line_at(offset).head(LONGEST).text)

    def period(self, ends: Sequence[tuple[int, int]]) -> list[str]:
        """The earliest and latest time of some (first, last) lines, if they have times."""
        firsts, lasts = (list(filter(None, map(self.at, side))) for side in zip(*ends, strict=True))
        if all("%Y" in stamp.form for stamp in firsts + lasts):  # Else only the order can tell.
            firsts = lasts = firsts + lasts
        return [str(min(firsts)), str(max(lasts))] if firsts and lasts else []


def _reader(document: Document) -> _Reader:
    if (read := time_reader(document)) is None or len(read.orders) > 1:
        return lambda _: None
    form = "%Y-" * (read.has_year and read.has_date) + "%m-%d " * read.has_date + "%H:%M:%S"
    return lambda line: Stamp(time, form) if (time := read(line)) else None
