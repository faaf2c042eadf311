"""What a context holds, in a few lines."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import islice
from os.path import commonprefix
from typing import Any

from pydantic_core import from_json

from ..errors import InputError
from ..text.corpus import Corpus, Document, Entry
from .code.definitions import outer_definitions
from .code.grammars import grammar_of
from .formats.content_types import content_type, language
from .formats.headings import find_headings
from .formats.tables import table_of
from .formats.type_shares import type_sizes
from .logs.time_span import known_period

_MOST_CHARACTERS, _MOST_ITEMS, _LONGEST_NAME = 2500, 60, 80
_MOST_OUTLINED, _MOST_COUNTED = 3, 30_000
_SCANNED = {"text": 32 << 20, "markdown": 16 << 20, "code": 2 << 20}
_JSON_SAMPLE = 1 << 16
_MOST_NAMED = 15


def outline(corpus: Corpus) -> dict[str, Any]:
    """`type`, and an `outline` of files, headings, definitions, columns, keys, times and pages.

    A list comes as `{total, first}`. Where only the start of a text was read, `at_least` stands
    in place of `total`.
    """
    entries = corpus.entries
    if len(entries) == 1:
        kind = content_type(document := Document(corpus, entries[0]))
        found = _outline_document(document, kind, 1)
    else:
        kind, found = _dominant_type(corpus), _outline_files(corpus)
    _shorten(found)
    return {"type": kind, "outline": found}


def _dominant_type(corpus: Corpus) -> str:
    """The type of at least two thirds of the text."""
    sizes = type_sizes(corpus)
    kind, size = max(sizes.items(), key=lambda item: item[1], default=("text", 0))
    return kind if size * 3 >= sizes.total() * 2 else "mixed"


def _outline_files(corpus: Corpus) -> dict[str, Any]:
    """Small folders are listed by their files, and the largest file of some suffixes is outlined."""
    if not (entries := corpus.entries):
        return {}
    paths = [entry.source.partition("!/")[0] for entry in entries]
    paths = paths if len(set(paths)) > 1 else [entry.source for entry in entries]
    root = commonprefix(paths).rfind("/") + 1  # noqa: RUF071 - Cut back to a folder.
    places = {path: path[root : path.find("/", root) + 1] or "./" for path in paths}
    endings = list(map(_suffix, paths))
    folders, suffixes = Counter(map(places.get, paths)), Counter(endings)
    named = [path[root:] for path, place in places.items() if folders[place] <= _MOST_NAMED]
    by_size = sorted(zip(entries, endings, strict=True), key=lambda pair: _size(pair[0]))
    leaders = {ending: entry for entry, ending in by_size}.values()
    largest = []
    for entry in nlargest(_MOST_OUTLINED, leaders, key=_size):
        document = Document(corpus, entry)
        kind = content_type(document)
        row = {"source": _clip(entry.source), "type": kind, "lines": document.whole.line_count}
        largest.append(row | _outline_document(document, kind, _MOST_OUTLINED * 2))
    files = {
        key: {
            "total": len(counts),
            "first": [[_clip(str(k)), n] for k, n in counts.most_common(12)],
        }
        for key, counts in (("folders", folders), ("suffixes", suffixes))
    }
    if named:
        first = list(map(_clip, named[: _MOST_NAMED * 2]))
        files["in_small_folders"] = {"total": len(named), "first": first}
    under = {"under": _clip(paths[0][:root])} if root else {}
    return {"files": {"total": len(entries), **under, **files, "largest": largest}}


def _suffix(path: str) -> str:
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return f".{suffix}" if stem else "none"


def _outline_document(document: Document, kind: str, share: int) -> dict[str, Any]:
    """One document's outline, for which it has a `share`th of the time."""
    found: dict[str, Any] = {}
    if document.entry.pages:
        found["pages"] = len(document.entry.pages)
    if kind == "code" and (name := language(document)):
        found["language"] = name
        found |= {} if grammar_of(document) else {"note": "Its definitions cannot be parsed."}
    if kind in _SCANNED:
        found |= _headings(document, kind, _SCANNED[kind] // share)
    if kind in ("json", "jsonl"):
        found |= _json_keys(document, kind)
    with suppress(InputError):
        if table := table_of(document):
            found["columns"] = _listed(list(map(_clip, table.columns)))
            found |= {"delimiter": table.delimiter} | ({} if table.header else {"header": False})
        if kind in ("log", "table", "jsonl") and (times := known_period(document)):
            period, has_year = times
            found["time_span"] = [str(time)[0 if has_year else 5 :] for time in period]
    return found


def _headings(document: Document, kind: str, reach: int) -> dict[str, Any]:
    whole = document.whole
    head = whole.head(reach)
    found = outer_definitions(head) if kind == "code" else find_headings(head, kind)
    if not (marks := list(islice(found, _MOST_COUNTED))):
        return {}
    total = len(marks)
    if total > _MOST_ITEMS // 2 and kind != "code":  # The higher levels say more of the whole.
        major = [mark for mark in marks if not mark[1].startswith((b"###", b"CHAP", b"Chap"))]
        marks = major if major[2:] else marks
    shown = [
        [whole.cut(offset, offset).line, _clip(name.decode().strip())]
        for offset, name in marks[:_MOST_ITEMS]
    ]
    count = {"total" if head.size == whole.size and total < _MOST_COUNTED else "at_least": total}
    return {"definitions" if kind == "code" else "headings": count | {"first": shown}}


def _json_keys(document: Document, kind: str) -> dict[str, Any]:
    head = document.whole.head(_JSON_SAMPLE)
    values: list[Any] = []
    for text in head.text.split("\n") if kind == "jsonl" else [head.text]:
        with suppress(ValueError):
            values.append(from_json(text, allow_partial=True))
    count = "total" if head.size == document.whole.size else "at_least"
    found = {"keys": _keys_in(values)}
    if kind == "json" and values:
        members = values[0].values() if isinstance(values[0], dict) else values
        items = (item for member in members if isinstance(member, list) for item in member)
        found["item_keys" if found["keys"] else "keys"] = _keys_in(items)
    return {name: _listed(keys, count) for name, keys in found.items() if keys}


def _keys_in(values: Iterable[Any]) -> list[str]:
    keys = {key: None for value in values if isinstance(value, dict) for key in value}
    return list(map(_clip, keys))


def _listed(items: Sequence[Any], count: str = "total") -> dict[str, Any]:
    return {count: len(items), "first": list(items[:_MOST_ITEMS])}


def _shorten(found: dict[str, Any]) -> None:
    """Take items from the longest lists until the outline is short enough."""
    largest = found.get("files", {}).get("largest", [])
    holders = [found, found.get("files", {}), *largest]
    parts = (part for holder in holders for part in holder.values() if isinstance(part, dict))
    lists: list[list[Any]] = [part["first"] for part in parts if "first" in part]
    while len(json.dumps(found)) > _MOST_CHARACTERS:
        long_lists = [items for items in lists if len(items) > 3]
        longest = max(long_lists, key=lambda items: len(json.dumps(items)), default=[])
        if not longest:
            longest = largest if largest[1:] else max(lists, key=len, default=[])
        if not longest:
            return
        del longest[-1 - len(longest) // 10 :]


def _clip(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[:50]}…{name[-29:]}"


def _size(entry: Entry) -> int:
    return entry.end - entry.start
