"""A context's text: one run of UTF-8 bytes, the documents in it, and spans of them.

Every offset is in bytes from the start of the corpus, except in `Document.span`. Every document
that is not empty is followed by, or ends in, a line feed, so no line belongs to two documents.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from ..cancellation import check_cancelled
from .line_index import Data, LineIndex

LINE_BITS = 40
"""How many bits of a line's number count lines. In a timeline, those above them tell its source."""
_STRIDE = 256
_NOT_SPACE = re.compile(rb"[^\s\x1c-\x1f]")


class Entry(NamedTuple):
    """What is recorded of one document.

    `pages` has the first line of each page. `file` and `stamp` tell whether its source changed.
    `kind` is its content type, where a loader or a transform has stated it. `loader` names the
    loader that made the text, if any. `hashes` tell whether stored text is the same as some other.

    A timeline has the lines of several `sources`, whose times were read with some `options`. The
    number of such a line holds, above its `LINE_BITS`, the place of its source, counted from 1.
    """

    source: str
    start: int = 0
    end: int = 0
    pages: Sequence[int] = ()
    encoding: str = "utf-8"
    undecodable: int = 0
    file: str | None = None
    stamp: str | None = None
    kind: str | None = None
    loader: str | None = None
    hashes: str = ""
    sources: Sequence[str] = ()
    options: dict[str, Any] | None = None

    def source_of(self, number: int) -> str:
        """The source of the line that has one of `Span.numbers`."""
        return self.sources[(number >> LINE_BITS) - 1] if number >> LINE_BITS else self.source

    def label_of(self, number: int) -> str:
        """How such a number is shown: in a timeline, with its source."""
        return f"{self.source_of(number)}:" * bool(self.sources) + str(number % (1 << LINE_BITS))


@dataclass(frozen=True, eq=False)
class Corpus:
    """The text of one context. `path` is the file that `data` maps, if it is stored.

    In a filtered context, `origins[i]` is the line number that line `i` had in its source.
    """

    data: Data = field(repr=False)
    index: LineIndex = field(repr=False)
    entries: Sequence[Entry] = field(repr=False)
    origins: Sequence[int] | None = field(default=None, repr=False)
    path: Path | None = None
    _parent: Corpus | None = field(default=None, repr=False)

    @classmethod
    def of(cls, text: str, source: str = "text") -> Corpus:
        """One document held in memory, for trying a component without a store."""
        raw = text.encode()
        data = raw + b"\n" if raw and not raw.endswith(b"\n") else raw
        return cls(data, LineIndex.build(data), [Entry(source, 0, len(raw))])

    def documents(self) -> Iterator[Document]:
        """Each document in order. A document lets go of its `text` when you let go of it."""
        for entry in self.entries:
            check_cancelled()
            yield Document(self, entry)

    def document_at(self, offset: int) -> Document:
        """The document that holds a byte offset."""
        found = bisect_right(self.entries, offset, key=lambda entry: entry.start)
        return Document(self, self.entries[max(found - 1, 0)])

    def only(self, entries: Iterable[Entry]) -> Corpus:
        """A view with only some of the documents. Offsets stay as they are."""
        return replace(self, entries=list(entries), _parent=self.complete())

    def complete(self) -> Corpus:
        """The corpus that this is a view of, or itself."""
        return self._parent or self

    @property
    def has_several_sources(self) -> bool:
        """Whether a line's number needs a source beside it."""
        return len(self.entries) > 1 or any(entry.sources for entry in self.entries)

    @property
    def whole(self) -> Span:
        """From the first document's start to the last one's end."""
        if not self.entries:
            return Span(self, 0, 0)
        return Span(self, self.entries[0].start, self.entries[-1].end)

    def runs(self) -> Iterator[Span]:
        """Each stretch of neighbouring documents, with its last line feed."""
        start, end = 0, 0 if self._parent else len(self.data)
        for entry in self.entries if self._parent else ():
            if entry.start == entry.end:
                continue
            if entry.start > end:
                if end > start:
                    yield Span(self, start, end)
                start = entry.start
            end = entry.end + (self.data[entry.end - 1] != 10)
        if end > start:
            yield Span(self, start, end)

    def line_at(self, offset: int) -> Span:
        """The line that holds a byte offset, without its line feed."""
        return Span(self, self.index.line_begin(offset), self.index.line_end(offset))


