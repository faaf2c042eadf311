"""The `select` transform."""

import re
from collections.abc import Iterator
from itertools import islice, tee
from typing import Any, Literal

from rlm_core import ROWS, Corpus, Document, InputError, Lines, content_type, numbered

from .fields import MISSING, column_of, dump, field_of, parse, paths_in, unknown
from .options import Names
from .record_batches import Section, Units, batches, is_object, sections

Others = Literal["error", "keep", "drop"]

_SAMPLE = 1000
_NEEDS_QUOTES = re.compile(r'[,"\n\r;|\t]|\A | \Z')


def select(corpus: Corpus, /, *, fields: Names, others: Others = "error") -> Iterator[Lines]:
    """Keep only the named fields of JSON records, or the named columns of a table.

    A field is a path such as `user.name` or `items[0].id`, and a column is a name or a place from
    1. `others` says what to do with a malformed record or a document of another type.
    """
    fields = list(dict.fromkeys(fields))
    picker = _FieldSelector(fields, others)
    for section in sections(corpus):
        if section.table:
            yield from _columns(section, fields, others)
        elif section.kind == "jsonl" or _is_mostly_json(section.documents[0]):
            yield from picker.lines(section)
        else:
            source = section.documents[0].source
            if _keep_or_refuse(others, f"{source} is {section.kind}, not a table or JSON"):
                yield from (lines for part in section.documents for lines in numbered(part))
    picker.check()


def _is_mostly_json(document: Document) -> bool:
    """True also for a log that is mostly JSON Lines, but has a banner on top."""
    lines = document.whole.head(4096).text.split("\n")
    return sum(line.startswith('{"') for line in lines) * 2 >= len(lines) - 1 > 0


def _keep_or_refuse(others: Others, problem: str) -> bool:
    if others == "error":
        raise InputError(
            f"{problem}. Set the option `others` to 'keep' or 'drop' to say what happens to such text."
        )
    return others == "keep"


def _row(cells: list[str]) -> str:
    quoted = ('"' + c.replace('"', '""') + '"' if _NEEDS_QUOTES.search(c) else c for c in cells)
    return ",".join(quoted) or '""'


def _columns(section: Section, fields: list[str], others: Others) -> Iterator[Lines]:
    table, first, chosen = section.table, section.documents[0], []
    assert table
    for field in fields:
        if (index := column_of(table, field)) is None:
            raise unknown(f"{first.source} has no column", field, table.columns)
        chosen.append(index)
    header = _row([table.columns[index] for index in chosen])
    # The header takes the place of any title: only at the top is it sure to be read as a header.
    yield Units(first, [header], [1]).lines("table")
    for document in section.documents:
        spans, rows = tee(section.table_in(document).rows())
        for units in batches(document, (span for span, _ in spans)):
            texts, numbers = [], []
            for text, number, (_, cells) in zip(units.texts, units.numbers, rows, strict=False):
                fits = len(cells) == len(table.columns)
                if fits or _keep_or_refuse(
                    others, f"{document.source}, line {number}, has more cells than the header"
                ):
                    texts.append(_row([cells[index] for index in chosen]) if fits else text)
                    numbers.append(number)
            yield Units(document, texts, numbers).lines("table" if document is first else ROWS)


class _FieldSelector:
    """Picks fields from JSON records, and remembers which of them no record has had."""

    def __init__(self, fields: list[str], others: Others) -> None:
        self.keys = {field: f"{dump(field)}:" for field in fields}
        self.others = others
        self.unseen = set(fields)
        self.valid: dict[str, None] = {}
        self.count = 0

    def lines(self, section: Section) -> Iterator[Lines]:
        for units in self.units(section):
            texts, numbers = [], []
            for text, number in zip(units.texts, units.numbers, strict=True):
                try:
                    texts.append(self.picked(parse(text)))
                except (ValueError, RecursionError) as error:
                    place = f"{units.document.source}, line {number}"
                    cause = getattr(error, "msg", error)
                    if not _keep_or_refuse(self.others, f"{place}, is not a JSON record ({cause})"):
                        continue
                    texts.append(text)
                numbers.append(number)
            yield Units(units.document, texts, numbers).lines("jsonl")

    def units(self, section: Section) -> Iterator[Units]:
        """The records; or the whole of an object, if only that has the fields."""
        document = section.documents[0]
        if section.kind == "jsonl" and content_type(document) == "json":
            sample = [text for units in islice(section.units(), 1) for text in units.texts]
            score = self.score(sample)
            may_wrap = score < len(self.keys) and is_object(document)
            if may_wrap and self.score([document.text]) > score:
                return batches(document, [document.whole])
        return Section(section.documents, "jsonl").units()

    def score(self, texts: list[str]) -> int:
        try:
            values = list(map(parse, texts))
        except (ValueError, RecursionError):
            return 0
        return sum(any(field_of(v, field) is not MISSING for v in values) for field in self.keys)

    def picked(self, value: Any) -> str:
        if not isinstance(value, dict | list):
            raise ValueError("it has no fields")
        members = []
        for field, key in self.keys.items():
            if (found := field_of(value, field)) is not MISSING:
                members.append(key + dump(found))
                self.unseen.discard(field)
        self.count += 1
        if self.unseen and self.count <= _SAMPLE:
            self.valid.update(dict.fromkeys(paths_in(value)))
        return "{" + ",".join(members) + "}"

    def check(self) -> None:
        for field in self.keys:
            if self.count and field in self.unseen:
                raise unknown("No record has the field", field, self.valid)
