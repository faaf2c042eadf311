"""Pieces of text on a page, and the printed lines and cells that they make up."""

import re
from collections.abc import Iterable
from itertools import pairwise
from math import isclose
from operator import attrgetter
from typing import NamedTuple
from unicodedata import category, east_asian_width

BULLET = re.compile(r"[^\w\s(\[\"'\u201c\u2018$\xa3\u20ac]|\(?(?:\d{1,3}|[a-z]|[ivx]{1,5})[.)]")
_CLAUSE_NUMBER = re.compile(r"(?:\d{1,2}|[A-Z])(?:\.\d{1,2})+\.?|\(?[A-Z]{1,3}[.)]|\[\w{1,3}\]")
LETTER = re.compile(r"[^\W\d_]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Distances are in ems, that is, in multiples of the type size.
_CELL_GAP = 0.7
_WIDEST_SPACE = 2.0


class Fragment(NamedTuple):
    """Some text, never empty, on one line. `baseline` grows down the page; `size` is the type size."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool = False


Line = list[Fragment]


def lines_of(fragments: Iterable[Fragment]) -> list[Line]:
    """The fragments by printed line, from the top, and in each line from the left."""
    lines: list[Line] = []
    anchor = None
    for fragment in sorted(fragments, key=attrgetter("baseline")):
        if anchor and fragment.baseline - anchor.baseline < min(
            0.55 * max(fragment.size, anchor.size), 0.75 * min(fragment.size, anchor.size)
        ):
            lines[-1].append(fragment)
            if fragment.size > anchor.size:  # The line began with a superscript.
                anchor = fragment
        else:
            lines.append([anchor := fragment])
    for line in lines:
        line.sort(key=attrgetter("left"))
    return lines


def merge_close(line: Line, gap: float) -> Line:
    """The line, with fragments that are less than `gap` ems apart as one."""
    merged = line[:1]
    for fragment in line[1:]:
        last = merged[-1]
        if fragment.left - last.right < gap * min(last.size, fragment.size):
            merged[-1] = _merge(last, fragment)
        else:
            merged.append(fragment)
    return merged


def cells_of(lines: list[Line]) -> list[Line]:
    """Each line as its cells. A line of running text has one."""
    lines = [_attach_marks(line) if line[1:] else line for line in lines]
    result = []
    for number, line in enumerate(lines):
        if not line[1:]:
            result.append(line)
            continue
        cells = line[:1]
        nearby = lines[max(number - 2, 0) : number] + lines[number + 1 : number + 3]
        # Once a line is a row, narrower gaps divide its cells too.
        is_row = any(b.left - a.right > 1.5 * _WIDEST_SPACE * b.size for a, b in pairwise(line))
        for cell in line[1:]:
            if _divided(cells[-1], cell, nearby, is_row=is_row):
                cells.append(cell)
            else:
                cells[-1] = _merge(cells[-1], cell)
        result.append([_merge(*cells)] if _is_list_item(cells) else cells)
    return result


def unspaced(character: str) -> bool:
    """Whether it belongs to a script that has no spaces between words, such as Chinese or Thai."""
    if character < "\u0e00" or "\uac00" <= character <= "\ud7a3":  # Korean has spaces.
        return False
    return character <= "\u0eff" or east_asian_width(character) in "WF"


def _is_list_item(cells: Line) -> bool:
    if len(cells) != 2 or not LETTER.search(cells[1].text):
        return False
    return bool(BULLET.fullmatch(cells[0].text) or _CLAUSE_NUMBER.fullmatch(cells[0].text))


def _divided(before: Fragment, after: Fragment, nearby: list[Line], *, is_row: bool) -> bool:
    """Whether a gap divides cells. In justified text it may be as wide, but does not line up."""
    words = LETTER.search(before.text) or LETTER.search(after.text)
    widest = _WIDEST_SPACE if words and not is_row else _CELL_GAP
    if (gap := after.left - before.right) > widest * after.size:
        return True
    slack, pairs = 0.15 * after.size, [pair for line in nearby for pair in pairwise(line)]
    if words and all(isclose(_pitch(each), gap, rel_tol=0.03) for each in (before, after)):
        # In monospaced type, spaces line up by chance. Only a wider gap in the same place counts.
        pairs = [
            (previous, cell)
            for previous, cell in pairs
            if previous.right < after.left
            and cell.left > max(before.right, previous.right + 1.5 * gap)
        ]
    return any(
        abs(cell.left - after.left) < slack
        or abs(previous.right - before.right) < slack
        or (abs(cell.right - after.right) < slack and len(after.text) < 16)
        for previous, cell in pairs
    )


def _pitch(fragment: Fragment) -> float:
    return (fragment.right - fragment.left) / len(fragment.text)


def _attach_marks(line: Line) -> Line:
    """Join what is set apart but is no cell: a currency sign, a closing bracket, a note's mark."""
    cells = line[:1]
    signs_lead = category(line[-1].text[-1]) != "Sc"
    for cell in line[1:]:
        last = cells[-1]
        if signs_lead and category(last.text[-1]) == "Sc" and not LETTER.search(cell.text):
            if last.text[-2:-1] in ("", " "):
                cells[-1:] = [last._replace(text=last.text[:-2])] if last.text[2:] else []
                cell = cell._replace(text=last.text[-1] + cell.text)  # noqa: PLW2901
        elif cell.text in (")", "%", ")%", "%)") and not last.text[-1].isalpha():
            cells[-1] = last._replace(text=last.text + cell.text)
            continue
        elif _is_note_mark(last, cell):
            cells[-1] = last._replace(text=f"{last.text} ^{cell.text}")
            continue
        cells.append(cell)
    apart = merge_close(cells, _CELL_GAP)
    return merge_close(cells, _CELL_GAP / 2) if apart[2:] else apart  # A row's may be closer.


def _is_note_mark(cell: Fragment, mark: Fragment) -> bool:
    """Whether a raised "(1)" follows a cell. By itself it would pass for a negative number."""
    raised = mark.size < 0.9 * cell.size and mark.baseline < cell.baseline - 0.1 * cell.size
    return raised and mark.text[0] == "(" and len(mark.text) < 8


def _merge(first: Fragment, second: Fragment) -> Fragment:
    main = first if len(first.text) > len(second.text) else second
    end, start, gap = first.text[-1], second.text[0], (second.left - first.right) / main.size
    if end.isdigit() and start.isdigit():  # Two numbers must never become one.
        raised = gap < 0.2 and first.baseline - second.baseline > 0.2 * first.size
        between = "^" if raised else " "
    else:
        touching = -1 < gap < (0.5 if unspaced(end) and unspaced(start) else 0.12)
        between = "" if touching else " "
    backwards = _RIGHT_TO_LEFT.search(main.text)
    return Fragment(
        between.join([second.text, first.text] if backwards else [first.text, second.text]),
        first.left,
        max(first.right, second.right),
        main.baseline,
        main.size,
        first.bold and second.bold,
    )
