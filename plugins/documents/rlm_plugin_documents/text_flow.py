"""Putting a word processor's runs, paragraphs and table cells together as Markdown."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from rlm_core import Extracted, Skipped, UnreadableError, check_cancelled

from .markdown import heading, one_line, row, searchable, superscript
from .symbol_fonts import in_font

EMBEDDED = "it is an embedded file; save it on its own to load it"

# Parts of equations, and readings above words. Run together, a half would read as twelve.
BRACKETS = {
    "num": ("(", ")/"),
    "den": ("(", ")"),
    "sup": ("^(", ")"),
    "sub": ("_(", ")"),
    "rad": ("root(", ")"),
    "d": ("(", ")"),
    "rt": ("(", ")"),
}
NOTES = {"footnote": "", "endnote": "end", "comment": "comment"}
_WORDS_OF_A_LINE = re.compile(r"\S(?:.*\S)?")
_DEEPEST_TABLE = 16


class Run(NamedTuple):
    """Text of one style. A word may be split over several runs."""

    text: str
    struck: bool = False
    raised: bool = False


class Look(NamedTuple):
    """The formatting that changes what text means. An `initial` may begin the next block."""

    struck: bool = False
    raised: bool = False
    font: str = ""
    initial: bool = False

    def run(self, text: str) -> Run:
        """Some text in this look."""
        return Run(in_font(text, self.font), self.struck, self.raised)


def joined(runs: Iterable[Run]) -> str:
    """The text of some runs. What is struck out is `~~marked~~`, and apart from any word by it."""
    runs = list(runs)
    if not any(struck or raised for _, struck, raised in runs):
        return "".join([run.text for run in runs])
    pieces: list[str] = []
    for struck, group in groupby((run for run in runs if run.text), lambda run: run.struck):
        text = ""
        for raised, same in groupby(group, lambda run: run.raised):
            words = "".join(run.text for run in same)
            text += superscript(text, words) if raised else words
        if struck:
            text = _WORDS_OF_A_LINE.sub(r"~~\g<0>~~", text)
        if pieces and re.fullmatch(r"~\w|\w~", pieces[-1][-1] + text[0]):
            pieces.append(" ")
        pieces.append(text)
    return "".join(pieces)


def table(rows: Iterable[list[str]], *, nested: bool) -> str:
    """A line for each row that has text or, inside another table's cell, one line in all."""
    filled = filter(any, rows)
    if nested:
        return " ".join(f"[{'; '.join(cells)}]" for cells in filled)
    return "\n".join(map(row, filled))


def note(mark: str, blocks: Iterable[str], author: str | None = None) -> list[str]:
    """The line for a footnote, an endnote or a comment, if it has text."""
    text = one_line(" ".join(blocks))
    return [f"{mark}: {author}: {text}" if author else f"{mark}: {text}"] if text else []


def note_mark(kind: str, number: object) -> str:
    """What refers to a footnote, an endnote or a comment."""
    return f"[^{NOTES[kind]}{number}]"


def margins(kind: str, blocks: Iterable[str]) -> list[str]:
    """The lines for headers or footers, without those that several sections repeat."""
    return [f"{kind.title()}: {block}" for block in dict.fromkeys(blocks)]


def document(blocks: Iterable[str]) -> Extracted:
    """A word processor's document, given its paragraphs and tables."""
    if not (text := "\n\n".join(blocks)):
        raise UnreadableError("the document has no text; if it holds scans, run OCR on them")
    return Extracted([searchable(text)], kind="markdown")


def slides(pages: list[str]) -> Iterator[Extracted | Skipped]:
    """A presentation, with a page for each slide."""
    if not any(pages):
        raise UnreadableError("the slides have no text; if they are pictures, run OCR on them")
    yield Extracted(map(searchable, pages), paged=True, kind="markdown")
    if empty := [str(number) for number, page in enumerate(pages, 1) if not page]:
        yield Skipped(f"{len(empty)} of {len(pages)} slides have no text: {', '.join(empty)}")


class Notes:
    """Numbers the notes and comments of a format in which they stand inside the text."""

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {kind: [] for kind in NOTES}

    def add(self, kind: str, blocks: Iterable[str], author: str | None) -> str:
        """Keep a note, and give its mark. One without text has none."""
        lines = note(mark := note_mark(kind, len(self._lines[kind]) + 1), blocks, author)
        self._lines[kind] += lines
        return mark if lines else ""

    def lines(self) -> list[str]:
        """Those of all the notes, by kind."""
        return [line for lines in self._lines.values() for line in lines]


@dataclass
class _Container:
    """The body or an open table. `blocks` are those of the body, or of the open cell."""

    blocks: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)


class Flow:
    """Builds blocks for formats that only mark where a paragraph, a cell or a row ends.

    `depth` is the number of tables around it. `floating` takes the blocks of text boxes, which
    follow the paragraph that they are anchored in.
    """

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.floating: list[str] = []
        self._open = [_Container()]

    def end_paragraph(self, depth: int = 0, label: str = "", level: int = 0) -> None:
        """End a paragraph that may have a number or bullet, and a level as a heading."""
        check_cancelled()
        text = (label + joined(self.runs).strip()).rstrip()
        if text and level and not depth:
            text = heading(level, text)
        self._at(depth).blocks += filter(None, [text, *self.floating])
        self.runs, self.floating = [], []

    def end_cell(self, depth: int) -> None:
        """End a cell, after its last paragraph."""
        inner = self._at(max(depth, 1))
        inner.cells.append(" ".join(inner.blocks))
        inner.blocks = []

    def end_row(self, depth: int) -> None:
        """End a row, after its last cell."""
        inner = self._at(max(depth, 1))
        inner.rows.append(inner.cells)
        inner.cells = []

    def finish(self) -> list[str]:
        """Every paragraph and table."""
        self.end_paragraph()
        return self._open[0].blocks

    def _at(self, depth: int) -> _Container:
        depth = min(max(depth, 0), _DEEPEST_TABLE)
        while len(self._open) > depth + 1:
            last = self._open.pop()
            rows = [*last.rows, last.cells + last.blocks]
            if text := table(rows, nested=len(self._open) > 1):
                self._open[-1].blocks.append(text)
        self._open += [_Container() for _ in range(depth + 1 - len(self._open))]
        return self._open[-1]
