"""The records of a JSON document, found in place without building its values."""

import re
from collections.abc import Generator, Iterator
from functools import cache
from typing import NamedTuple

from ...errors import InputError
from ...text.corpus import Span

_STRING = rb'"(?>[^"\\\n]++|\\.)*+"'
_COMMENT = rb"//[^\n]*+|/\*(?s:.*?)\*/"
_SPACE = rb"(?>\s++|```\w*+|%b)*+" % _COMMENT
_MOST_WRAPPERS = 3


class _Patterns(NamedTuple):
    space: re.Pattern[bytes]
    comma: re.Pattern[bytes]
    key: re.Pattern[bytes]
    value: re.Pattern[bytes]
    inside: re.Pattern[bytes]


@cache
def _patterns() -> _Patterns:
    plain = rb'[^"\[\]{}/]++|%b|%b' % (_STRING, _COMMENT)
    inside = rb"(?>%b)*+" % plain
    for _ in range(4):  # Most records are then one match. Deeper brackets are counted in Python.
        inside = rb"(?>%b|[\[{]%b[\]}])*+" % (plain, inside)
    value = rb"\{%b\}|\[%b\]|%b|[-+.\w]++" % (inside, inside, _STRING)
    comma, key = _SPACE + rb"(,)?" + _SPACE, _STRING + _SPACE + b":" + _SPACE
    return _Patterns(*map(re.compile, (_SPACE, comma, key, value, inside)))


def json_records(whole: Span) -> Iterator[Span]:
    """The items of an array, also inside a wrapping object; else each value at the top level."""
    corpus, at = whole.corpus, _skip_space(whole, whole.start)
    first = True
    while at < whole.end:
        if corpus.data[at] == ord("["):
            end = yield from _children(Span(corpus, at, whole.end))
        else:
            value = Span(corpus, at, end := _end_of(whole, at))
            alone = first and _skip_space(whole, end) == whole.end
            yield from (alone and _unwrapped(value, _MOST_WRAPPERS)) or [value]
        at, first = _skip_space(whole, end), False


def _unwrapped(value: Span, depth: int) -> Iterator[Span] | None:
    """The records that an object only wraps, or None if it is a record itself."""
    if not depth or _opener(value) != "{":
        return None
    largest, listed, objects, count = value.head(0), 0, 0, 0
    for member in _children(value):
        largest = max(largest, member, key=lambda span: span.size)
        listed += member.size * _lists_objects(member)
        objects += _opener(member) == "{"
        count += 1
    if listed >= largest.size > 0 or (listed and not objects):
        lists = filter(_lists_objects, _children(value))
        return (item for member in lists for item in _children(member))
    if _opener(largest) == "[" and (count == 1 or largest.size * 2 > value.size):
        return _children(largest)
    if objects == count > 2 and largest.size * 2 <= value.size:
        return _children(value, keys=True)
    return _unwrapped(largest, depth - 1) if largest.size * 2 > value.size else None


def _opener(value: Span) -> str:
    return chr(value.corpus.data[value.start]) if value.size else ""


def _lists_objects(value: Span) -> bool:
    return _opener(value) == "[" and value.corpus.data[_skip_space(value, value.start + 1)] == 123


def _children(parent: Span, *, keys: bool = False) -> Generator[Span, None, int]:
    """The values in the array or object at the start of `parent`. Returns the offset after it."""
    (corpus, start, stop), patterns = parent, _patterns()
    data, keyed = corpus.data, _opener(parent) == "{"
    closer, at = ord("}" if keyed else "]"), _skip_space(parent, start + 1)
    while at < stop and data[at] != closer:
        begin = at
        if keyed:
            if not (key := patterns.key.match(data, at, stop)):
                raise _broken(parent, at, "a key in double quotes is missing")
            at = key.end()
        end = _end_of(parent, at)
        yield Span(corpus, begin if keys else at, end)
        comma = patterns.comma.match(data, end, stop)
        at = comma.end() if comma else end
        if at < stop and data[at] != closer and not (comma and comma[1]):
            raise _broken(parent, at, "a comma is missing")
    if at >= stop:
        raise _broken(parent, start, "a bracket is not closed, as in a file that was cut short")
    return at + 1


def _end_of(within: Span, start: int) -> int:
    data, stop, patterns = within.corpus.data, within.end, _patterns()
    if found := patterns.value.match(data, start, stop):
        return found.end()
    at, depth = start, 0
    while at < stop and data[at] in (b"[]{}" if depth else b"[{"):
        depth += 1 if data[at] in b"[{" else -1
        if not depth:
            return at + 1
        found = patterns.inside.match(data, at + 1, stop)
        at = found.end() if found else at + 1
    if at >= stop:
        raise _broken(within, start, "a bracket is not closed, as in a file that was cut short")
    raise _broken(within, at, "a string is not closed" if data[at] == 34 else "this is no value")


def _skip_space(within: Span, at: int) -> int:
    found = _patterns().space.match(within.corpus.data, at, within.end)
    return found.end() if found else at


def _broken(within: Span, at: int, cause: str) -> InputError:
    place = within.cut(at, at + 40)
    return InputError(
        f"{within.document.source}, line {place.line}: not valid JSON at {place.text!r}: {cause}. "
        "Repair the file, or read it by lines."
    )
