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
    lists = json_lists(whole)
    for container in lists.values():
        yield from json_items(container)
    while at < whole.end and not lists:
        if corpus.data[at] == ord("["):
            end = yield from _children(Span(corpus, at, whole.end))
        else:
            yield Span(corpus, at, end := _end_of(whole, at))
        at = _skip_space(whole, end)


def json_object(whole: Span) -> Span | None:
    """The object that is all of a document, if there is one."""
    value = whole.cut(_skip_space(whole, whole.start), whole.end)
    if _opener(value) != "{":
        return None
    end = _end_of(whole, value.start)
    return value.cut(0, end) if _skip_space(whole, end) == whole.end else None


def json_lists(whole: Span) -> dict[str, Span]:
    """The lists of records that a document's one object wraps, by their keys.

    An object that maps ids to records is such a list too.
    """
    value, path = json_object(whole), ""
    for _ in range(_MOST_WRAPPERS):
        if not value or not (members := json_members(value)):
            break
        key = max(members, key=lambda each: members[each].size)
        largest = members[key]
        lists = {path + k: v for k, v in members.items() if _lists_objects(v)}
        listed, dominant = sum(each.size for each in lists.values()), largest.size * 2 > value.size
        objects = [member for member in members.values() if _opener(member) == "{"]
        if listed >= largest.size or (lists and not objects):
            return lists
        if _opener(largest) == "[" and (len(members) == 1 or dominant):
            return {path + key: largest}
        if len(objects) == len(members) > 1 and (
            (objects[2:] and not dominant)
            or json_members(objects[0]).keys() == json_members(objects[1]).keys()
        ):
            return {path.rstrip("."): value}
        value, path = largest if dominant and _opener(largest) == "{" else None, f"{path}{key}."
    return {}


def json_items(container: Span) -> Iterator[Span]:
    """The items of an array, or the members of an object with their keys."""
    return _children(container, keys=True)


def json_members(value: Span) -> dict[str, Span]:
    """The values in an object by their keys, which keep their escapes. Nothing for another value."""
    members, key = {}, _patterns().key.match
    for member in json_items(value) if _opener(value) == "{" else ():
        if found := key(value.corpus.data, member.start):
            name = found[0].decode()
            members[name[1 : name.rindex('"')]] = member._replace(start=found.end())
    return members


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
