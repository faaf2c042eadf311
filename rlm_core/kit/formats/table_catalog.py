"""The tables of a context, and choosing one of them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from ...errors import InputError, NotFoundError, choices
from ...text.corpus import Corpus, Document, Span
from ...text.globs import glob_matcher
from .content_types import ROWS, TABULAR, content_type
from .json_records import json_items, json_lists, json_members, json_object
from .numbers import read_number
from .records import has_gaps, plain_records
from .tables import table_of

LINES, TOP = "lines", "top"
_SAMPLED_FILES = 20
_ESCAPES = rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w"


class TableSource(NamedTuple):
    """Documents that are read as one table.

    `member` is `lines` for their lines, `top` for each JSON file's outer object, the key of a list
    in that object, or empty for their records.
    """

    documents: Sequence[Document]
    member: str = ""

    @property
    def sources(self) -> list[str]:
        """What a reply calls its parts."""
        suffix = f"!/{self.member}" if self.member not in ("", TOP) else ""
        return list(dict.fromkeys(document.source + suffix for document in self.documents))

    def records(
        self, document: Document, spellings: dict[str, str], *, every: bool = False
    ) -> Iterator[tuple[Span, Any]]:
        """The records of one of its documents, or `every` row, as objects.

        `spellings` remembers how other documents have written their columns' names.
        """
        if table := table_of(document):
            names = [spellings.setdefault(name.strip().casefold(), name) for name in table.names]
            names = names if len(set(names)) == len(names) else table.names
            for span, cells in table.rows(every=every):
                if len(cells) > len(names):
                    raise table.too_wide(span)
                yield span, {name: cell or None for name, cell in zip(names, cells, strict=True)}
        for span in () if table else self.json_spans(document):
            if (record := parse_record(span)) is None:
                raise InputError(
                    f"{document.source}, line {span.line}, is no JSON object, so it has no columns. "
                    "Remove it with a filter, or name the source `lines` to read the text by lines."
                )
            yield span, record

    def json_spans(self, document: Document) -> Iterator[Span]:
        """The records in one of its JSON documents."""
        if not self.member or not _is_object(document):
            return plain_records(document)
        outer = json_object(document.whole)
        assert outer
        found = json_lists(document.whole).get(self.member) or json_members(outer).get(self.member)
        return iter([outer]) if self.member == TOP else json_items(found) if found else iter(())


def tables_in(corpus: Corpus) -> list[list[Document]]:
    """The documents of each table, and each JSON document."""
    tables: list[list[Document]] = []
    for document in corpus.documents():
        if document.entry.kind == ROWS and tables:
            tables[-1].append(document)
        elif content_type(document) in TABULAR:
            tables.append([document])
    return tables


def choose_table(
    corpus: Corpus, name: str, source: str | None, wanted: Collection[str] | None = ()
) -> TableSource:
    """The table that `source` names, or the only one. A text without tables is a table of lines.

    Several are added up only if a glob asks for it: one may be a copy or a summary. `wanted` has
    the names, in lower case, of the columns that are asked for; with None, all of an object's lists
    are one table, as they are for `records`.
    """
    tables, member, given = tables_in(corpus), "", source
    found = named_tables(tables, source)
    texts = [] if found else named_tables([[document] for document in corpus.documents()], source)
    if source and not (found or texts):
        source, _, member = source.rpartition("/")
        source = source.removesuffix("!") or None
        found = named_tables(
            [[each] for each in corpus.documents()] if member == LINES else tables, source
        )
    if texts or (found and member == LINES):
        return TableSource([document for each in texts or found for document in each], LINES)
    if len(found) > 1 and not member:
        listed = choices(source or "", (table[0].source for table in found), 12)
        raise InputError(
            f"'{name}' has several tables. Name one as the source, or give a glob to take them "
            f"together: {listed}."
        )
    if not tables and not given:
        return TableSource([], LINES)
    objects = [
        document for document in (found[0] if len(found) == 1 else ()) if _is_object(document)
    ]
    lists = lists_in(objects)
    if len(found) != 1 or (member and not (objects and member in (TOP, *lists))):
        sources = [table[0].source for table in tables] or [e.source for e in corpus.entries]
        listed = choices(given or "", [*sources, *lists], 12)
        raise NotFoundError(f"No table of '{name}' has the source '{given}'. Tables: {listed}.")
    return TableSource(
        found[0], member or _member(objects, lists, wanted, f"{source}/" if source else "")
    )


def are_records(documents: Sequence[Document]) -> bool:
    """Whether JSON files are each one record, although they hold lists.

    That is so if they have a number under a key that their items have too, as an order has.
    """
    objects = [document for document in documents if _is_object(document)]
    _, numeric, inner = _keys(objects)
    return len(objects) > 1 and bool(numeric & inner)


def parse_record(span: Span) -> dict[str, Any] | None:
    """A JSON object. One that is a member of another has its own key under `key`."""
    try:
        if span.corpus.data[span.start] != ord('"'):
            return found if isinstance(found := _parsed(bytes(span.view)), dict) else None
        ((key, value),) = _parsed(b"{%b}" % bytes(span.view)).items()
    except ValueError:
        return None
    return (
        {"meta_key" if "key" in value else "key": key} | value if isinstance(value, dict) else None
    )


def _parsed(text: bytes) -> Any:
    """Half of a surrogate pair, as in a text that was cut short, becomes a replacement character."""
    try:
        return from_json(text)
    except ValueError:
        return from_json(re.sub(_ESCAPES, lambda found: found[1] or rb"\ufffd", text))


def named_tables(tables: list[list[Document]], source: str | None) -> list[list[Document]]:
    """By the whole source, the end of its path or its workbook's, its stem, or a glob."""
    if source is None:
        return tables
    tests: list[Callable[[str], bool]] = [
        lambda own: own == source,
        lambda own: f"/{source}!/" in f"/{own}!/",
        lambda own: f"/{own.rpartition('.')[0]}".endswith(f"/{source}"),
        lambda own: f"/{own.rpartition('.')[0]}".casefold().endswith(f"/{source}".casefold()),
    ]
    for test in tests:
        if found := [own for table in tables if (own := [d for d in table if test(d.source)])]:
            return found
    if {*source} & {*"*?[{"}:
        matches = glob_matcher([source])
        if documents := [each for table in tables for each in table if matches(each.source)]:
            return [documents]
    return []


