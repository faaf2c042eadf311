"""Patterns that match across lines. These run in `re` itself, on whole documents."""

import mmap
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from re import _constants as op  # type: ignore[attr-defined]
from typing import Any

_LINE_ENDS = {(op.LITERAL, 10), (op.LITERAL, 13)}
_SPACES_ONLY_IN_TEXT = (b"\x1c", b"\x1d", b"\x1e", b"\x1f")  # In bytes, \s does not match these.


def needs_line_break(nodes: Any, *, top: bool = True) -> bool:
    """Whether a parsed pattern, or one of its main alternatives, can only match a line feed."""

    def needs(kind: object, value: Any) -> bool:
        if kind is op.BRANCH:
            branches = (needs_line_break(branch, top=False) for branch in value[1])
            return any(branches) if top and len(nodes) == 1 else all(branches)
        if kind in (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT):
            return value[0] > 0 and needs_line_break(value[2], top=False)
        if kind in (op.SUBPATTERN, op.ASSERT, op.ATOMIC_GROUP):
            return needs_line_break(value if kind is op.ATOMIC_GROUP else value[-1], top=False)
        members = set(value) if kind is op.IN else {(kind, value)} if kind is op.LITERAL else set()
        return (op.LITERAL, 10) in members and members <= _LINE_ENDS

    return any(needs(*node) for node in nodes)


def matches_in(
    compiled: re.Pattern[str],
    pattern: str,
    source: Any,
    documents: Sequence[tuple[int, int, bool, bool]],
) -> bytes:
    """The start and end of each match, as packed int64s.

    A document is its start and end in a file or in bytes, whether it is ASCII, and whether it is JSON.
    """
    data, found, narrow = source, array("q"), None
    if isinstance(source, str):
        with open(source, "rb") as file:  # noqa: PTH123
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with suppress(re.error, ValueError):  # ASCII needs no decoding, and so no memory.
        narrow = re.compile(pattern.encode("ascii"), compiled.flags & ~re.UNICODE)
    unlike = _SPACES_ONLY_IN_TEXT if "\\s" in pattern.lower() else ()
    for start, end, is_ascii, is_json in documents:
        view = memoryview(data)[start:end]
        if narrow and is_ascii and all(data.find(byte, start, end) < 0 for byte in unlike):
            spans = [match.span() for match in narrow.finditer(view)]
        else:
            spans = list(_spans(compiled, str(view, "utf-8")))
        if is_json and data.find(b"\\", start, end) >= 0:
            spans = sorted({*spans, *_unescaped_spans(compiled, bytes(view))})
        found.extend(start + at for span in spans if span[0] < end - start for at in span)
    return found.tobytes()


def _spans(compiled: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """In bytes."""
    character = offset = 0
    for match in compiled.finditer(text):
        start = offset + len(text[character : match.start()].encode())
        character, offset = match.end(), start + len(match[0].encode())
        yield start, offset


def _unescaped_spans(compiled: re.Pattern[str], data: bytes) -> Iterator[tuple[int, int]]:
    from rlm_core import escaped_offsets, unescape  # noqa: PLC0415 - Most searches never get here.

    if spans := list(_spans(compiled, unescape(data).decode())):
        offset = escaped_offsets(data)
        yield from ((offset(start), offset(end)) for start, end in spans)
