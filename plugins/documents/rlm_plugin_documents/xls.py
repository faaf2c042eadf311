"""Excel workbooks from before 2007, through xlrd."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import xlrd

from rlm_core import Extracted, File, Skipped, UnreadableError

from .cell_values import BUILT_IN_FORMATS, format_value, formatter
from .merged_cells import merges_by_row
from .spreadsheets import notes, sheet
from .streams import ENCRYPTED, parsing


def read(file: File) -> Iterator[Extracted | Skipped]:
    """A table for each sheet, and its comments."""
    with parsing("the workbook"), _open(file.stream.read()) as book:
        # Not `format_map`, where xlrd puts dollars in the formats that the file does not define.
        codes = BUILT_IN_FORMATS | {code.format_key: code.format_str for code in book.format_list}
        formats = [formatter(codes.get(x.format_key, ""), book.datemode) for x in book.xf_list]
        for table in book:
            merges = merges_by_row(table.merged_cells)
            rows = (
                (number, [_cell(cell, formats) for cell in row], merges.get(number, {}))
                for number, row in enumerate(table.get_rows(), 1)
            )
            yield sheet(file, table.name, rows)
            comments = table.cell_note_map.items()
            yield from notes(table.name, [f"{xlrd.cellname(*at)}: {c.text}" for at, c in comments])
            book.unload_sheet(table.name)


def _open(data: bytes) -> Any:
    # An encrypted .docx, .xlsx or .pptx is kept in the same container as an old workbook.
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise UnreadableError(ENCRYPTED)
    try:
        return xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise UnreadableError(ENCRYPTED) from None
        raise UnreadableError(
            "it is in a format from before Office 2007, or damaged; save it as .docx, .xlsx or .pptx"
        ) from None


def _cell(cell: Any, formats: list[Callable[[float], str]]) -> str:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return formats[int(cell.xf_index)](float(cell.value))
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    return format_value(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)
