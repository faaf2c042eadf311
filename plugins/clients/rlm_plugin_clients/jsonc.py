"""Edits to JSON, which may have comments and trailing commas, that touch no other character.

With those two blanked out, the standard library checks the text and says where each value ends.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Keys = Sequence[str | int]

_STRING = r'("(?>[^"\\]++|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")
_FILLER = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


class _Document:
    """`uncommented` is the text with spaces for its comments, and `strict` for its trailing commas too."""

    def __init__(self, text: str) -> None:
        self.text = self.uncommented = self.strict = text
        try:
            self.data = json.loads(text)
        except json.JSONDecodeError:
            self.uncommented = _blanked(_COMMENT, text)
            self.strict = _blanked(_LAST_COMMA, self.uncommented)
            self.data = json.loads(self.strict) if self.uncommented.strip() else {}
        self.root = self._next(0)
        self.unit = self.indent(self._next(self.root + 1)) or "  "

    def members(self, opening: int) -> tuple[list[_Member], int]:
        """What the object or array at an offset holds, and the offset of its closing bracket."""
        members: list[_Member] = []
        decode, start = json.JSONDecoder().raw_decode, self._next(opening + 1)
        while self.strict[start] not in "}]":
            key, after = len(members), start
            if self.strict[opening] == "{":
                key, after = decode(self.strict, start)
            value = self._next(after)
            members.append(_Member(key, start, value, decode(self.strict, value)[1]))
            start = self._next(members[-1].end)
        return members, start

    def path_to(self, keys: Keys) -> list[_Member]:
        """The root, then the member for each key, as far as they exist."""
        path_to = [_Member("", self.root, self.root, len(self.strict.rstrip()))]
        for key in keys:
            found = [member for member in self.members(path_to[-1].value)[0] if member.key == key]
            if len(found) > 1:
                raise ValueError(f"it has the key '{key}' twice")
            if not found:
                break
            path_to += found
        return path_to

    def indent(self, offset: int) -> str:
        """The indentation of the line that holds an offset."""
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def dumps(self, value: Any, indent: str | None) -> str:
        """A value in this text's style, for a line with that indentation, or else on one line."""
        text = json.dumps(value, ensure_ascii=False, indent=None if indent is None else self.unit)
        return text.replace("\n", f"\n{indent}")

    def _next(self, offset: int) -> int:
        filler = _FILLER.match(self.strict, offset)
        assert filler
        return filler.end()


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def load(text: str) -> Any:
    """The text's value; `{}` if it has none. Raises `ValueError`."""
    return _Document(text).data


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a value, adding what leads to it. The index after an array's last one appends."""
    source = _Document(text)
    if not source.uncommented.strip():
        return put(f"{text}\n{{}}\n" if text else "{}\n", keys, value)
    path_to = source.path_to(keys)
    last, missing = path_to[-1], keys[len(path_to) - 1 :]
    if not missing:
        indent = source.indent(last.start) if "\n" in text[last.value : last.end] else None
        return text[: last.value] + source.dumps(value, indent) + text[last.end :]
    for key in reversed(missing[1:]):
        value = [value] if isinstance(key, int) else {key: value}
    label = "" if isinstance(missing[0], int) else f"{json.dumps(missing[0])}: "
    return _added(source, last.value, label, value)


def _added(source: _Document, opening: int, label: str, value: Any) -> str:
    text, (members, closing) = source.text, source.members(opening)
    at = len(text[:closing].rstrip())  # After any comment on the last member.
    if not members:
        outer = source.indent(opening)
        indent = outer + source.unit
        ending = "" if "\n" in text[at:closing] else f"\n{outer}"
        return f"{text[:at]}\n{indent}{label}{source.dumps(value, indent)}{ending}{text[at:]}"
    last = members[-1]
    if "\n" in text[opening : members[0].start] or "\n" in text[last.end : closing]:
        indent = source.indent(last.start)
        new = f"\n{indent}{label}{source.dumps(value, indent)}"
    else:
        new = f" {label}{source.dumps(value, None)}"
    if "," in source.uncommented[last.end : closing]:
        return f"{text[:at]}{new},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"


def drop(text: str, keys: Keys) -> str:
    """Remove a value that exists, and whatever held nothing else. An emptied text becomes ""."""
    source = _Document(text)
    *holders, gone = source.path_to(keys)
    while holders:
        holder = holders.pop()
        rest = text[holder.value + 1 : gone.start] + text[gone.end : holder.end - 1]
        commented = not holders and (text[: holder.start] + text[holder.end :]).strip()
        if commented or not _FILLER.fullmatch(rest):
            return _removed(source, holder.value, gone)
        gone = holder
    return ""


def _removed(source: _Document, opening: int, gone: _Member) -> str:
    text, uncommented = source.text, source.uncommented
    start = len(text[: gone.start].rstrip())
    before, after = text[:start], text[gone.end :]
    if comma := re.compile(r"\s*,").match(uncommented, gone.end):
        after = text[gone.end : comma.end() - 1] + text[comma.end() :]
    elif (at := len(uncommented[: gone.start].rstrip()) - 1) != opening:
        before = text[:at] + text[at + 1 : start]
    # What follows on the same line must not end up in a comment on the line before.
    remark = text[start - 1] != uncommented[start - 1]
    remark = remark and _blanked(_COMMENT, f"{before}x")[-1] != "x"
    joined = remark and not re.match(r"[ \t]*[\r\n]", after)
    return before + (text[start : gone.start] if joined else "") + after
