"""Word. The XML is walked whole, so text is kept even inside an element that is not known here."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rlm_core import Extracted, Member, Skipped, check_cancelled

from . import drawings
from .markdown import check_box, heading, image
from .office_zip import Element, OfficeZip, alternative, attribute, find, tag, value
from .streams import checked_stream
from .symbol_fonts import in_font, symbol
from .text_flow import BRACKETS, NOTES, Run, document, joined, margins, note, note_mark, table
from .word_fields import field_text
from .word_styles import Styles

# Properties, and what tracked changes take away.
_HIDDEN = frozenset({"pPr", "rPr", "sdtPr", "tcPr", "sectPr", "del", "moveFrom"})
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}

_WIDEST = 64


def read(office: OfficeZip, main: str) -> Iterator[Extracted | Member | Skipped]:
    """The body, then its notes, comments, headers and footers."""
    body = _PartReader(office, main, Styles(office, main))
    blocks = list(body.blocks(office.tree(main)))
    for kind in NOTES:
        for part in office.related(main, f"{kind}s"):
            for entry in office.tree(part):
                mark, author = note_mark(kind, attribute(entry, "id")), attribute(entry, "author")
                blocks += note(mark, replace(body, part=part).blocks(entry), author)
    for kind in ("header", "footer"):
        readers = (replace(body, part=part) for part in office.related(main, kind))
        blocks += margins(kind, (b for r in readers for b in r.blocks(office.tree(r.part))))
    imported = office.related(main, "aFChunk")
    if blocks or not imported:
        yield document(blocks)
    for part in imported:  # Report generators leave HTML here, for Word to convert when it opens.
        with office.open(part) as stream:
            yield Member(checked_stream(stream, office.file, "this part"), part)
    yield from office.embedded(main)


@dataclass
class _Line:
    """A paragraph that is being read."""

    runs: list[Run] = field(default_factory=list)
    floating: list[str] = field(default_factory=list)
    style: str | None = None
    instruction: str = ""

    def read_field(self, element: Element, *, struck: bool) -> None:
        """Take a piece of a field's instruction, or the mark of its start, result or end."""
        if tag(element) == "instrText":
            self.instruction += element.text or ""
            return
        shown = field_text(self.instruction) if attribute(element, "fldCharType") == "end" else ""
        self.runs.append(Run(shown or _form_value(find(element, "ffData")), struck))
        self.instruction = ""


@dataclass(frozen=True)
class _PartReader:
    """Reads one part, such as the body or a header."""

    office: OfficeZip
    part: str
    styles: Styles

    def blocks(self, parent: Element, *, in_cell: bool = False) -> Iterator[str]:
        """Each paragraph and table that has text."""
        line = _Line()
        for element in _within(parent, "p", "tbl"):
            check_cancelled()
            if tag(element) == "p":
                properties = find(element, "pPr")
                line.style = value(properties, "pStyle")
                self._inline(element, line, {})
                if self.styles.is_drop_cap(properties):
                    continue
                yield from self._paragraph(line, properties, in_cell=in_cell)
                line = _Line()
            elif text := table(self._rows(element), nested=in_cell):
                yield text
        yield from self._paragraph(line, None, in_cell=in_cell)

    def _rows(self, table: Element) -> Iterator[list[str]]:
        for line in _within(table, "tr"):
            cells = [""] * min(int(value(line, "trPr", "gridBefore") or 0), _WIDEST)
            for cell in _within(line, "tc"):
                cells.append(" ".join(self.blocks(cell, in_cell=True)))
                cells += [""] * min(int(value(cell, "tcPr", "gridSpan") or 1) - 1, _WIDEST)
            yield cells

    def _paragraph(
        self, line: _Line, properties: Element | None, *, in_cell: bool
    ) -> Iterator[str]:
        text = joined(line.runs).strip()
        if properties is not None and (text or find(properties, "rPr", "del") is None):
            text = (self.styles.label(properties) + text).rstrip()
            if text and not in_cell and (level := self.styles.level(properties)):
                text = heading(level, text)
        if text:
            yield text
        yield from line.floating

    def _inline(self, parent: Element, line: _Line, look: dict[str, str]) -> None:
        """Gather a paragraph's words, and the blocks of the boxes that are anchored in it."""
        if tag(parent) == "r":
            look = self.styles.look(line.style, find(parent, "rPr"))
        struck = bool(look.get("strike") or look.get("dstrike"))
        for element in parent:
            name = tag(element)
            if name == "t":
                text = in_font(element.text or "", look.get("font"))
                line.runs.append(Run(text, struck, look.get("vertAlign") == "superscript"))
            elif name in ("instrText", "fldChar"):
                line.read_field(element, struck=struck)
            elif name == "txbxContent":
                line.floating.extend(self.blocks(element))
            elif name in ("relIds", "chart"):
                line.floating.append("\n".join(drawings.lines(self.office, self.part, element)))
            elif name == "AlternateContent":
                self._inline(alternative(element), line, look)
            elif mark := _mark(name, element):
                line.runs.append(Run(mark, struck))
            elif len(element) and name not in _HIDDEN:
                before, after = BRACKETS.get(name, ("", ""))
                line.runs.append(Run(before))
                self._inline(element, line, look)
                line.runs.append(Run(after))


def _mark(name: str, element: Element) -> str | None:
    """The text that an element stands for, though it holds none."""
    if (kind := name.removesuffix("Reference")) in NOTES:
        return note_mark(kind, attribute(element, "id"))
    if name == "sym":
        return symbol(int(attribute(element, "char") or "20", 16), attribute(element, "font"))
    if name == "fldSimple" and element.find(".//{*}t") is None:
        return field_text(attribute(element, "instr") or "")
    if name in ("textpath", "chr"):  # WordArt, as watermarks are, and an equation's operator.
        return element.get("string") or attribute(element, "val")
    return image(element.get("descr")) if name == "docPr" else _CHARACTERS.get(name)


def _form_value(form: Element | None) -> str:
    """The state of a check box, or the choice in a list."""
    if (box := find(form, "checkBox")) is not None:
        state = next(box.iterchildren("{*}checked"), find(box, "default"))
        return check_box(state is not None and attribute(state, "val") not in ("0", "false"))
    if (choices := find(form, "ddList")) is not None:
        entries = [attribute(entry, "val") or "" for entry in choices.iterchildren("{*}listEntry")]
        return entries[int(value(choices, "result") or 0)] if entries else ""
    return ""


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The outermost elements of those names, through content controls and other wrappers."""
    for element in parent:
        if (name := tag(element)) in names:
            yield element
        elif name not in _HIDDEN:
            yield from _within(
                alternative(element) if name == "AlternateContent" else element, *names
            )
