"""Excel workbooks, read a row at a time.

calamine would be quicker, but it holds a sheet as a full grid and gives no number formats, so 15%
would be 0.15 and the postcode 00501 would be 501.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from rlm_core import Extracted, Skipped

from . import drawings
from .cell_values import BUILT_IN_FORMATS, Number, format_value, formatter, general
from .markdown import one_line
from .merged_cells import Row, merges_by_row
from .office_zip import Element, OfficeZip, attribute, find, tag
from .spreadsheets import notes, sheet
from .streams import parsing

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_MERGE = re.compile(
    rb"""<(?:[\w.-]+:)?mergeCell\s[^<>]*?\bref\s*=\s*["']"""
    rb"""\$?([A-Za-z]{1,3})\$?(\d{1,9}):\$?([A-Za-z]{1,3})\$?(\d{1,9})["']"""
)


def read(office: OfficeZip, main: str) -> Iterator[Extracted | Skipped]:
    """A table for each sheet, hidden ones too, and its comments and text boxes."""
    root = office.tree(main)
    book = _Workbook(office, main, root)
    for listed in root.iterfind("{*}sheets/{*}sheet"):
        name, part = listed.get("name", ""), office.target(main, listed)
        yield sheet(office.file, name, book.rows(part))
        yield from notes(name, list(_notes(office, part)))
        yield from office.embedded(part)


class _Workbook:
    """What all the sheets share."""

    def __init__(self, office: OfficeZip, main: str, root: Element) -> None:
        self._package = office
        self._strings = [
            _text(item)
            for part in office.related(main, "sharedStrings")
            for item in office.iter_elements(part, "si")
        ]
        from_1904 = attribute(find(root, "workbookPr"), "date1904") in ("1", "true")
        self._formats: dict[str, Callable[[float], str]] = {}
        for styles in map(office.tree, office.related(main, "styles")):
            codes = BUILT_IN_FORMATS | {
                int(defined.get("numFmtId", 0)): defined.get("formatCode", "")
                for defined in styles.iterfind("{*}numFmts/{*}numFmt")
            }
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                code = codes.get(int(style.get("numFmtId", 0)), "")
                self._formats[str(index)] = formatter(code, from_1904)

    def rows(self, part: str) -> Iterator[Row]:
        """The rows that are stored. The size that a sheet claims is often wrong, and is not used."""
        number = 0
        with parsing("a sheet"):
            merges = merges_by_row(_merged_ranges(self._package, part))
            for row in self._package.iter_elements(part, "row"):
                number = int(row.get("r") or number + 1)
                cells: list[str] = []
                column = -1
                for cell in row:
                    place = cell.get("r")
                    column = _column(place.rstrip("0123456789")) if place else column + 1
                    if len(cell) and (text := self._cell(cell)):
                        if column == len(cells):
                            cells.append(text)
                        else:
                            cells += [""] * (column + 1 - len(cells))
                            cells[column] = text
                yield number, cells, merges.get(number, {})

    def _cell(self, cell: Element) -> str:
        kind, stored = cell.get("t", "n"), cell[-1]
        if (name := tag(stored)) == "is":
            return _text(stored)
        if not (text := stored.text if name == "v" else cell.findtext("{*}v")):
            # A program that writes a formula seldom works out its result, most often a number.
            formula = kind != "str" and cell.findtext("{*}f")
            return Number(f"={formula}") if formula else ""
        if kind == "s":
            return self._strings[int(text)]
        if kind == "n":
            return self._formats.get(cell.get("s", "0"), general)(float(text))
        return format_value(text in ("1", "true")) if kind == "b" else _unescaped(text)


def _merged_ranges(office: OfficeZip, part: str) -> Iterator[tuple[int, int, int, int]]:
    """They are stored after the rows, and a scan of the bytes is far quicker than parsing twice."""
    for block in office.preview(part, overlap=1024):
        for left, top, right, bottom in _MERGE.findall(block) if b"mergeCell" in block else ():
            yield int(top) - 1, int(bottom), _column(left.decode()), _column(right.decode()) + 1


@lru_cache(1 << 14)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"there is no column {letters[:10]!r}")
    return sum((int(letter, 36) - 9) * 26**at for at, letter in enumerate(letters[::-1])) - 1


def _text(item: Element) -> str:
    """A string that may be in several runs, without the phonetic reading that may follow them."""
    if len(item) == 1 and not len(only := item[0]):
        return _unescaped(only.text or "")
    runs = (run for run in item if tag(run) != "rPh")
    return _unescaped("".join(t.text or "" for run in runs for t in run.iter("{*}t")))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


def _notes(office: OfficeZip, part: str) -> Iterator[str]:
    for comments in office.related(part, "comments"):
        for comment in office.tree(comments).iter("{*}comment"):
            for text in comment.iterchildren("{*}text"):
                yield f"{comment.get('ref')}: {one_line(_text(text))}"
    yield from drawings.on_sheet(office, part)
