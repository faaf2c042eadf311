"""OpenDocument texts and presentations, written as those of Word and PowerPoint are."""

import posixpath
from collections.abc import Iterator
from itertools import chain

from rlm_core import Extracted, Skipped, check_cancelled

from .list_numbers import LEVELS, next_label
from .markdown import check_box, heading, image, one_line
from .odf_styles import Styles
from .office_zip import Element, OfficeZip, attribute, find, tag
from .opendocument import count_of, space
from .streams import check_size
from .text_flow import EMBEDDED, Look, Notes, Run, document, joined, margins, slides, table

# Tracked deletions, a cached list number, and data. A slide's notes are read after it.
_HIDDEN = frozenset({"tracked-changes", "number", "binary-data", "script", "forms", "notes"})
_SLIDE_MARGINS = ("page-number", "header", "footer", "date-time")
_MOST_REPEATS = 64


def read_text(office: OfficeZip) -> Iterator[Extracted | Skipped]:
    """The body, then its notes, comments, headers and footers."""
    *styles, content = _roots(office)
    body = _Reader(office, [*styles, content])
    blocks = [*body.blocks(find(content, "body")), *body.notes.lines()]
    pages = _Reader(office, styles)
    for kind in ("header", "footer"):
        parts = (part for root in styles for part in root.iterfind("{*}master-styles/*/*"))
        shown = (p for p in parts if tag(p).startswith(kind) and attribute(p, "display") != "false")
        blocks += margins(kind, chain.from_iterable(map(pages.blocks, shown)))
    yield document(blocks)
    yield from body.embedded + pages.embedded


def read_slides(office: OfficeZip) -> Iterator[Extracted | Skipped]:
    """A page for each slide, with its notes and comments."""
    *styles, content = _roots(office)
    reader, pages = _Reader(office, [*styles, content]), []
    footers = {attribute(e, "name"): e.text or "" for e in content.iter("{*}footer-decl")}
    for page in content.iterfind("{*}body/{*}presentation/{*}page"):
        page[:] = sorted(page, key=lambda shape: attribute(shape, "class") != "title")
        lines = [*reader.blocks(page), footers.get(attribute(page, "use-footer-name"), "")]
        for shape in page.iterfind("{*}notes/*"):
            if attribute(shape, "class") not in _SLIDE_MARGINS:
                lines += (f"Notes: {line}" for line in reader.blocks(shape))
        pages.append("\n".join(filter(None, lines)))
    yield from slides(pages)
    yield from reader.embedded


def _roots(office: OfficeZip) -> list[Element]:
    return list(map(office.tree, [*filter(office.has, ["styles.xml"]), "content.xml"]))


