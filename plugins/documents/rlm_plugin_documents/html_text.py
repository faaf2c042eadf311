"""HTML as the text that a reader sees."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from lxml import etree

from rlm_core import Extracted, File, UnreadableError, check_cancelled

from .markdown import fenced, heading, image, one_line, row, searchable, superscript

_HIDDEN = frozenset({"script", "style", "template"})
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_PARAGRAPHS = frozenset({"p", "pre", "table", "title", "blockquote", *_HEADINGS})
_BLOCKS = _PARAGRAPHS | frozenset(
    "address article aside body br caption center dd details dialog div dl dt fieldset figcaption "
    "figure footer form header hr legend li main menu nav noscript ol option section summary td "
    "text textarea th tr ul".split()
)
_WIDEST = 1000


def read(file: File) -> list[Extracted]:
    """The page as one document."""
    if not (text := html_to_markdown(file.text())):
        raise UnreadableError("the page has no text outside its scripts; `raw` loads its source")
    return [Extracted([text], kind="markdown")]


def html_to_markdown(html: str) -> str:
    """The text of a page or a fragment, as Markdown."""
    page = _TextCollector()
    # Events, not a tree: libxml2 drops what lies too deep in a tree, as after unclosed tags.
    parser = etree.HTMLParser(target=cast("Any", page), huge_tree=True)
    parser.feed(html)
    parser.close()
    return "\n".join(page.lines).strip("\n")


@dataclass
class _Table:
    """An open table, with the row that is being read."""

    cells: list[tuple[int, int]] = field(default_factory=list)  # Each one's first line and column.
    column: int = 0
    rows: int = 0
    covered: dict[int, int] = field(default_factory=dict)  # The last row spanned, by column.
    layout: bool = False

    def add_cell(self, line: int, attributes: Mapping[str, str]) -> None:
        while self.covered.get(self.column, -1) >= self.rows:
            self.column += 1
        self.cells.append((line, self.column))
        width = max(1, min(_number(attributes, "colspan"), _WIDEST - self.column))
        if (height := _number(attributes, "rowspan")) > 1:
            columns = range(self.column, min(self.column + width, _WIDEST))
            self.covered.update(dict.fromkeys(columns, self.rows + height - 1))
        self.column += width

    def end_row(self, lines: list[str]) -> None:
        """Put the row's lines on one, unless the table only lays out a page."""
        if self.cells and not self.layout:
            texts = [""] * self.column
            ends = [line for line, _ in self.cells[1:]] + [len(lines)]
            for (line, column), end in zip(self.cells, ends, strict=True):
                texts[column] = " ".join(lines[line:end]).strip()
            lines[self.cells[0][0] :] = [row(texts)] if any(texts) else []
        self.rows += bool(self.cells)
        self.cells, self.column, self.layout = [], 0, False


class _TextCollector:
    """Takes the parser's events."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._words: list[str] = []
        self._tables: list[_Table] = []
        self._lists: list[int | None] = []  # The next item's number, where they are numbered.
        self._bullet = ""
        self._level = self._unseen = self._verbatim = 0
        self._in_superscript = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        check_cancelled()
        self._unseen += tag in _HIDDEN
        if self._unseen:
            return
        if tag in _BLOCKS:
            self._break(tag)
            self._start_block(tag, attributes)
        elif tag == "img" and (text := image(attributes.get("alt"))):
            self._words.append(f" {text} ")
        self._in_superscript |= tag == "sup"

    def end(self, tag: str) -> None:
        if self._unseen:
            self._unseen -= tag in _HIDDEN
            return
        self._in_superscript &= tag != "sup"
        if tag not in _BLOCKS or tag == "br":
            return
        if tag == "pre":
            self._verbatim -= 1
            if not self._verbatim and (code := searchable("".join(self._words))).strip():
                self.lines.append(fenced(code))
                self._words.clear()
        self._break(tag, ending=True)
        if tag in ("ol", "ul"):
            self._lists.pop()
        elif tag == "li":
            self._bullet = ""
        elif tag in ("tr", "table") and self._tables:
            (self._tables.pop() if tag == "table" else self._tables[-1]).end_row(self.lines)

    def data(self, text: str) -> None:
        if not self._unseen:
            if self._in_superscript and self._words:
                text, self._in_superscript = superscript(self._words[-1], text), False
            self._words.append(text)

    def close(self) -> None:
        self._verbatim = self._level = 0
        self._break("p")

    def _start_block(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._tables and (tag in _HEADINGS or tag in ("table", "pre")):
            self._tables[-1].layout = True
        if tag in _HEADINGS:
            self._level = _HEADINGS[tag]
        elif tag == "pre":
            self._verbatim += 1
        elif tag == "table":
            self._tables.append(_Table())
        elif tag == "tr" and self._tables:
            self._tables[-1].end_row(self.lines)
        elif tag in ("td", "th") and self._tables:
            self._tables[-1].add_cell(len(self.lines), attributes)
        elif tag in ("ol", "ul"):
            self._lists.append(_number(attributes, "start") if tag == "ol" else None)
        elif tag == "li":
            self._bullet = "  " * min(len(self._lists) - 1, 8) + self._next_bullet(attributes)

    def _next_bullet(self, attributes: Mapping[str, str]) -> str:
        if not self._lists or (number := self._lists[-1]) is None:
            return "- "
        number = _number(attributes, "value", number)
        self._lists[-1] = number + 1
        return f"{number}. "

    def _break(self, tag: str, *, ending: bool = False) -> None:
        """End the line, as the edge of a block does."""
        if self._verbatim:
            if tag == "br" or (ending and self._words and not self._words[-1].endswith("\n")):
                self._words.append("\n")
            return
        if self._level and tag in ("br", "div"):
            self._words.append(" ")
            return
        if text := one_line("".join(self._words)):
            self.lines.append(heading(self._level, text) if self._level else self._bullet + text)
            self._bullet, self._level = "", 0
        self._words.clear()
        if tag in _HEADINGS:
            self._level = 0
        if tag in _PARAGRAPHS and self.lines and self.lines[-1]:
            self.lines.append("")


def _number(attributes: Mapping[str, str], name: str, default: int = 1) -> int:
    match = re.match(r"\s*(\d{1,9})", attributes.get(name) or "")
    return int(match[1]) if match else default
