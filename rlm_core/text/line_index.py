"""A sparse index from byte offsets to lines and characters: two numbers for each 64 KB."""

from array import array
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from mmap import mmap
from typing import Self

import stringzilla

Data = bytes | mmap

_BLOCK = 1 << 16


@dataclass(frozen=True)
class LineIndex:
    """`newlines[i]` and `characters[i]` count what comes before block `i` of `data`."""

    data: Data
    newlines: "array[int]"
    characters: "array[int]"

    @classmethod
    def build(cls, data: Data, old: "LineIndex | None" = None, same: int = 0) -> Self:
        """Index UTF-8 text in one pass. Its first bytes may be the `same` as those of an `old` text."""
        view, kept = memoryview(data), same // _BLOCK
        before = [old.newlines, old.characters] if old else [array("q", [0])] * 2
        newlines, characters = (counts[: kept + 1] for counts in before)
        for start in range(kept * _BLOCK, len(data), _BLOCK):
            newlines.append(newlines[-1] + _newlines(view[start : start + _BLOCK]))
            characters.append(characters[-1] + _characters(view[start : start + _BLOCK]))
        return cls(data, newlines, characters)

    @classmethod
    def restore(cls, data: Data, saved: bytes) -> Self:
        """The inverse of `save`."""
        both = array("q", saved)
        return cls(data, both[: len(both) // 2], both[len(both) // 2 :])

    def save(self) -> bytes:
        """The index without its text."""
        return (self.newlines + self.characters).tobytes()

    def lines_before(self, offset: int) -> int:
        """The number of line ends before a byte offset."""
        return self.newlines[offset // _BLOCK] + _newlines(self._head(offset))

    def characters_before(self, offset: int) -> int:
        """The number of characters before a byte offset."""
        return self.characters[offset // _BLOCK] + _characters(self._head(offset))

    def characters_in(self, start: int, end: int) -> int:
        """The number of characters between two byte offsets."""
        if end - start <= _BLOCK:
            return _characters(memoryview(self.data)[start:end])
        return self.characters_before(end) - self.characters_before(start)

    def line_start(self, number: int) -> int:
        """The offset that has `number` line ends before it; past the last, the text's end."""
        if number <= 0 or number > self.newlines[-1]:
            return 0 if number <= 0 else len(self.data)
        block = bisect_left(self.newlines, number) - 1
        text = self.data[block * _BLOCK : (block + 1) * _BLOCK]
        rest = text.split(b"\n", number - self.newlines[block])[-1]
        return block * _BLOCK + len(text) - len(rest)

    def line_end(self, offset: int) -> int:
        """The first line feed from an offset on, or -1. An enormous line is not read through."""
        found = self.data.find(b"\n", offset, offset + _BLOCK)
        if found >= 0 or offset + _BLOCK >= len(self.data):
            return found
        block = bisect_right(self.newlines, self.newlines[offset // _BLOCK + 1]) - 1
        return self.data.find(b"\n", block * _BLOCK)

    def line_begin(self, offset: int) -> int:
        """The start of the line that holds an offset."""
        found = self.data.rfind(b"\n", max(offset - _BLOCK, 0), offset)
        return found + 1 if found >= 0 else self.line_start(self.lines_before(offset))

    def _head(self, offset: int) -> memoryview:
        return memoryview(self.data)[offset - offset % _BLOCK : offset]


def _newlines(view: memoryview) -> int:
    return int(stringzilla.Str(view).count("\n")) if view else 0


def _characters(view: memoryview) -> int:
    return int(stringzilla.utf8_count(view)) if view else 0