class _Reader:
    """Walks the XML whole, so text is kept even inside an element that is not known here."""

    def __init__(self, office: OfficeZip, roots: list[Element]) -> None:
        self.notes = Notes()
        self.embedded: list[Skipped] = []
        self._office, self._styles = office, Styles(roots)
        controls = (e for root in roots for e in root.iterfind(".//{*}forms//*"))
        self._controls = {attribute(control, "id"): control for control in controls}
        self._counts: dict[str | None, dict[int, int]] = {"": {}}  # By a list's style and its id.
        self._label, self._tables, self._size = "", 0, 0

    def blocks(self, parent: Element | None) -> Iterator[str]:
        """Each paragraph and table that has text."""
        for element in () if parent is None else parent:
            yield from filter(None, self._block(element))

    def _block(self, element: Element) -> Iterator[str]:
        name = tag(element)
        if name in _HIDDEN or attribute(element, "placeholder") == "true":
            return
        if name in ("p", "h"):
            yield from self._paragraph(element)
        elif name == "list":
            yield from self._list(element)
        elif name == "table":
            self._tables += 1
            rows = list(self._rows(element))
            self._tables -= 1
            yield table(rows, nested=self._tables > 0)
        elif name in ("object", "object-ole"):
            yield from self._object(element)
        elif name == "annotation":
            yield one_line(" ".join(["Comment:", *self.blocks(element)]))
        elif name == "control":
            yield _control(self._controls.get(attribute(element, "control")))
        elif name in ("title", "desc") and not len(element):
            yield image(element.text)
        elif attribute(element, "class") == "title":
            title = " ".join(self.blocks(element))
            yield title and heading(1, title)
        else:
            yield from self.blocks(element)

    def _rows(self, parent: Element) -> Iterator[list[str]]:
        for element in parent:
            if tag(element) != "table-row":
                yield from self._rows(element)
                continue
            cells = []
            for cell in element:
                cells += [" ".join(self.blocks(cell))] * _repeats(cell, "columns")
            repeats = _repeats(element, "rows")
            self._size += repeats * sum(len(cell) + 3 for cell in cells)
            check_size(self._office.file, self._size)
            yield from [cells] * repeats

    def _list(
        self, element: Element, style: str | None = None, depth: int = 0, key: str | None = None
    ) -> Iterator[str]:
        style = attribute(element, "style-name") or style or self._style_of_items(element)
        if not depth:
            goes_on = style if attribute(element, "continue-numbering") == "true" else "\0"
            counts = self._counts.get(attribute(element, "continue-list") or goes_on, {})
            key = attribute(element, "id") or style
            self._counts[key] = self._counts[style] = counts
        counts = self._counts[key]
        for item in element:
            if tag(item) == "list-item" and len(item) and tag(item[0]) != "list":
                start = attribute(item, "start-value")
                self._label = next_label(
                    counts, self._styles.levels(style), depth, int(start) if start else None
                )
            for child in item:
                if tag(child) == "list":
                    yield from self._list(child, style, min(depth + 1, LEVELS - 1), key)
                else:
                    yield from self._block(child)
            self._label = ""

    def _style_of_items(self, element: Element) -> str | None:
        style = attribute(next(element.iter("{*}p", "{*}h"), None), "style-name")
        return self._styles.inherited(style, "list-style-name") or None

    def _paragraph(self, element: Element) -> Iterator[str]:
        check_cancelled()
        label, self._label, style = self._label, "", attribute(element, "style-name")
        level = int(attribute(element, "outline-level") or 1) if tag(element) == "h" else 0
        numbered = self._styles.inherited(style, "list-style-name") in (None, "Outline")
        if level and numbered and not label and attribute(element, "is-list-header") != "true":
            start = attribute(element, "start-value")
            levels = self._styles.levels("")
            label = next_label(self._counts[""], levels, level - 1, int(start) if start else None)
        floating: list[str] = []
        look = self._styles.look("paragraph", style, Look())
        if text := joined(self._runs(element, look, floating)).strip():
            level = level or style == "Title"
            yield heading(level, label + text) if level and not self._tables else label + text
        yield from floating

    def _runs(self, parent: Element, look: Look, floating: list[str]) -> Iterator[Run]:
        """A paragraph's words. The blocks of what is anchored in it go to `floating`."""
        yield _run(parent.text, look)
        for element in parent:
            name = tag(element)
            if blank := space(element):
                yield Run(blank, look.struck)
            elif name in ("note", "annotation"):
                yield Run(self._note(element))
            elif name == "ruby-text":
                yield Run(f"({element.text or ''})")
            elif name == "control":
                yield from map(Run, self._block(element))
            elif name != "a" and ":drawing:" in str(element.tag):
                floating += self.blocks(element)
                yield Run(" " if attribute(element, "anchor-type") == "as-char" else "")
            elif name not in _HIDDEN:
                inner = self._styles.look("text", attribute(element, "style-name"), look)
                yield from self._runs(element, inner, floating)
            yield _run(element.tail, look)

    def _note(self, element: Element) -> str:
        kind = "endnote" if attribute(element, "note-class") == "endnote" else "footnote"
        kind = "comment" if tag(element) == "annotation" else kind
        return self.notes.add(kind, list(self.blocks(element)), element.findtext("{*}creator"))

    def _object(self, element: Element) -> Iterator[str]:
        """A formula's source, or the text and data of a chart or a sheet."""
        name = posixpath.normpath(attribute(element, "href") or ".")
        if not self._office.has(part := f"{name}/content.xml"):
            self.embedded.append(Skipped(EMBEDDED, name))
        elif tag(root := self._office.tree(part)) == "math":
            yield one_line(root.findtext(".//{*}annotation") or " ".join(root.itertext()))
        else:
            yield from self.blocks(find(root, "body"))


def _run(text: str | None, look: Look) -> Run:
    return look.run((text or "").replace("\n", " "))


def _repeats(element: Element, what: str) -> int:
    return min(count_of(element, f"{what}-repeated"), _MOST_REPEATS)


def _control(control: Element | None) -> str:
    """What a form's field shows."""
    text = attribute(control, "current-value") or attribute(control, "label") or ""
    if control is None or tag(control) not in ("checkbox", "radio"):
        return text
    state = attribute(control, "current-state") or attribute(control, "current-selected")
    return f"{check_box(state in ('checked', 'true'))} {text}".strip()
