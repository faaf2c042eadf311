"""Excel workbooks from before 2007, through xlrd."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import xlrd

from rlm_core import Extracted, File, Skipped, UnreadableError

from .spreadsheets import BUILT_IN_FORMATS, format_value, formatter, notes, sheet
from .streams import ENCRYPTED, parsing


def read(file: File) -> Iterator[Extracted | Skipped]:
    """A table for each sheet, and its comments."""
    with parsing("the workbook"), _open(file.stream.read()) as book:
        codes = {key: code.format_str or "" for key, code in book.format_map.items()}
        codes |= BUILT_IN_FORMATS
        formats = [formatter(codes.get(x.format_key, ""), book.datemode) for x in book.xf_list]
        for table in book:
            rows = ([_cell(cell, formats) for cell in row] for row in table.get_rows())
            yield sheet(file, table.name, enumerate(rows, 1))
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
