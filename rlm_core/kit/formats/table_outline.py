"""A context's tables with their columns, types and first rows, for whoever is about to query them."""

from itertools import islice
from os.path import commonprefix
from typing import Any

from ...errors import InputError
from ...text.corpus import Corpus
from ..display import clip
from .content_types import ROWS, stated_type
from .record_columns import Key, ValueSample, column_names, value_types
from .table_catalog import TableSource, lists_in, tables_in

_MOST_FILES, _MOST_TABLES, _MOST_NAMED, _MOST_COLUMNS = 200, 8, 60, 40
_SAMPLE, _ROWS, _LONGEST_CELL, _REVIEWED = 500, 3, 40, 1 << 20


def outline_tables(corpus: Corpus, kind: str) -> dict[str, Any]:
    """The `total` and the `first` tables of a context of some content type, or nothing if it has none."""
    kinds = [
        "table",
        "jsonl",
        *[None] * (kind in ("table", "json", "jsonl") or 1 < len(corpus.entries) <= _MOST_TABLES),
    ]
    entries = [entry for entry in corpus.entries if stated_type(entry) in kinds]
    tables = tables_in(corpus.only(entries[:_MOST_FILES]))
    unseen = sum(entry.kind != ROWS for entry in entries[_MOST_FILES:])
    root = commonprefix([entry.source for entry in corpus.entries]).rfind("/") + 1  # noqa: RUF071
    found: list[dict[str, Any]] = []
    for documents in tables[:_MOST_TABLES]:
        try:
            members = lists_in(documents[:1])
        except InputError:
            members = []
        for member in members if members[1:] else [""]:
            name = [documents[0].source[root:]] * (len(documents) < len(corpus.entries)) + [
                member
            ] * bool(member)
            described = _describe(TableSource(documents, member), max(_ROWS // len(tables), 1))
            found.append(({"source": "!/".join(name)} if name else {}) | described)
    total = len(found) + len(tables[_MOST_TABLES:]) + unseen
    names = [documents[0].source[root:] for documents in tables[_MOST_TABLES:_MOST_NAMED]]
    others = {"others": names} if names else {}
    return {"total": total, "first": found[:_MOST_TABLES]} | others if found else {}


def _describe(source: TableSource, row_count: int) -> dict[str, Any]:
    document = source.documents[0]
    try:
        pairs = source.records(document, {}, every=document.whole.size > _REVIEWED)
        records = [record for _, record in islice(pairs, _SAMPLE)]
    except InputError as error:
        return {"problem": str(error)}
    keys: list[Key] = list(dict.fromkeys(key for record in records for key in record))
    samples = {key: ValueSample() for key in keys[:_MOST_COLUMNS]}
    for key, sample in samples.items():
        sample.add_values([record.get(key) for record in records])
    types, names, columns = (
        value_types(samples, documents=source.documents),
        column_names(samples)[0],
        {},
    )
    for key, sample in samples.items():
        detail = (
            types[key].problem or types[key].unit or ", ".join(_members(sample.structure))[:200]
        )
        columns[names[key]] = sample.kind(types[key]) + (f" ({detail})" if detail else "")
    more = {"more_columns": len(keys) - len(samples)} if keys[_MOST_COLUMNS:] else {}
    sampled = {"types_from": f"the first {_SAMPLE} rows"} if len(records) == _SAMPLE else {}
    rows = [[_clipped(record.get(key)) for key in samples] for record in records[:row_count]]
    return {"columns": columns} | more | sampled | {"rows": rows}


def _members(structure: Any) -> list[str]:
    return (
        _members(structure[0])
        if isinstance(structure, list)
        else list(structure)
        if isinstance(structure, dict)
        else []
    )


def _clipped(value: Any) -> Any:
    text = str(value)
    return value if len(text) <= _LONGEST_CELL else clip(text, _LONGEST_CELL)
