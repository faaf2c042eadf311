"""Records in which one field names a secret and another holds it: `{name: password, value: x}`.

The fields may come in any order, with others between them. A record is what its syntax says:
fields joined by commas, the attributes of a tag, lines of one indentation, or sibling elements.
"""

import re
from collections.abc import Iterator
from itertools import islice

REACH = 8192
"""How far from the name a value may start, in bytes."""

_MOST_FIELDS, _MOST_LINES = 30, 100
_KEY = rb"[\w.@:-]{0,60}\w"
_QUOTE = rb"""(?>\\{0,7}+["'])?+"""
SIGN = rb"%s[ \t]*+(?:=>|[:=])[ \t]*+" % _QUOTE
"""What stands between a field's key and its value."""

_STRING = rb"""(?>"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+'|\\++".*?\\++")"""
_FLAT = rb"""(?:%s|[^][{}"'])""" % _STRING
_NESTED = rb"[{\[](?>%s|[{\[](?>%s|[{\[]%s*+[]}])*+[]}])*+[]}]" % (_FLAT, _FLAT, _FLAT)
_ANY_VALUE = rb"""\s*+(?:%s|%s|[^][{}()<>,\s"']++(?:(?> [^][{}()<>,\s=:]++)++(?=,))?)""" % (
    _STRING,
    _NESTED,
)
_GAP = rb"""(?:\s*+,(?>\s|\\++n)*+|[ \t;]++|(?<=["'])\s++(?=[\w:.-]++=["']))%s""" % _QUOTE
_NEXT_KEY = re.compile(rb"%s%s%s(%s)(?=%s)" % (SIGN, _ANY_VALUE, _GAP, _KEY, SIGN))
_NAMING_FIELD = re.compile(rb"(?<![\w.@:-])(%s)%s\s*+%s\Z" % (_KEY, SIGN, _QUOTE))
_NAMING_ELEMENT = re.compile(rb"<([\w:.-]++)[^<>]*+>\s*+\Z")
_LINE = re.compile(rb"""([ \t]*+(- ++)?)(?:["']?(%s)%s|([#\n\]}]))?""" % (_KEY, SIGN))
_ELEMENT = rb"\s*+(?><!--.*?-->|<[^<>]*/>|<(?!/)[^<>]*+>(?><!\[CDATA\[.*?]]>|[^<])*+</[^<>]*+>)"
_VALUE_TAG = rb"<[\w:.-]*?(?i:value)(?: [^<>]*+)?(?<!/)>"
_TEXT = rb"(?:\s*+<\w++>)?\s*+(?><!\[CDATA\[(.+?)]]>|([^<]*[^<\s])(?=\s*+</))"


def naming_key(before: bytes) -> bytes | None:
    """The key, or `<` and the tag, of the field whose value starts after this text, if any."""
    near = before[-100:]
    if near.rstrip().endswith(b">") and (tag := _NAMING_ELEMENT.search(near)):
        return b"<" + tag[1]
    field = _NAMING_FIELD.search(near)
    return field[1] if field and not _is_value(field[1]) else None


def value_fields(text: bytes, start: int, key: bytes) -> list[int]:
    """Where the keys of value fields end, in the record that has a name at `start` under `key`."""
    own = text.rfind(key, 0, start) + len(key)
    fields = [found.end() for found in _keys_after(text, own, key) if _is_value(found[1])]
    fields += [
        at
        for at in _nearest_values(text, own)
        if any(found.end() == own for found in _keys_after(text, at, key))
    ]
    return fields or list(_fields_on_lines(text, own, key))


def value_elements(text: bytes, start: int, end: int, key: bytes) -> Iterator[tuple[int, int]]:
    """The spans of the texts in XML that belong to the name from `start` to `end`."""
    if key.startswith(b"<"):
        siblings = rb"(?:(?!\s*+%s[ >])%s)*?\s*+" % (re.escape(key), _ELEMENT)
        # A property list has no record, only a `key` and then its value.
        tag = rb"(?:(?<=</key>)\s*+<(?:string|data)>|%s%s)" % (siblings, _VALUE_TAG)
        found = [re.compile(rb"(?s)\s*+</[^<>]*+>" + tag + _TEXT).match(text, end)]
        above = re.compile(
            rb"(?s)%s%s(?:\s*+</\w++>)??\s*+</[^<>]*+>%s%s[^<>]*+>\s*+\Z"
            % (_VALUE_TAG, _TEXT, siblings, re.escape(key))
        )
        for at in _nearest_values(text, start):
            found.append(above.match(text, max(text.rfind(b"<", 0, at), 0), start))
    else:  # The name is an attribute, and the value is a child or the element's own text.
        own = rb"|(?=[^<]*+</(?!a>)|\s*+<!\[)" if key.lower() in (b"name", b"key") else b""
        inside = rb"""(?s)["'][^<>]*+(?<!/)>(?:(?:%s)*?\s*+%s%s)""" % (_ELEMENT, _VALUE_TAG, own)
        in_tag = text.rfind(b"<", 0, start) > text.rfind(b">", 0, start)
        found = [re.compile(inside + _TEXT).match(text, end)] if in_tag else []
    return (value.span(value.lastindex or 0) for value in found if value)


def _is_value(key: bytes) -> bool:
    return key.lower().endswith((b"value", b"default"))


def _nearest_values(text: bytes, end: int) -> list[int]:
    """Where the last few words before `end` end that may be the keys of values."""
    ends: list[int] = []
    lower = text[:end].lower()
    for word in (b"value", b"default"):
        at = end
        for _ in range(6):
            if (at := lower.rfind(word, 0, at)) < 0:
                break
            ends.append(at + len(word))
    return ends


def _keys_after(text: bytes, at: int, last: bytes) -> Iterator[re.Match[bytes]]:
    """The keys that are joined to the one that ends `at`, as far as the key `last`."""
    for _ in range(_MOST_FIELDS):
        if not (found := _NEXT_KEY.match(text, at)):
            return
        yield found
        if found[1] == last:
            return
        at = found.end()


def _fields_on_lines(text: bytes, own: int, key: bytes) -> Iterator[int]:
    """The value fields on the lines around a key, within its mapping or its item of a list."""
    start = text.rfind(b"\n", 0, own) + 1
    first = _LINE.match(text, start)
    if first is None or first.end(3) != own:
        return
    column = len(first[1])
    for step in (1,) if first[2] else (1, -1):
        for line in islice(_lines_from(text, start, step), _MOST_LINES):
            indent, item = len(line[1]), bool(line[2])
            if line[4] or indent > column:
                continue  # Blank, a comment, or part of another field's value.
            if indent != column or line[3] in (None, key) or (item and step > 0):
                break
            if _is_value(line[3]):
                yield line.end(3)
            if item:
                break


def _lines_from(text: bytes, at: int, step: int) -> Iterator[re.Match[bytes]]:
    """The starts of the lines below (`step` 1) or above (-1) the one that starts `at`."""
    while at or step > 0:
        at = (text.find(b"\n", at) if step > 0 else text.rfind(b"\n", 0, at - 1)) + 1
        if (step > 0 and not at) or not (line := _LINE.match(text, at)):
            return
        yield line
