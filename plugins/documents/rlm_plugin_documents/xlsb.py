"""Excel's binary workbooks ([MS-XLSB]): the parts of an .xlsx, with records in place of XML."""

import io
import struct
from collections.abc import Callable, Iterator
from typing import Any, cast

from xlrd import cellname

from rlm_core import Extracted, Skipped

from . import drawings
from .cell_values import BUILT_IN_FORMATS, format_value, formatter, general
from .markdown import one_line
from .merged_cells import Row, merges_by_row
from .office_zip import OfficeZip
from .ole import counted_text, number, numbers
from .spreadsheets import MOST_COLUMNS, notes, sheet
from .streams import parsing
from .xls import error_text

_ROW, _SHARED_STRING, _FORMAT, _STYLE, _SETTINGS, _SHEET, _MERGE = 0, 19, 44, 47, 153, 156, 176
_CELL_STYLES, _COMMENT, _COMMENT_TEXT = 617, 635, 637
_BLANK, _PACKED, _ERROR, _BOOLEAN, _REAL, _STRING, _SHARED, _RICH = 1, 2, 3, 4, 5, 6, 7, 62
_RESULTS = {8: _STRING, 9: _REAL, 10: _BOOLEAN, 11: _ERROR}
# A cell in the next column may leave out its place, and its kind is then higher by this.
_SHORT = 11


def read(office: OfficeZip, main: str) -> Iterator[Extracted | Skipped]:
    """A table for each sheet, hidden ones too, and its comments and text boxes."""
    records = list(_records(office, main, _SETTINGS, _SHEET))
    if not (listed := [data for kind, data in records if kind == _SHEET]):
        raise ValueError("it is an Excel binary workbook that lists no sheets")
    book = _Workbook(office, main, any(k == _SETTINGS and data[0] & 1 for k, data in records))
    for data in listed:
        key, end = counted_text(data, 8, 4)
        if key not in office.links(main):  # As the earliest files have it.
            key, end = counted_text(data, 12, 4)
        if link := office.links(main).get(key):  # A module of macros has no part.
            yield sheet(office.file, name := _text(data, end), book.rows(link.part))
            yield from notes(name, list(_notes(office, link.part)))
            yield from office.embedded(link.part)


class _Workbook:
    """What all the sheets share."""

    def __init__(self, office: OfficeZip, main: str, from_1904: bool) -> None:
        self._office = office
        self._strings = [
            _text(data, 1)
            for part in office.related(main, "sharedStrings")
            for _, data in _records(office, part, _SHARED_STRING)
        ]
        codes = dict(BUILT_IN_FORMATS)
        self._formats: dict[int, Callable[[float], str]] = {}
        for part in office.related(main, "styles"):
            for kind, data in _records(office, part, _FORMAT, _STYLE, _CELL_STYLES):
                if kind == _FORMAT:
                    codes[number(data, 0, 2)] = _text(data, 2)
                elif kind == _CELL_STYLES:  # Those before it are named styles.
                    self._formats.clear()
                else:
                    code = codes.get(number(data, 2, 2), "")
                    self._formats[len(self._formats)] = formatter(code, from_1904)

    def rows(self, part: str) -> Iterator[Row]:
        with parsing("a sheet"):
            merged = (numbers(data, 4) for _, data in _records(self._office, part, _MERGE))
            merges = merges_by_row((a, b + 1, c, d + 1) for a, b, c, d in merged)
            row, column, cells = 0, -1, list[str]()
            for kind, data in _records(self._office, part, *range(_SHARED + _SHORT + 1), _RICH):
                if kind == _ROW:
                    yield row, cells, merges.get(row, {})
                    row, column, cells = number(data) + 1, -1, []
                    continue
                short = _SHORT < kind < _RICH
                column = column + 1 if short else number(data)
                if column >= MOST_COLUMNS:
                    raise ValueError(f"row {row} has too many columns")
                if text := self._cell(kind - _SHORT * short, data if short else data[4:]):
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
            yield row, cells, merges.get(row, {})

    def _cell(self, kind: int, data: bytes) -> str:
        kind = _RESULTS.get(kind, kind)
        if kind in (_PACKED, _REAL):
            value = (
                _unpacked(data[4:8]) if kind == _PACKED else struct.unpack_from("<d", data, 4)[0]
            )
            return self._formats.get(number(data, 0, 3), general)(value)
        if kind == _SHARED:
            return self._strings[number(data, 4)]
        if kind == _BOOLEAN:
            return format_value(bool(data[4]))
        if kind == _ERROR:
            return error_text(data[4])
        return "" if kind == _BLANK else _text(data, 5 if kind == _RICH else 4)


def _unpacked(data: bytes) -> float:
    """Thirty bits of an integer or of a float, and whether it is in hundredths."""
    (bits,) = struct.unpack("<i", data)
    value = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<ii", 0, bits & ~3))[0]
    return float(value / 100 if bits & 1 else value)


def _text(data: bytes, at: int) -> str:
    return counted_text(data, at, 4)[0]


def _notes(office: OfficeZip, part: str) -> Iterator[str]:

    for comments in office.related(part, "comments"):
        cell = ""
        for kind, data in _records(office, comments, _COMMENT, _COMMENT_TEXT):
            if kind == _COMMENT:
                cell = cellname(number(data, 4), number(data, 12))
            else:
                yield f"{cell}: {one_line(_text(data, 1))}"
    yield from drawings.on_sheet(office, part)


def _records(office: OfficeZip, part: str, *kinds: int) -> Iterator[tuple[int, bytes]]:
    """The records of those kinds. Each begins with its kind and its size, seven bits to a byte."""
    wanted = frozenset(kinds)
    with io.BufferedReader(cast("Any", office.open(part))) as stream:

        def integer() -> int:
            value = 0
            for shift in (0, 7, 14, 21):
                if not (byte := stream.read(1)):
                    raise EOFError
                value |= (byte[0] & 0x7F) << shift
                if byte[0] < 0x80:
                    break
            return value

        while stream.peek(1):
            kind, size = integer(), integer()
            if len(data := stream.read(size)) < size:
                raise EOFError
            if kind in wanted:
                yield kind, data