def _is_object(document: Document) -> bool:
    return (
        content_type(document) == "json"
        and not has_gaps(document.whole)
        and bool(json_object(document.whole))
    )


def lists_in(documents: Sequence[Document]) -> list[str]:
    """The keys of the lists of records that some JSON objects wrap."""
    keys = (key for each in filter(_is_object, documents) for key in json_lists(each.whole))
    return list(dict.fromkeys(keys))


def _keys(objects: Sequence[Document]) -> tuple[set[str], set[str], set[str]]:
    """The outer objects' keys, those of them that hold a number, and their first items' keys."""
    outer, inner = dict[str, Span](), set[str]()
    for document in objects[:_SAMPLED_FILES]:
        lists = json_lists(document.whole)
        if "" not in lists:
            outer |= json_members(json_object(document.whole) or document.whole)
        for container in lists.values():
            for item in filter(None, [next(json_items(container), None)]):
                inner.update(map(str.casefold, parse_record(item) or ()))
    numeric = {key.casefold() for key, value in outer.items() if read_number(value.head(80).text)}
    return set(map(str.casefold, outer)), numeric, inner


def _member(
    objects: Sequence[Document], lists: list[str], wanted: Collection[str] | None, prefix: str
) -> str:
    """Whether objects are the records, or which of their lists has them."""
    if not lists or wanted is None:
        return TOP if lists and are_records(objects) else ""
    outer, numeric, inner = _keys(objects)
    only_outer = (outer - inner).intersection(wanted)
    only_inner = (inner - outer).intersection(wanted)
    if not only_inner and (only_outer or are_records(objects)):
        return TOP
    has_own = outer - {key.casefold().partition(".")[0] for key in lists}
    either = has_own if objects[1:] else (numeric & inner).intersection(wanted)
    if len(lists) == 1 and (only_inner or not either):
        return lists[0]
    listed = ", ".join(f"{prefix}{key}" for key in [*lists[:12], *[TOP] * bool(has_own)])
    raise InputError(f"{objects[0].source} holds several tables. Name one as the source: {listed}.")
