"""Word files from before 2007.

The libraries for them show tracked deletions as text, or lose comments, text boxes, clause numbers
or symbols, so only the container is left to one.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from rlm_core import Extracted, Skipped, UnreadableError

from . import doc_tables as tables
from .doc_tables import Properties, Stretch, WordFile, ranges
from .ole import CompoundFile, counted_text, number, numbers
from .streams import ENCRYPTED, decode
from .symbol_fonts import in_font, symbol
from .text_flow import EMBEDDED, Flow, Run, document, margins, note, note_mark
from .word_fields import field_text, form_value

_FONT, _SYMBOL, _DATA = 0x4A4F, 0x6A09, 0x6A03
_DEPTH, _INNER_CELL_END, _INNER_ROW_END, _DROP_CAP = 0x6649, 0x244B, 0x244C, 0x442C
_HEADERS, _AUTHORS = 11, 36
# The story of each kind of note, the table of its references, and the size of an entry there.
_NOTES = {"footnote": (1, 2, 2), "endnote": (5, 46, 2), "comment": (4, 4, 30)}
_TOKEN = re.compile(r"[\x00-\x08\x0b-\x1f]|[^\x00-\x08\x0b-\x1f]+")
_CHARACTERS = {"\x0b": "\n", "\x0e": "\n", "\x1e": "-"}
_FIELD_START, _FIELD_RESULT, _FIELD_END = "\x13\x14\x15"
_WORD_97, _LIST = 0xC0, 2


def read(ole: CompoundFile) -> Iterator[Extracted | Skipped]:
    """The body, then its text boxes, notes, comments, headers and footers."""
    main = ole.read("WordDocument")
    if number(main, 10, 2) & 0x100:
        raise UnreadableError(ENCRYPTED)
    if number(main, 2, 2) < _WORD_97:
        yield from _word_95(ole, main)
    else:
        yield document(_blocks(WordFile(ole, main), [0, *accumulate(numbers(main, 8, 0x4C))]))
    yield from (Skipped(EMBEDDED, f"ObjectPool/{name}") for name in ole.names("ObjectPool"))


def _blocks(word: WordFile, starts: list[int]) -> Iterator[str]:
    """All text is in one run of stories: the body, the footnotes, the headers and so on."""
    stories, marks, notes = list(pairwise(starts)), {}, []
    for kind, (story, index, size) in _NOTES.items():
        places, entries = word.plex(index, size)
        texts = ranges(word.plex(index + 1)[0], starts[story])
        for count, (place, entry, span) in enumerate(zip(places, entries, texts, strict=False), 1):
            marks[place] = note_mark(kind, count)
            notes.append((marks[place], span, number(entry, 20, 2) if entry[20:] else None))

    def blocks(*spans: tuple[int, int]) -> list[str]:
        return [block for span in spans for block in _Story(word, marks).blocks(*span)]

    yield from blocks(stories[0], stories[6])
    authors: dict[int | None, str] = dict(enumerate(_texts(word.table(_AUTHORS), 0)))
    for mark, span, author in notes:
        yield from note(mark, blocks(span), authors.get(author))
    # After six separators, each section has two headers, two footers, a header and a footer.
    spans = ranges(word.plex(_HEADERS)[0][:-1], starts[2])[6:]
    yield from margins("header", blocks(*spans[::6], *spans[1::6], *spans[4::6], stories[7]))
    yield from margins("footer", blocks(*spans[2::6], *spans[3::6], *spans[5::6]))


class _Story:
    """Reads one range of text, such as the body or a footnote."""

    def __init__(self, word: WordFile, marks: dict[int, str]) -> None:
        self._word, self._marks, self._flow = word, marks, Flow()
        self._fields: list[str | None] = []  # Each one's instruction, until its result begins.

    def blocks(self, start: int, end: int) -> list[str]:
        for stretch in self._word.stretches(start, end):
            inherited = self._word.paragraph(stretch.offset)
            if (style := stretch.own.get(tables.CHARACTER_STYLE)) is not None:
                inherited |= self._word.style(style)
            own, at = stretch.own | stretch.changed, 0
            properties = inherited | own
            struck = any(_is_on(k, own, inherited) for k in (tables.STRIKE, tables.DOUBLE_STRIKE))
            deleted = _is_on(tables.DELETED, own, {})
            for token in _TOKEN.findall(stretch.text):
                if token in "\r\x07\x0c":
                    self._end_paragraph(token, stretch, at, deleted=deleted)
                elif (text := self._text(token, stretch.position + at, properties)) and not deleted:
                    self._flow.runs.append(Run(text, struck, properties.get(tables.SCRIPT) == 1))
                at += len(token.encode("utf-16-le")) // 2
        return self._flow.finish()

    def _text(self, token: str, position: int, properties: Properties) -> str:
        """What a token shows. A field shows its result, and not its instruction."""
        fields, text = self._fields, ""
        if token == _FIELD_START:
            fields.append("")
        elif fields and token == _FIELD_END:
            text = field_text(fields.pop() or "")
        elif fields and token == _FIELD_RESULT:
            fields[-1] = None
        elif fields and (instruction := fields[-1]) is not None:
            if token == "\x01" and _DATA in properties and instruction.lstrip().startswith("FORM"):
                return _form_value(self._word.data, properties[_DATA])
            fields[-1] = instruction + token
        elif token[0] < " " and token[0] not in "\t\n":
            text = self._marks.get(position) or _CHARACTERS.get(token, "")
        elif code := properties.get(_SYMBOL):
            text = symbol(code >> 16, self._word.fonts.get(code & 0xFFFF)) * len(token)
        else:
            text = in_font(token, self._word.fonts.get(properties.get(_FONT, -1)))
        return "" if any(field is not None for field in fields) else text

    def _end_paragraph(self, mark: str, stretch: Stretch, at: int, *, deleted: bool) -> None:
        found = self._word.paragraph(stretch.offset + at * stretch.width) | stretch.changed
        depth = found.get(_DEPTH) or found.get(tables.IN_TABLE, 0)
        ends_cell = mark == "\x07" or found.get(_INNER_CELL_END)
        if found.get(_INNER_ROW_END) or (mark == "\x07" and found.get(tables.ROW_END)):
            self._flow.end_row(depth)
        elif ends_cell or not (deleted or found.get(_DROP_CAP, 0) & 7):
            label = "" if mark == "\x0c" and not self._flow.runs else self._word.label(found)
            level = (found.get(tables.OUTLINE_LEVEL, 9) + 1) % 10
            self._flow.end_paragraph(max(depth, bool(ends_cell)), label, level)
            if ends_cell:
                self._flow.end_cell(depth)


def _is_on(code: int, own: Properties, inherited: Properties) -> bool:
    """A switch is off, on, as in the style (0x80), or the opposite of that (0x81)."""
    value = own.get(code, 0x80)
    return bool((value ^ (inherited.get(code, 0) if value & 0x80 else 0)) & 1)


def _form_value(data: bytes, at: int) -> str:
    """The state of a check box, or the choice in a list."""
    data = data[at + 68 : at + number(data, at)]
    kind, chosen = number(data, 4, 1) & 3, number(data, 4, 1) >> 2 & 31
    at = counted_text(data, 10)[1] + 2
    default, at = number(data, at, 2), at + 2
    for _ in range(5):  # Its format, help texts and macros.
        at = counted_text(data, at)[1] + 2
    return form_value(kind, chosen, default, list(_texts(data, at + 6)) if kind == _LIST else [])


def _texts(data: bytes, at: int) -> Iterator[str]:
    while at < len(data):
        text, at = counted_text(data, at)
        yield text


def _word_95(ole: CompoundFile, main: bytes) -> Iterator[Extracted | Skipped]:
    """The bare text of an older file."""
    data = main[number(main, 0x18) : number(main, 0x1C)]
    if number(main, 10, 2) & 4:  # A fast save leaves it in pieces.
        start, size = numbers(main, 2, 0x160)
        positions, entries, _ = tables.piece_table(main[start : start + size], len(main))
        pieces = zip(entries, pairwise(positions), strict=True)
        data = b"".join(main[(at := number(e, 2)) : at + end - first] for e, (first, end) in pieces)
    advice = "save it as .docx with Word or LibreOffice"
    data = re.sub(rb"\x13[^\x13-\x15]*|[\x00-\x06\x08\x0e-\x1d\x1f]", b"", data)
    text = decode(ole.file, data.translate(bytes.maketrans(b"\r\x07\x0b\x0c\x1e", b"\n\t\n\n-")))
    yield document(filter(None, map(str.strip, text.split("\n"))))
    yield Skipped(f"struck-out text, deletions and symbols in Word 95 are not told apart; {advice}")
