"""Word. The XML is walked whole, so text is kept even inside an element that is not known here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rlm_core import Extracted, Member, Skipped, UnreadableError, check_cancelled

from . import drawings
from .markdown import heading, image, one_line, row, searchable, superscript
from .office_zip import Element, OfficeZip, alternative, attribute, find, tag, value
from .streams import checked_stream
from .word_styles import Styles

# Properties, and what tracked changes take away.
_HIDDEN = frozenset({"pPr", "rPr", "sdtPr", "tcPr", "sectPr", "del", "moveFrom"})
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "", "endnote": "end", "comment": "comment"}
_WIDEST = 64


def read(office: OfficeZip, main: str) -> Iterator[Extracted | Member | Skipped]:
    """The body, then its notes, comments, headers and footers."""
    body = _PartReader(office, main, Styles(office, main))
    blocks = list(body.blocks(office.tree(main)))
    for kind, prefix in _NOTES.items():
        for part in office.related(main, f"{kind}s"):
            for note in office.tree(part):
                if text := one_line(" ".join(replace(body, part=part).blocks(note))):
                    author = attribute(note, "author")
                    mark = f"[^{prefix}{attribute(note, 'id')}]:"
                    blocks.append(f"{mark} {author}: {text}" if author else f"{mark} {text}")
    for kind in ("header", "footer"):
        margins = (
            f"{kind.title()}: {block}"
            for part in office.related(main, kind)
            for block in replace(body, part=part).blocks(office.tree(part))
        )
        blocks.extend(dict.fromkeys(margins))
    imported = office.related(main, "aFChunk")
    if blocks:
        yield Extracted([searchable("\n\n".join(blocks))], kind="markdown")
    elif not imported:
        raise UnreadableError("the document has no text; if it holds scans, run OCR on them")
    for part in imported:  # Report generators leave HTML here, for Word to convert when it opens.
        with office.open(part) as stream:
            yield Member(checked_stream(stream, office.file, "this part"), part)
    yield from office.embedded(main)


@dataclass(frozen=True)
class _PartReader:
    """Reads one part, such as the body or a header."""

    office: OfficeZip
    part: str
    styles: Styles

    def blocks(self, parent: Element, *, in_cell: bool = False) -> Iterator[str]:
        """Each paragraph and table that has text."""
        for element in _within(parent, "p", "tbl"):
            check_cancelled()
            if tag(element) == "p":
                yield from self._paragraph(element, in_cell=in_cell)
            elif rows := list(self._rows(element)):
                if in_cell:
                    yield " ".join(f"[{'; '.join(cells)}]" for cells in rows)
                else:
                    yield "\n".join(map(row, rows))

    def _rows(self, table: Element) -> Iterator[list[str]]:
        for line in _within(table, "tr"):
            cells = [""] * min(int(value(line, "trPr", "gridBefore") or 0), _WIDEST)
            for cell in _within(line, "tc"):
                cells.append(" ".join(self.blocks(cell, in_cell=True)))
                cells += [""] * min(int(value(cell, "tcPr", "gridSpan") or 1) - 1, _WIDEST)
            if any(cells):
                yield cells

    def _paragraph(self, paragraph: Element, *, in_cell: bool) -> Iterator[str]:
        words: list[str] = []
        floating: list[str] = []
        self._inline(paragraph, words, floating)
        text, properties = "".join(words).strip(), find(paragraph, "pPr")
        if properties is not None and (text or find(properties, "rPr", "del") is None):
            text = (self.styles.label(properties) + text).rstrip()
            if text and not in_cell and (level := self.styles.level(properties)):
                text = heading(level, text)
        if text:
            yield text
        yield from floating

    def _inline(self, parent: Element, words: list[str], floating: list[str]) -> None:
        """Gather a paragraph's words, and the blocks of the boxes that are anchored in it."""
        for element in parent:
            name = tag(element)
            if name == "t":
                text = element.text or ""
                if words and words[-1][-1:].isdigit() and _starts_superscript(parent):
                    text = superscript(words[-1], text)
                words.append(text)
            elif name in _HIDDEN:
                continue
            elif name == "txbxContent":
                floating.extend(self.blocks(element))
            elif name in ("relIds", "chart"):
                floating.append("\n".join(drawings.lines(self.office, self.part, element)))
            elif name == "AlternateContent":
                self._inline(alternative(element), words, floating)
            elif mark := _mark(name, element):
                words.append(mark)
            elif len(element):
                before, after = drawings.BRACKETS.get(name, ("", ""))
                words.extend(filter(None, [before]))
                self._inline(element, words, floating)
                words.extend(filter(None, [after]))


def _starts_superscript(run: Element) -> bool:
    """Whether a superscript begins with this run. Word splits runs anywhere."""
    this, previous = (value(r, "rPr", "vertAlign") for r in (run, run.getprevious()))
    return this == "superscript" and previous != "superscript"


def _mark(name: str, element: Element) -> str | None:
    """The text that an element stands for, though it holds none."""
    if (kind := name.removesuffix("Reference")) in _NOTES:
        return f"[^{_NOTES[kind]}{attribute(element, 'id')}]"
    if name == "checkBox":
        state = next(element.iterchildren("{*}checked"), find(element, "default"))
        return "[ ]" if state is None or attribute(state, "val") in ("0", "false") else "[x]"
    if name == "ddList":
        entries = [attribute(entry, "val") for entry in element.iterchildren("{*}listEntry")]
        return entries[int(value(element, "result") or 0)] if entries else None
    if name == "sym":  # A glyph's number in a font such as Wingdings.
        return f"[{attribute(element, 'font')} {attribute(element, 'char')}]"
    if name in ("textpath", "chr"):  # WordArt, as watermarks are, and an equation's operator.
        return element.get("string") or attribute(element, "val")
    return image(element.get("descr")) if name == "docPr" else _CHARACTERS.get(name)


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The outermost elements of those names, through content controls and other wrappers."""
    for element in parent:
        if (name := tag(element)) in names:
            yield element
        elif name not in _HIDDEN:
            yield from _within(
                alternative(element) if name == "AlternateContent" else element, *names
            )
