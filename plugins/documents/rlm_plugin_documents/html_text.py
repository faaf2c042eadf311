"""HTML as the text that a reader sees."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from lxml import etree

from rlm_core import Extracted, File, UnreadableError, check_cancelled

from .html_styles import StyleSheet
from .markdown import fenced, heading, image, one_line, row, searchable
from .text_flow import Look, Run, joined

_HIDDEN = frozenset({"script", "style", "template"})
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_PARAGRAPHS = frozenset({"p", "pre", "table", "title", "blockquote", *_HEADINGS})
_BLOCKS = _PARAGRAPHS | frozenset(
    "address article aside body br caption center dd details dialog div dl dt fieldset figcaption "
    "figure footer form header hr legend li main menu nav noscript ol option section summary td "
    "text textarea th tr ul".split()
)
_WIDEST = 1000
_INITIAL = re.compile(r"[\"'\u2018“«]?[^\W\d_]")


def read(file: File) -> list[Extracted]:
    """The page as one document."""
    if not (text := html_to_markdown(file.text())):
        raise UnreadableError("the page has no text outside its scripts; `raw` loads its source")
    return [Extracted([text], kind="markdown")]


def html_to_markdown(html: str, linked: Callable[[str], str] = lambda _: "") -> str:
    """The text of a page or a fragment, as Markdown. `linked` gives a style sheet by its address."""
    page = _TextCollector(linked)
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

    def __init__(self, linked: Callable[[str], str]) -> None:
        self.lines: list[str] = []
        self._words: list[Run] = []
        self._tables: list[_Table] = []
        self._lists: list[int | None] = []  # The next item's number, where they are numbered.
        self._bullet = ""
        self._level = self._unseen = self._verbatim = 0
        self._linked, self._styles, self._looks = linked, StyleSheet(), [Look()]
        self._css: list[str] | None = None
        self._floats = False
        self._initial = ""  # A letter that is set apart, until the text after it is seen.

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        check_cancelled()
        self._unseen += tag in _HIDDEN
        self._looks.append(self._styles.look(tag, attributes, self._looks[-1]))
        self._css = [] if tag == "style" else None
        if self._unseen:
            return
        if tag in _BLOCKS:
            self._break(tag)
            self._start_block(tag, attributes)
        elif tag == "link" and "stylesheet" in (attributes.get("rel") or "").lower():
            self._styles.add(self._linked(attributes.get("href") or ""))
        elif tag == "img":
            text = attributes.get("alt") or ""
            if _INITIAL.fullmatch(text) and text.isupper() and not self._has_words():
                self._initial += text
            elif text := image(text):
                self._words.append(Run(f" {text} "))

    def end(self, tag: str) -> None:
        del self._looks[max(len(self._looks) - 1, 1) :]
        if self._css:
            self._styles.add("".join(self._css))
        self._css = None
        if self._unseen:
            self._unseen -= tag in _HIDDEN
            return
        if tag not in _BLOCKS or tag == "br":
            return
        if tag == "pre":
            self._verbatim -= 1
            if not self._verbatim and (code := searchable(joined(self._words))).strip():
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
        if self._css is not None:
            self._css.append(text)
        if self._unseen or (self._initial and not text.strip()):
            return
        look = self._looks[-1]
        if self._initial:
            # Some floating letters, such as those that stand for people, begin no word.
            begins_word = text[0].islower() or text[:2].isupper()
            text, self._initial = self._initial + ("" if begins_word else " ") + text, ""
        self._words.append(look.run(text))
        self._floats = look.initial if text.strip() else self._floats

    def close(self) -> None:
        self._verbatim = self._level = 0
        self._break("p")
        self.lines += filter(None, [self._initial])

    def _has_words(self) -> bool:
        return any(run.text.strip() for run in reversed(self._words))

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
            if tag == "br" or (ending and self._words and not self._words[-1].text.endswith("\n")):
                self._words.append(Run("\n"))
            return
        if self._level and tag in ("br", "div"):
            self._words.append(Run(" "))
            return
        text = one_line(joined(self._words)) if self._words else ""
        if self._floats and _INITIAL.fullmatch(text) and text.isupper() and tag not in ("td", "li"):
            self._initial = text
        elif text:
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
