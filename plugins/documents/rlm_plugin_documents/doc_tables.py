"""The tables in which a Word 97-2003 file keeps its text, formatting, styles and lists ([MS-DOC])."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from .list_numbers import Level, next_label
from .ole import CompoundFile, counted_text, number, numbers, utf16

Properties = dict[int, int]
"""The value of each property modifier (sprm), by its code."""

CHARACTER_STYLE, OUTLINE_LEVEL = 0x4A30, 0x2640
DELETED, STRIKE, DOUBLE_STRIKE, SCRIPT = 0x0800, 0x0837, 0x2A53, 0x2A48
IN_TABLE, ROW_END = 0x2416, 0x2417
_LIST, _LIST_LEVEL, _STORED_APART, _TABLE_LAYOUT = 0x460B, 0x260A, 0x6646, 0xD608
# The short codes by which a fast save changes one property of a piece of text.
_SHORT = {0x18: IN_TABLE, 0x19: ROW_END, 0x41: DELETED, 0x57: STRIKE, 0x68: SCRIPT}
# Each table's place in the file's header.
_STYLES, _CHARACTERS, _PARAGRAPHS, _FONTS, _PIECES, _LISTS, _LIST_USES = 1, 12, 13, 15, 33, 73, 74
_FORMS = {
    1: "upperRoman", 2: "lowerRoman", 3: "upperLetter", 4: "lowerLetter", 22: "decimalZero",
    23: "bullet", 255: "none",
}  # fmt: skip
_TITLE, _DEEPEST_STYLE, _PAGE = 62, 20, 512


class Stretch(NamedTuple):
    """Text of one formatting. `position` counts characters, and `offset` the file's bytes."""

    text: str
    position: int
    offset: int
    width: int
    own: Properties
    changed: Properties


