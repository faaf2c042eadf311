"""OpenDocument packages, and their spreadsheets, which are read a row at a time."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from rlm_core import Extracted, Skipped, UnreadableError

from .cell_values import Number, format_value, formatter, percent
from .currencies import UNSTATED, currency_of_code, symbol_in, with_currency
from .merged_cells import Merge, Row
from .office_zip import Element, OfficeZip, attribute, tag
from .spreadsheets import MOST_COLUMNS, notes, sheet
from .streams import ENCRYPTED, check_size, parsing

FAMILY = "application/vnd.oasis.opendocument."

_MANIFEST = "META-INF/manifest.xml"
_DURATION = re.compile(r"(-?)PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_TIME, _ELAPSED = formatter("hms", from_1904=False), formatter("[h]", from_1904=False)
_SPACES = {"s": " ", "tab": "\t", "line-break": "\n"}


def media_type(office: OfficeZip) -> str:
    """The type that a zip states for itself, as OpenDocument and EPUB files do, or nothing."""
    stated = ""
    if office.has("mimetype"):
        with office.open("mimetype") as stream:
            stated = stream.read(100).decode("latin-1").strip()
    if office.has(_MANIFEST) and (stated or office.has("content.xml")):
        manifest = office.tree(_MANIFEST)
        if manifest.find(".//{*}encryption-data") is not None:
            raise UnreadableError(ENCRYPTED)
        roots = (entry for entry in manifest if attribute(entry, "full-path") == "/")
        stated = stated or attribute(next(roots, None), "media-type") or ""
    return stated if re.fullmatch(r"(?:application|image)/[\w.+-]+", stated) else ""


def read(office: OfficeZip) -> Iterator[Extracted | Skipped]:
    """A table for each sheet, and its comments and text boxes."""
    stored = office.iter_elements("content.xml", "table-row")
    for table, rows in groupby(stored, lambda row: next(row.iterancestors("{*}table"))):
        name, remarks = attribute(table, "name") or "", list[str]()
        yield sheet(office.file, name, _rows(office, rows, remarks))
        remarks += map(_text, table.iterfind("{*}shapes//{*}p"))
        yield from notes(name, [remark for remark in remarks if remark])


def _rows(office: OfficeZip, rows: Iterable[Element], remarks: list[str]) -> Iterator[Row]:
    number = 1
    with parsing("a sheet"):
        for row in rows:
            cells: list[str] = []
            merges: dict[int, Merge] = {}
            column = size = 0
            for cell in row:
                repeats = count_of(cell, "columns-repeated")
                if (text := _cell(cell)) and column + repeats <= MOST_COLUMNS:
                    check_size(office.file, size := size + len(text) * repeats)
                    cells += [""] * (column - len(cells)) + [text] * repeats
                    merge = Merge(count_of(cell, "rows-spanned"), count_of(cell, "columns-spanned"))
                    if merge != (1, 1):
                        merges |= dict.fromkeys(range(column, column + repeats), merge)
                elif text:
                    raise ValueError(f"row {number} has too many columns")
                column += repeats
            remarks += (f"Row {number}: {_text(p)}" for p in row.iterfind("*/*//{*}p"))
            repeats = count_of(row, "rows-repeated")
            if cells:
                yield from ((at, cells, merges) for at in range(number, number + repeats))
            number += repeats


def count_of(element: Element, name: str) -> int:
    """How many rows or columns an element repeats or spans."""
    return int(attribute(element, f"number-{name}") or 1)


def _cell(cell: Element) -> str:
    """A value as it is for Excel. What the file displays is rounded, and follows its language."""
    text = "\n".join(map(_text, cell.iterchildren("{*}p")))
    number = attribute(cell, "value")
    if text.isdigit() and text.startswith("0") and text != "0":
        return Number(text) if number else text
    if number:
        if text.startswith(("#", "Err:")) or text in ("TRUE", "FALSE"):
            return text
        if (kind := attribute(cell, "value-type")) == "percentage":
            return percent(float(number))
        code = attribute(cell, "currency")
        currency = currency_of_code(code) if code else symbol_in(text)
        currency = currency or (UNSTATED if kind == "currency" else "")
        return Number(with_currency(format_value(float(number)), currency))
    return _other_value(cell) or text or attribute(cell, "string-value") or ""


def _other_value(cell: Element) -> str:
    """A date, a time or a truth value."""
    if day := attribute(cell, "date-value"):
        return day.replace("T", " ")
    if clock := _DURATION.fullmatch(attribute(cell, "time-value") or ""):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups()[1:])
        days = (hours / 24 + minutes / 1440 + seconds / 86400) * (-1 if clock[1] else 1)
        return (_TIME if 0 <= days < 1 else _ELAPSED)(days)
    truth = attribute(cell, "boolean-value")
    return format_value(truth in ("true", "1")) if truth else ""


def space(element: Element) -> str:
    """The white space that an element stands for, if any."""
    blank = _SPACES.get(tag(element), "")
    return blank and blank * min(int(attribute(element, "c") or 1), 80)


def _text(element: Element) -> str:
    if blank := space(element):
        return blank
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
