"""Excel workbooks from before 2007, through xlrd."""

import io
from collections.abc import Callable, Iterator
from itertools import chain, islice, takewhile
from typing import Any

import xlrd

from rlm_core import Extracted, File, Skipped, UnreadableError

from .cell_values import BUILT_IN_FORMATS, format_value, formatter
from .merged_cells import merges_by_row
from .ole import number
from .spreadsheets import notes, sheet
from .streams import ENCRYPTED, parsing

_END, _NAME, _PASSWORD, _CONTINUE, _STRINGS = 0x0A, 0x18, 0x2F, 0x3C, 0xFC


def read(file: File, data: bytes) -> Iterator[Extracted | Skipped]:
    """A table for each sheet, and its comments, given the workbook's records."""
    with parsing("the workbook"), _open(data) as book:
        # Not `format_map`, where xlrd puts dollars in the formats that the file does not define.
        codes = BUILT_IN_FORMATS | {code.format_key: code.format_str for code in book.format_list}
        formats = [formatter(codes.get(x.format_key, ""), book.datemode) for x in book.xf_list]
        for table in book:
            merges = merges_by_row(table.merged_cells)
            rows = (
                (at, [_cell(cell, formats) for cell in row], merges.get(at, {}))
                for at, row in enumerate(table.get_rows(), 1)
            )
            yield sheet(file, table.name, rows)
            comments = table.cell_note_map.items()
            yield from notes(table.name, [f"{xlrd.cellname(*at)}: {c.text}" for at, c in comments])
            book.unload_sheet(table.name)


def error_text(code: int) -> str:
    """What a cell with an error shows."""
    return str(xlrd.error_text_from_code.get(code, "#N/A"))


def _open(data: bytes) -> Any:
    try:
        return xlrd.open_workbook(
            file_contents=_mended(data),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise UnreadableError(ENCRYPTED) from None
        raise


def _mended(data: bytes) -> bytes:
    """A workbook without two things that Excel takes and xlrd fails on.

    Some programs miscount the shared strings; and the formulas of named ranges are not needed.
    """
    mended = bytearray(data)
    shared = list(takewhile(lambda record: record[0] != _END, _records(data)))
    if any(kind == _PASSWORD for kind, _, _ in shared):
        return data
    for index, (kind, start, content) in enumerate(shared):
        if kind == _NAME:
            mended[start - 4 : start - 2] = b"\xff\xff"
        elif kind == _STRINGS:
            more = takewhile(lambda record: record[0] == _CONTINUE, islice(shared, index + 1, None))
            count = _count_strings(chain([content[8:]], (block for _, _, block in more)))
            mended[start + 4 : start + 8] = count.to_bytes(4, "little")
    return bytes(mended)


def _records(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each record's kind, and where its content starts, and that content."""
    at = 4
    while at <= len(data):
        content = data[at : at + number(data, at - 2, 2)]
        yield number(data, at - 4, 2), at, content
        at += len(content) + 4


def _count_strings(blocks: Iterator[bytes]) -> int:
    """A string may go on in the next block, which then says anew how wide its letters are."""
    count = letters = rest = 0
    for block in blocks:
        at, width = (1, 1 + (number(block, 0, 1) & 1)) if letters else (0, 1)
        while True:
            taken = min(letters, (len(block) - at) // width)
            letters, at = letters - taken, at + taken * width
            taken = 0 if letters else min(rest, len(block) - at)
            rest, at = rest - taken, at + taken
            if letters or at + 3 > len(block):
                break
            letters, flags, at = number(block, at, 2), block[at + 2], at + 3
            if flags & 8:  # Runs of formatting follow the letters.
                rest, at = 4 * number(block, at, 2), at + 2
            if flags & 4:  # So does a phonetic reading.
                rest, at = rest + number(block, at), at + 4
            count, width = count + 1, 1 + (flags & 1)
    return count


def _cell(cell: Any, formats: list[Callable[[float], str]]) -> str:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return formats[int(cell.xf_index)](float(cell.value))
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return error_text(cell.value)
    return format_value(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)