class WordFile:
    """Finds the text between two character positions, and what applies to it."""

    def __init__(self, ole: CompoundFile, main: bytes) -> None:
        self._main, self.data = main, ole.read("Data")
        self._table = ole.read("1Table" if number(main, 10, 2) & 0x200 else "0Table")
        self._parse = cache(_properties)
        self.style = cache(self._style)
        self._styles = list(self._read_styles())
        self._positions, self._pieces = self._read_pieces()
        self._characters = self._read_formatting(_CHARACTERS)
        self._paragraphs = self._read_formatting(_PARAGRAPHS)
        self.fonts = dict(enumerate(self._read_fonts()))
        self._lists = dict(enumerate(self._read_lists(), 1))
        self._counts: dict[int, dict[int, int]] = defaultdict(dict)

    def table(self, index: int) -> bytes:
        """One of the tables that the header lists."""
        start, size = numbers(self._main, 2, 0x9A + 8 * index)
        return self._table[start : start + size]

    def plex(self, index: int, size: int = 0) -> tuple[tuple[int, ...], list[bytes]]:
        """A table of positions, and the entries of `size` bytes that lie between them."""
        return _plex(self.table(index), size)

    def stretches(self, start: int, end: int) -> Iterator[Stretch]:
        """The text in a range of positions."""
        ends, formats = self._characters
        while start < min(end, self._positions[-1]):
            piece = bisect_right(self._positions, start) - 1
            offset, width, changed = self._pieces[piece]
            offset += (start - self._positions[piece]) * width
            count = min(end, self._positions[piece + 1]) - start
            if (at := bisect_right(ends, offset)) < len(ends):
                count = min(count, -((offset - ends[at]) // width))
            data = self._main[offset : offset + count * width]
            if count <= 0 or len(data) < count * width:
                raise ValueError("its text is not where it should be")
            text = utf16(data) if width == 2 else data.decode("cp1252", "replace")
            yield Stretch(text, start, offset, width, self._parse(formats[at]), changed)
            start += count

    def paragraph(self, offset: int) -> Properties:
        """The properties of the paragraph that holds a byte, with those of its style."""
        ends, formats = self._paragraphs
        stored = formats[bisect_right(ends, offset)]
        own, style = self._parse(stored[2:]), number(stored, 0, 2)
        if (at := own.get(_STORED_APART)) is not None:
            own = self._parse(self.data[at + 2 : at + 2 + number(self.data, at, 2)])
        return self.style(style) | own

    def label(self, paragraph: Properties) -> str:
        """A paragraph's bullet or number with a space, or nothing. Call it once for each."""
        if (used := self._lists.get(paragraph.get(_LIST, 0))) is None:
            return ""
        (key, levels, restarts), depth = used, paragraph.get(_LIST_LEVEL, 0)
        return next_label(self._counts[key], levels, depth, restarts.pop(depth, None))

    def _style(self, index: int) -> Properties:
        found: Properties = {}
        for _ in range(_DEEPEST_STYLE):
            if index < len(self._styles):
                index, own = self._styles[index]
                found = own | found
        return found

    def _read_styles(self) -> Iterator[tuple[int, Properties]]:
        """Each style's base and properties."""
        data = self.table(_STYLES)
        at = 2 + number(data, 0, 2)
        for _ in range(number(data, 2, 2)):
            style = data[at + 2 : (at := at + 2 + number(data, at, 2))]
            built_in, kind = number(style, 0, 2) & 0xFFF, number(style, 2, 1) & 15
            place, found = counted_text(style, number(data, 4, 2))[1] + 2, Properties()
            for skipped in {1: (2, 0), 2: (0,)}.get(kind, ()):  # For paragraphs, or characters.
                size = number(style, place, 2)
                found |= _properties(style[place + 2 + skipped : place + 2 + size])
                place += 2 + size + size % 2
            if 1 <= built_in <= 9 or built_in == _TITLE:
                found[OUTLINE_LEVEL] = 0 if built_in == _TITLE else built_in - 1
            yield number(style, 2, 2) >> 4 if style else 0xFFF, found

    def _read_pieces(self) -> tuple[tuple[int, ...], list[tuple[int, int, Properties]]]:
        positions, entries, changes = piece_table(self.table(_PIECES), len(self._main))
        pieces = []
        for entry in entries:
            offset, change = number(entry, 2), number(entry, 6, 2)
            width = 1 if offset & 1 << 30 else 2
            short = {_SHORT.get(change >> 1 & 0x7F, 0): change >> 8}
            changed = changes[change >> 1] if change & 1 else short
            pieces.append(((offset & (1 << 30) - 1) * width // 2, width, changed))
        return positions, pieces

    def _read_formatting(self, index: int) -> tuple[list[int], list[bytes]]:
        """The offset at which each formatting ends, and its properties, still packed."""
        found = {}
        for start in {number(entry) * _PAGE for entry in self.plex(index, 4)[1]}:
            page = self._main[start : start + _PAGE]
            count, step = number(page, _PAGE - 1, 1), 1 if index == _CHARACTERS else 13
            for entry in range(count):
                at = 2 * number(page, 4 * count + 4 + entry * step, 1)
                size = page[at] if at else 0
                if at and index == _PARAGRAPHS:
                    at, size = (at, 2 * size - 1) if size else (at + 1, 2 * page[at + 1])
                found[number(page, 4 * entry + 4)] = page[at + 1 : at + 1 + size]
        ends = sorted(found)
        return ends, [*map(found.__getitem__, ends), b""]

    def _read_fonts(self) -> Iterator[str]:
        data, at = self.table(_FONTS), 4
        while at < len(data):
            yield utf16(data[at + 40 : (at := at + 1 + data[at])]).partition("\0")[0]

    def _read_lists(self) -> Iterator[tuple[int, dict[int, Level], dict[int, int]]]:
        """For each use of a list: the list's key, its levels, and the numbers that start again."""
        data, start = self.table(_LISTS), number(self._main, 0x9A + 8 * _LISTS)
        count = number(data, 0, 2)
        at, lists = start + 2 + 28 * count, defaultdict[int, dict[int, Level]](dict)
        for entry in range(2, min(28 * count, len(data)), 28):
            for depth in range(1 if number(data, entry + 26, 1) & 1 else 9):
                lists[number(data, entry)][depth], at = _level(self._table, at)
        data = self.table(_LIST_USES)
        at = 4 + 16 * number(data)
        for entry in range(4, min(at, len(data)), 16):
            levels, restarts = dict(lists[key := number(data, entry)]), {}
            at += 4
            for _ in range(number(data, entry + 12, 1)):
                first, flags, at = number(data, at), number(data, at + 4), at + 8
                if flags & 0x20:
                    levels[flags & 15], at = _level(data, at)
                    first = levels[flags & 15].start
                if flags & 0x10:
                    restarts[flags & 15] = first
            yield key, levels, restarts


def piece_table(data: bytes, most: int) -> tuple[tuple[int, ...], list[bytes], list[Properties]]:
    """The positions of the text's pieces, their entries, and the changes that those refer to."""
    at, changes = 0, []
    while number(data, at, 1) == 1:
        changes.append(_properties(data[at + 3 : (at := at + 3 + number(data, at + 1, 2))]))
    positions, entries = _plex(data[at + 5 : at + 5 + number(data, at + 1)], 8)
    if not entries or positions[0] or positions[-1] > most or list(positions) != sorted(positions):
        raise ValueError("its text is not where it should be")
    return positions, entries, changes


def ranges(positions: tuple[int, ...], base: int) -> list[tuple[int, int]]:
    """The ranges between positions that are counted from `base`."""
    return list(pairwise(base + position for position in sorted(positions)))


def _plex(data: bytes, size: int) -> tuple[tuple[int, ...], list[bytes]]:
    if (count := (len(data) - 4) // (4 + size)) <= 0:
        return (), []
    starts = (4 * count + 4 + size * index for index in range(count))
    return numbers(data, count + 1), [data[at : at + size] for at in starts]


def _level(data: bytes, at: int) -> tuple[Level, int]:
    text, end = counted_text(data, at + 28 + number(data, at + 24, 1) + number(data, at + 25, 1))
    template = text[:80].translate({depth: f"%{depth + 1}" for depth in range(9)})
    form, flags = _FORMS.get(number(data, at + 4, 1), "decimal"), number(data, at + 5, 1)
    return Level(template, form, number(data, at), bool(flags & 4), not flags & 8), end


def _properties(data: bytes) -> Properties:
    found, at = {}, 0
    while at + 2 < len(data):
        code, at = number(data, at, 2), at + 2
        if size := (1, 1, 2, 4, 2, 2, 0, 3)[code >> 13]:
            found[code] = number(data, at, size)
        at += size or 1 + number(data, at, 2 if code == _TABLE_LAYOUT else 1)
    return found
