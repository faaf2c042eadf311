"""A context as the units that must stay whole: rows, log events, JSON items, or else lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from rlm_core import (
    ROWS,
    TYPED,
    Corpus,
    Document,
    Lines,
    Span,
    Table,
    check_cancelled,
    content_type,
    numbered,
    records,
    table_of,
)

_BATCH = 4096


class Units(NamedTuple):
    """Some units of one document, and the source's number of each one's first line."""

    document: Document
    texts: Sequence[str]
    numbers: Sequence[int]

    def lines(self, kind: str | None) -> Lines:
        """The same text, with a number for each of its lines. No record spans a filter's gap."""
        kind = TYPED if kind == "jsonl" and self.document.entry.kind == TYPED else kind
        if "\n" not in "".join(self.texts):
            return Lines(*self, kind)
        texts, numbers = [], []
        for text, first in zip(self.texts, self.numbers, strict=True):
            for number, line in enumerate(text.split("\n"), first):
                texts.append(line)
                numbers.append(number)
        return Lines(self.document, texts, numbers, kind)


@dataclass(frozen=True)
class Section:
    """One document, or several that make up one table. `kind` is the type of its units."""

    documents: list[Document]
    kind: str
    table: Table | None = None

    def table_in(self, document: Document) -> Table:
        """The table, with only the rows that lie in one of the documents."""
        table = self.table if document is self.documents[0] else table_of(document)
        assert table
        return table

    def top(self) -> Lines:
        """What stays above the units: a table's title and header, or what wraps JSON's records."""
        document = self.documents[0]
        if self.table and (top := document.whole.cut(0, self.table.body.start)).size:
            texts = top.text.removesuffix("\n").split("\n")
            return Lines(document, texts, top.numbers(), self.kind)
        if self._is_json and re.search(r'":\s*[^\s\[{]', wrapper := _wrapper(document)):
            return Lines(document, [_json_line(wrapper)], [document.whole.line], self.kind)
        return Lines(document, [], [])

    def units(self) -> Iterator[Units]:
        """Everything below `top`. In tables, logs and JSON, blank lines are left out."""
        for document in self.documents:
            if self.table:
                yield from batches(document, self.table_in(document).records())
            elif self.kind == "log":
                yield from batches(document, records(document))
            elif self._is_json:
                for units in batches(document, records(document)):
                    yield units._replace(texts=list(map(_json_line, units.texts)))
            else:
                for block in numbered(document):
                    lines = block.map(_filled) if self.kind == "jsonl" else block
                    yield Units(document, lines.texts, lines.numbers)

    @property
    def _is_json(self) -> bool:
        return self.kind == "jsonl" and content_type(self.documents[0]) == "json"


def sections(corpus: Corpus, by_line: bool = False) -> Iterator[Section]:
    """Each section that has text. With `by_line`, all are plain lines."""
    group: list[Document] = []
    for document in corpus.documents():
        if group and document.entry.kind != ROWS:
            yield _section(group, by_line)
            group = []
        if document.whole.size:
            group.append(document)
    if group:
        yield _section(group, by_line)


def batches(document: Document, spans: Iterable[Span]) -> Iterator[Units]:
    """Spans of a document, which come in order, as units."""
    corpus, at, spans = document.corpus, document.entry.start, iter(spans)
    data, source, row = corpus.data, document.whole.numbers(), 0
    while True:
        check_cancelled()
        texts, numbers = [], []
        for _, start, end in islice(spans, _BATCH):
            row, at = row + data[at:start].count(b"\n"), start
            texts.append(data[start:end].decode())
            numbers.append(source[row])
        if not texts:
            return
        yield Units(document, texts, numbers)


def is_object(document: Document) -> bool:
    """Whether a JSON document is an object, which may wrap its records."""
    return document.whole.head(4096).text.lstrip().startswith("{")


def _json_line(text: str) -> str:
    """A JSON record on one line. A member of an object, `"key": value`, becomes an object."""
    if "\n" in text:
        text = " ".join(filter(None, map(str.strip, text.split("\n"))))
    return f"{{{text}}}" if re.match(r'"(?>[^"\\]|\\.)*+"\s*:', text) else text


def _section(documents: list[Document], by_line: bool) -> Section:
    first = documents[0]
    kind = "text" if by_line else content_type(first)
    if kind == "table":
        return Section(documents, kind, table_of(first))
    if kind == "json":  # What a filter has left of JSON is only lines.
        numbers = first.whole.numbers()
        kind = "jsonl" if numbers[-1] == len(numbers) else "text"
    return Section(documents, kind)


def _filled(line: str) -> str | None:
    return line if line.strip() else None


def _wrapper(document: Document) -> str:
    """A JSON document without its records."""
    whole, gaps = document.whole, []
    if not is_object(document):
        return ""
    at = whole.start
    for record in records(document):
        if (gap := whole.corpus.data[at : record.start]).strip() != b",":
            gaps.append(gap)
        at = record.end
    return b"".join(gaps).decode() + whole.cut(at, whole.end).text
