"""PowerPoint files from before 2007 ([MS-PPT]).

The libraries for them lose either the boundaries of slides or their notes, and all comments.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from rlm_core import Extracted, Skipped, UnreadableError, check_cancelled

from .markdown import heading, image, one_line
from .ole import CompoundFile, number, numbers, utf16
from .streams import ENCRYPTED, check_size
from .symbol_fonts import in_font
from .text_flow import EMBEDDED, Run, joined, slides, table

_SLIDE_ATOM, _SLIDE_ENTRY, _SLIDE_LIST, _FONT, _STRING = 1007, 1011, 4080, 4023, 4026
_TEXT_REFERENCE, _TEXT_HEADER, _TEXT, _TEXT_STYLE, _TEXT_BYTES = 3998, 3999, 4000, 4001, 4008
_OBJECT, _MARGINS, _MARGINS_ATOM = 3009, 4057, 4058
_USER_EDIT, _TAG_DATA, _COMMENT = 4085, 5003, 12000
_GROUP, _SHAPE, _OPTIONS, _TEXT_BOX, _ANCHOR = 0xF003, 0xF004, 0xF00B, 0xF00D, 0xF00F
_MORE_OPTIONS, _WORD_ART, _DESCRIPTION, _IS_TABLE = 0xF122, 0xC0, 0x381, 0x39F
_TITLES, _ENCRYPTED_MARK, _HAS_FOOTER = (0, 6), 0xF3D1C4DF, 0x20
# The fields that a style may have, in order: the bits that announce each, and its size.
_TABS, _TYPEFACE, _SYMBOL_FACE, _POSITION = 1 << 20, 1 << 16, 1 << 23, 1 << 19
_PARAGRAPH_FIELDS = {
    0xF: 2, 0x80: 2, 0x10: 2, 0x40: 2, 0x20: 4, 0x800: 2, 0x1000: 2, 0x2000: 2, 0x4000: 2,
    0x100: 2, 0x400: 2, 0x8000: 2, _TABS: 2, 0x10000: 2, 0xE0000: 2, 0x200000: 2,
}  # fmt: skip
_CHARACTER_FIELDS = {
    0xFFFF: 2, _TYPEFACE: 2, 1 << 21: 2, 1 << 22: 2, _SYMBOL_FACE: 2, 1 << 17: 2, 1 << 18: 4,
    _POSITION: 2,
}  # fmt: skip


class _Record(NamedTuple):
    kind: int
    instance: int
    data: bytes
    is_container: bool = True

    def children(self) -> Iterator["_Record"]:
        at = 0
        while self.is_container and at + 8 <= len(self.data):
            yield (child := _record(self.data, at))
            at += 8 + len(child.data)

    def find(self, *kinds: int) -> Iterator["_Record"]:
        """The outermost records of those kinds, at any depth."""
        for child in self.children():
            yield from [child] if child.kind in kinds else child.find(*kinds)

    def atom(self, kind: int) -> bytes:
        return next((child.data for child in self.children() if child.kind == kind), b"")

    def string(self, instance: int) -> str:
        return "".join(utf16(s.data) for s in self.find(_STRING) if s.instance == instance)


def read(ole: CompoundFile) -> Iterator[Extracted | Skipped]:
    """A page for each slide, in the order in which they are shown."""
    data, user = ole.read("PowerPoint Document"), ole.read("Current User")
    if number(user, 12) == _ENCRYPTED_MARK or "encryptedsummary" in ole.names():
        raise UnreadableError(ENCRYPTED)
    offsets, main = _directory(data, number(user, 16))
    deck = _record(data, offsets[main])
    fonts = {font.instance: utf16(font.data[:64]).partition("\0")[0] for font in deck.find(_FONT)}
    notes = {key: (place, texts) for key, place, texts in _listed(deck, 2)}
    pages, embedded, size = [], [], 0
    for _, place, texts in _listed(deck, 0):
        slide = _record(data, offsets[place])
        lines = [*_Slide(fonts, texts).lines(slide), *_footer(deck, slide)]
        size += len(slide.data)
        if note := notes.get(number(slide.atom(_SLIDE_ATOM), 16)):
            page = _record(data, offsets[note[0]])
            lines += (f"Notes: {line}" for line in _Slide(fonts, note[1]).lines(page))
            size += len(page.data)
        lines += (one_line(f"Comment: {comment.string(1)}") for comment in slide.find(_COMMENT))
        pages.append("\n".join(lines))
        check_size(ole.file, size)
        if any(slide.find(_OBJECT)):
            embedded.append(Skipped(EMBEDDED, f"object on slide {len(pages)}"))
    yield from slides(pages)
    yield from embedded


def _record(data: bytes, at: int) -> _Record:
    flags, kind, size = struct.unpack_from("<HHI", data, at)
    body = data[at + 8 : at + 8 + size]
    return _Record(kind, flags >> 4, body, flags & 15 == 15 or kind == _TAG_DATA)


def _directory(data: bytes, at: int) -> tuple[dict[int, int], int]:
    """Where each object now is, and which is the main one. Each save adds to the older ones."""
    offsets: dict[int, int] = {}
    main, seen = number(data, at + 24), {0}
    while at not in seen and (edit := _record(data, at)).kind == _USER_EDIT:
        seen.add(at)
        check_cancelled()
        at, start = numbers(edit.data, 2, 8)
        entries, place = _record(data, start).data, 0
        while place < len(entries):
            count, first = divmod(number(entries, place), 1 << 20)
            for key, offset in enumerate(numbers(entries, count, place + 4), first):
                offsets.setdefault(key, offset)
            place += 4 + 4 * count
    if main not in offsets:
        raise ValueError("its list of slides is missing")
    return offsets, main


def _listed(deck: _Record, instance: int) -> list[tuple[int, int, list[list[_Record]]]]:
    """Each slide or page of notes: its id, its object, and the texts that are kept in the outline."""
    found: list[tuple[int, int, list[list[_Record]]]] = []
    for listing in deck.find(_SLIDE_LIST):
        for record in listing.children() if listing.instance == instance else ():
            if record.kind == _SLIDE_ENTRY:
                found.append((number(record.data, 12), number(record.data), []))
            elif record.kind == _TEXT_HEADER:
                found[-1][2].append([record])
            elif found and found[-1][2]:
                found[-1][2][-1].append(record)
    return found


def _footer(deck: _Record, slide: _Record) -> list[str]:
    shared = (found for found in deck.children() if found[:2] == (_MARGINS, 3))
    margins = next(slide.find(_MARGINS), None) or next(shared, None)
    shown = margins and number(margins.atom(_MARGINS_ATOM), 2, 2) & _HAS_FOOTER
    return [text] if margins and shown and (text := one_line(margins.string(2))) else []


class _Slide(NamedTuple):
    fonts: dict[int, str]
    outline: list[list[_Record]]

    def lines(self, slide: _Record) -> list[str]:
        """The text of its shapes, with the title first."""
        check_cancelled()
        found = sorted(self._shapes(slide), key=lambda shape: not shape[0])
        texts = (heading(1, text) if is_title else text for is_title, text in found if text.strip())
        # An asterisk stands for a field, such as the slide's number.
        return [line for text in texts for line in text.split("\n") if line.strip(" \t*")]

    def _shapes(self, parent: _Record) -> Iterator[tuple[bool, str]]:
        for shape in parent.find(_GROUP, _SHAPE):
            if shape.kind == _SHAPE:
                yield self._text(shape)
            elif _IS_TABLE in _options(next(shape.children(), shape), _MORE_OPTIONS):
                yield False, table(self._rows(shape), nested=False)
            else:
                yield from self._shapes(shape)

    def _rows(self, group: _Record) -> list[list[str]]:
        """A table is a group of shapes, whose places tell their rows and columns."""
        rows: dict[int, dict[int, str]] = defaultdict(dict)
        for cell in group.find(_SHAPE):
            if (anchor := cell.atom(_ANCHOR)) and any(cell.find(_TEXT_BOX)):
                left, top = struct.unpack_from("<2i", anchor)
                rows[top][left] = f"{rows[top].get(left, '')} {self._text(cell)[1]}".strip()
        columns = sorted({left for cells in rows.values() for left in cells})
        return [[rows[top].get(left, "") for left in columns] for top in sorted(rows)]

    def _text(self, shape: _Record) -> tuple[bool, str]:
        """Whether a shape is a title, and its text."""
        atoms = {atom.kind: atom.data for box in shape.find(_TEXT_BOX) for atom in box.children()}
        if _TEXT_REFERENCE in atoms:
            atoms = {atom.kind: atom.data for atom in self.outline[number(atoms[_TEXT_REFERENCE])]}
        data = atoms.get(_TEXT) or atoms.get(_TEXT_BYTES, b"").decode("latin-1").encode("utf-16-le")
        if not data:
            options = _options(shape, _OPTIONS)
            return False, options.get(_WORD_ART) or image(options.get(_DESCRIPTION))
        text = joined(self._runs(data, atoms.get(_TEXT_STYLE, b"")))
        is_title = number(atoms.get(_TEXT_HEADER, b"\4")) in _TITLES
        return is_title, text.replace("\r", "\n").replace("\v", "\n")

    def _runs(self, data: bytes, styles: bytes) -> Iterator[Run]:
        at = done = 0
        while done <= len(data) // 2 and at < len(styles):
            done += number(styles, at)
            at = _fields(styles, at + 6, _PARAGRAPH_FIELDS)[1]
        done = 0
        while done < len(data) and at < len(styles):
            text = utf16(data[done : (done := done + 2 * number(styles, at))])
            fields, at = _fields(styles, at + 4, _CHARACTER_FIELDS)
            for private, part in groupby(text, lambda letter: "\uf000" <= letter <= "\uf0ff"):
                face = _SYMBOL_FACE if private and _SYMBOL_FACE in fields else _TYPEFACE
                shown = in_font("".join(part), self.fonts.get(fields.get(face, -1)))
                yield Run(shown, raised=0 < fields.get(_POSITION, 0) <= 100)
        yield Run(utf16(data[done:]))


def _fields(data: bytes, at: int, sizes: dict[int, int]) -> tuple[dict[int, int], int]:
    """The fields of a style, and where it ends."""
    found, mask, at = {}, number(data, at), at + 4
    for bits, size in sizes.items():
        if mask & bits:
            found[bits] = number(data, at, size)
            at += size + (4 * found[bits] if bits == _TABS else 0)
    return found, at


def _options(shape: _Record, kind: int) -> dict[int, str]:
    """The options that a shape has, each with its text, if any."""
    found = {}
    for record in (child for child in shape.children() if child.kind == kind):
        at = 6 * record.instance
        for key, size in struct.iter_unpack("<HI", record.data[:at]):
            text = record.data[at : (at := at + size)] if key & 0x8000 else b""
            found[key & 0x3FFF] = utf16(text).partition("\0")[0]
    return found
