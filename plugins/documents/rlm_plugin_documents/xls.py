"""Excel workbooks from before 2007, through xlrd."""

import io
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile, takewhile
from typing import Any

import xlrd

from rlm_core import Extracted, File, Skipped, UnreadableError

from .cell_values import BUILT_IN_FORMATS, format_value, formatter
from .merged_cells import merges_by_row
from .ole import number
from .spreadsheets import notes, sheet
from .streams import ENCRYPTED, parsing

_END, _CONTINUE, _STRINGS = 0x0A, 0x3C, 0xFC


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


def _open(data: bytes) -> Any:
    try:
        return xlrd.open_workbook(
            file_contents=_with_true_string_count(data),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise UnreadableError(ENCRYPTED) from None
        raise


def _with_true_string_count(data: bytes) -> bytes:
    """Some programs miscount the shared strings. Excel does not mind, but xlrd does."""
    records = dropwhile(lambda record: record[0] not in (_STRINGS, _END), _records(data))
    kind, start, first = next(records, (_END, 0, b""))
    if kind != _STRINGS:
        return data
    more = (block for _, _, block in takewhile(lambda record: record[0] == _CONTINUE, records))
    count = _count_strings(chain([first[8:]], more))
    return data[: start + 4] + count.to_bytes(4, "little") + data[start + 8 :]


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
        return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    return format_value(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)