@dataclass(frozen=True, eq=False)
class Document:
    """One file's text. Use `text` and `span` for ease, or `whole` and its bytes for speed."""

    corpus: Corpus
    entry: Entry

    @property
    def source(self) -> str:
        """The file's path, or the name under which text was given."""
        return self.entry.source

    @property
    def whole(self) -> Span:
        """All of the document."""
        return Span(self.corpus, self.entry.start, self.entry.end)

    @cached_property
    def text(self) -> str:
        """The document as a string. This copies it into memory."""
        return self.whole.text

    def span(self, start: int, end: int) -> Span:
        """The span of `text[start:end]`."""
        if not 0 <= start <= end <= len(self.text):
            raise IndexError(f"span({start}, {end}) is not within 0 to {len(self.text)}")
        return Span(self.corpus, self._offset(start), self._offset(end))

    @cached_property
    def _marks(self) -> list[int]:
        strides = (self.text[at : at + _STRIDE] for at in range(0, len(self.text), _STRIDE))
        return list(accumulate((len(s.encode()) for s in strides), initial=self.entry.start))

    def _offset(self, character: int) -> int:
        if self.text.isascii():
            return self.entry.start + character
        mark, rest = divmod(character, _STRIDE)
        return self._marks[mark] + len(self.text[character - rest : character].encode())


class Span(NamedTuple):
    """A stretch of a corpus, which knows the file, line and page that it came from."""

    corpus: Corpus
    start: int
    end: int

    @property
    def view(self) -> memoryview:
        """Its UTF-8 bytes, not copied."""
        return memoryview(self.corpus.data)[self.start : self.end]

    @property
    def text(self) -> str:
        """Its text."""
        return str(self.view, "utf-8")

    @property
    def size(self) -> int:
        """Its length in bytes."""
        return self.end - self.start

    @property
    def length(self) -> int:
        """Its length in characters."""
        return self.corpus.index.characters_in(self.start, self.end)

    @property
    def line_count(self) -> int:
        """The number of lines that it touches."""
        before = self.corpus.index.lines_before
        return before(self.end - 1) - before(self.start) + 1 if self.size else 0

    @property
    def blank(self) -> bool:
        """Whether it holds nothing but white space."""
        ink = _NOT_SPACE.search(self.corpus.data, self.start, self.end)
        if ink is None or ink[0].isascii():
            return ink is None
        return self.cut(ink.start(), self.end).head(4).text[0].isspace() and self.text.isspace()

    @property
    def document(self) -> Document:
        """The document in which it starts. A timeline has the source of the span's first line."""
        document = self.corpus.document_at(self.start)
        if not (entry := document.entry).sources:
            return document
        return Document(self.corpus, entry._replace(source=entry.source_of(self._origin)))

    @property
    def _origin(self) -> int:
        origins = self.corpus.origins or (0,)
        return origins[min(self.corpus.index.lines_before(self.start), len(origins) - 1)]

    @property
    def line(self) -> int:
        """The number, from 1, that its first line has in the source."""
        if self.corpus.origins:
            return self._origin % (1 << LINE_BITS)
        before = self.corpus.index.lines_before
        return before(self.start) - before(self.document.entry.start) + 1

    def numbers(self) -> Sequence[int]:
        """The number that each of its lines has in the source. It must lie in one document.

        In a timeline these also tell the source: see `Entry`.
        """
        if self.corpus.origins is None:
            return range(line := self.line, line + self.line_count)
        first = self.corpus.index.lines_before(self.start)
        return self.corpus.origins[first : first + self.line_count]

    def where(self) -> dict[str, Any]:
        """Its `source`, `line` and `page`, as replies show them."""
        entry, line = self.document.entry, self.line
        return {
            "source": entry.source,
            "line": line,
            "page": bisect_right(entry.pages, line) or None,
        }

    def cut(self, start: int, end: int) -> Span:
        """The part between two offsets, each moved into this span and back to a character's start."""
        return Span(self.corpus, self._boundary(start), self._boundary(end))

    def head(self, size: int) -> Span:
        """Its start, at most `size` bytes long."""
        return self.cut(self.start, self.start + size)

    def within(self, start: int, end: int, text: str) -> Span:
        """The span of `text[start:end]`, where `text` is this span's text."""
        begin = self.start + len(text[:start].encode())
        return Span(self.corpus, begin, begin + len(text[start:end].encode()))

    def parts(self) -> Iterator[Span]:
        """Its share of each document that it touches."""
        entries = self.corpus.entries
        for number in range(bisect_right(entries, self.start, key=lambda e: e.end), len(entries)):
            if entries[number].start >= self.end:
                break
            if (part := self.cut(entries[number].start, entries[number].end)).size:
                yield part

    def blocks(self, size: int = 1 << 20) -> Iterator[Span]:
        """Runs of whole lines of about `size` bytes, for work in bounded memory."""
        start = self.start
        while start < self.end:
            check_cancelled()
            end = self.end
            if start + size < end:
                end = min(self.corpus.index.line_end(start + size - 1) + 1 or end, end)
            yield Span(self.corpus, start, end)
            start = end

    def lines(self) -> Iterator[Span]:
        """Each line, without its line feed."""
        for line in self.blocks(1):
            yield Span(self.corpus, line.start, line.end - (self.corpus.data[line.end - 1] == 10))

    def _boundary(self, offset: int) -> int:
        offset = max(self.start, min(offset, self.end))
        while self.start < offset < self.end and self.corpus.data[offset] & 0xC0 == 0x80:
            offset -= 1
        return offset
