"""Reading JSON as text: its strings without their escapes, and a conversation as its turns."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...text.corpus import Corpus, Document, Entry, Span
from .content_types import JSON_START, stated_type
from .file_suffixes import TYPE_OF, suffix_of
from .json_escapes import escaped_offsets, unescape

_KINDS = ("json", "jsonl")
_START = re.compile(JSON_START.encode())
# The chat APIs of all vendors, and the agents built on them, record a turn with these keys.
_ROLE = re.compile(rb'"role"\s*:\s*"([^"\\]{1,40})"')
_CONTENT = ("content", "parts", "text")
_TIME = re.compile(rb'(?<!\\)"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)[\d:.+Z-]*"')
_OPAQUE = re.compile(r"(?=.*\d)(?:[\w+=-]{24,}|[\w+=/-]{200,})", re.ASCII)
_SAMPLE, _LONGEST_TURN, _MOST_KEPT = 1 << 18, 1 << 24, 16

_known: dict[int, tuple[Sequence[Entry], list[tuple[int, int]]]] = {}


def is_json(document: Document) -> bool:
    """Whether a document is JSON or JSON Lines. This is quick enough to ask of every file."""
    entry = document.entry
    if stated := stated_type(entry):
        return stated in _KINDS
    named = TYPE_OF.get(suffix_of(entry.source)) in _KINDS
    return named or bool(_START.match(document.corpus.data, entry.start, entry.end))


def json_ranges(corpus: Corpus) -> list[tuple[int, int]]:
    """The start and end of each document that is JSON."""
    if (known := _known.get(id(corpus.entries))) is None:
        if len(_known) >= _MOST_KEPT:
            _known.clear()
        possible = (
            e for e in corpus.entries if e.kind or TYPE_OF.get(suffix_of(e.source)) != "code"
        )
        ranges = [entry[1:3] for entry in possible if is_json(Document(corpus, entry))]
        known = _known[id(corpus.entries)] = corpus.entries, ranges
    return known[1]


def unescaped(span: Span) -> tuple[Span, Callable[[Span], Span]]:
    """A span without JSON's escapes, and a function that leads from a part of that to the source.

    A span that has none is given back as it is.
    """
    if not _has_escapes(span):
        return span, lambda part: part
    offset = escaped_offsets(raw := bytes(span.view))
    return Corpus.of(unescape(raw).decode()).whole, lambda part: Span(
        span.corpus, span.start + offset(part.start), span.start + offset(part.end)
    )


def plain_text(span: Span) -> str:
    """A span's text, without escapes if it is JSON."""
    return unescape(bytes(span.view)).decode() if _has_escapes(span) else span.text


def readable(span: Span) -> str:
    """A span's text for a reader: as `plain_text`, but a conversation's lines as their turns."""
    if not (_ROLE.search(span.corpus.data, span.start, span.end) and is_json(span.document)):
        return plain_text(span)
    lines = bytes(span.view).split(b"\n")
    return "\n".join(_as_turns(line) or unescape(line).decode() for line in lines)


def is_transcript(document: Document) -> bool:
    """Whether a document is JSON Lines in which the first lines record a conversation."""
    head = document.whole.head(_SAMPLE)
    found = is_json(document) and _ROLE.search(head.corpus.data, head.start, head.end)
    return bool(found and _as_turns(bytes(head.corpus.line_at(found.start()).view)))


def speaker_of(span: Span) -> str:
    """Who speaks, and when, in the line of a transcript that holds a span; or an empty string."""
    line, data = span.corpus.line_at(span.start), span.corpus.data
    if span.end > line.end or line.size > _LONGEST_TURN or not is_json(span.document):
        return ""
    if len(roles := _ROLE.findall(data, line.start, line.end)) != 1:
        return ""
    time = _TIME.search(data, line.start, line.end)
    return b", ".join([*roles, *([b" ".join(time.groups())] if time else [])]).decode()


def _has_escapes(span: Span) -> bool:
    return span.corpus.data.find(b"\\", span.start, span.end) >= 0 and is_json(span.document)


def _as_turns(line: bytes) -> str:
    """The turns that a line records, after its other fields. Empty if it records none.

    Of the other fields, those that tell a reader nothing are left out: empty ones, random
    identifiers, and copies of what was said.
    """
    turns: list[str] = []
    try:
        record = json.loads(line) if len(line) <= _LONGEST_TURN and _ROLE.search(line) else None
        fields = list(dict.fromkeys(_leaves(record, "", turns)))
    except (ValueError, RecursionError):
        return ""
    if not (said := "\n".join(turns)):
        return ""
    rest = [f"{key}={text}" for key, text in fields if len(text) < 40 or text not in said]
    whole = f"[{' '.join(rest)}]\n" * bool(rest) + said
    return whole.replace("\r\n", "\n").encode(errors="replace").decode()


def _leaves(value: Any, key: str, turns: list[str]) -> Iterator[tuple[str, str]]:
    """Each value with its key. What is part of a turn goes to `turns` instead."""
    if isinstance(value, dict):
        content = next((name for name in _CONTENT if name in value), "")
        if content and isinstance(role := value.get("role"), str):
            parts = _leaves(value[content], content, turns)
            said = (text if name in _CONTENT else f"{name}: {text}" for name, text in parts)
            turns.append(f"{role}: " + "\n".join(said))
            value = {name: item for name, item in value.items() if name not in ("role", content)}
        for name, item in value.items():
            if not (name == "type" and isinstance(item, str) and item in value):
                yield from _leaves(item, name, turns)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key, turns)
    elif isinstance(value, str):
        if value and (key in _CONTENT or not _OPAQUE.fullmatch(value)):
            yield key, value
    elif value is not None:
        yield key, json.dumps(value)
