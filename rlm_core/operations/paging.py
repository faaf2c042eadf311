"""Fitting a reply into a page, with a cursor for the rest."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

import xxhash

from ..errors import InputError
from ..text.corpus import Span
from ..text.tokens import cut_before
from ..validation import Result

_CURSOR_ROOM = 200


def to_json(value: Any) -> str:
    """Compact JSON that can be encoded as UTF-8."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text if text.isascii() else text.encode(errors="replace").decode()


class Page:
    """Where a cursor points: at row `start`, or `offset` into a text.

    A cursor is good only for the `scope` that it was made in, so it never pages other content.
    """

    def __init__(self, limit: int | None, cursor: str | None, scope: Any, owner: str = "") -> None:
        self._limit = limit
        self._signature = owner + xxhash.xxh32_hexdigest(to_json(scope).encode())
        self._value = self.start = self.offset = 0
        if cursor:
            signature, *numbers = cursor.split(".")
            valid = len(numbers) == 3 and all(n.isdecimal() and len(n) < 16 for n in numbers)
            if signature != self._signature or not valid:
                raise InputError(
                    "That cursor is not from this call, or the content has changed since. Repeat "
                    "the arguments that gave it, or start again without it."
                )
            self._value, self.start, self.offset = map(int, numbers)

    def rows(self, reply: Result, key: str, rows: Iterable[Result], total: int) -> Result:
        """`reply` with as many of `rows`, which begin at `start`, as fit.

        A row too large for any page comes in parts: each but the last has `continues: KEY`.
        """
        room = self._room(reply)
        shown: list[Result] = []
        for row in rows:
            size = 0 if self._limit is None else len(to_json(row)) + 1
            if not shown and (size > room or self.offset):
                return self._part_of_row(reply, key, row, total)
            if size > room:
                break
            room -= size
            shown.append(row)
        return reply | {key: shown} | self._next(self.start + len(shown), 0, total)

    def text(
        self, reply: Result, key: str, span: Span, show: Callable[[Span], str] | None = None
    ) -> Result:
        """`reply` with as much of a span as fits, to a natural break. `show` gives a part's text."""
        rest, room = span.cut(span.start + self.offset, span.end), self._room(reply)
        part = cut_before(rest, room * 2)
        while True:
            text = show(part) if show else part.text
            if self._limit is None or (size := len(to_json(text))) <= room or part.length <= 1:
                break
            part = cut_before(rest, min(part.size * room // size, part.size - 1))
        return reply | {key: text} | self._next(int(part.end == rest.end), part.end - span.start, 1)

    def whole_reply(self, reply: Result) -> Result:
        """A finished reply. If it does not fit, its large values come one after another, the least first."""
        if self._limit is None or self._room(reply) > 0:
            return reply
        rest, large = dict(reply), list[str]()
        while self._room(rest) < self._limit // 2:
            large.insert(0, _largest(rest))
            del rest[large[0]]
        key, later = large[min(self._value, len(large) - 1)], large[self._value + 1 :]
        rest |= {"on_later_pages": later} if later else {}
        if isinstance(rows := reply[key], list) and all(isinstance(row, dict) for row in rows):
            page = self.rows(rest, key, rows[self.start :], len(rows))
        else:
            part, end = self._part({key: reply[key]}, self._room(rest))
            page = rest | part | self._next(int(end == 0), end, 1)
        return {"cursor": f"{self._signature}.{self._value + 1}.0.0"} | page if later else page

    def _part_of_row(self, reply: Result, key: str, row: Result, total: int) -> Result:
        others = {k: v for k, v in row.items() if k != _largest(row)}
        part, end = self._part(row, self._room(reply | {key: others}))
        return reply | {key: [part]} | self._next(self.start + (end == 0), end, total)

    def _part(self, record: Result, room: int) -> tuple[Result, int]:
        """`record` with a stretch of its largest value, and where the next starts (0 at the end)."""
        key = _largest(record)
        whole = record[key] if isinstance(record[key], str) else to_json(record[key])
        text = truncate_for_json(whole[self.offset : self.offset + room], room)
        end = self.offset + len(text)
        if end >= len(whole):
            return record | {key: text}, 0
        return record | {key: text, "continues": key}, end

    def _room(self, reply: Result) -> int:
        if self._limit is None:
            return sys.maxsize // 8
        return self._limit - len(to_json(reply)) - _CURSOR_ROOM

    def _next(self, start: int, offset: int, total: int) -> Result:
        return (
            {"cursor": f"{self._signature}.{self._value}.{start}.{offset}"} if start < total else {}
        )


def truncate_for_json(text: str, room: int) -> str:
    """The longest start of `text`, near enough, whose JSON has at most `room` characters."""
    text = text[: max(room, 1)]
    while len(text) * 6 > room and len(text) > 1 and (size := len(to_json(text))) > room:
        text = text[: max(1, min(len(text) * room // size, len(text) - 1))]
    return text


def _largest(record: Result) -> str:
    return max(record, key=lambda key: len(to_json(record[key])))
