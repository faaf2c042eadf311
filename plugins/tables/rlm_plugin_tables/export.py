"""Writing rows to a new file."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from rlm_core import InputError, Result, Runtime, as_text, read_number

_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@\uff1d\uff0b\uff0d\uff20]")


def check_export(path: str | None) -> None:
    """Refuse a name that says no format."""
    if path and PurePath(path).suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"`export` must name a .csv or .jsonl file, not {path}.")


def export_rows(
    runtime: Runtime, path: str, columns: Sequence[str], rows: Iterable[Result]
) -> None:
    """CSV or JSON Lines, by the end of the name. No file is overwritten."""
    with runtime.access.creating(path) as file:
        if path.lower().endswith(".jsonl"):
            file.writelines(f"{as_text(row)}\n".encode() for row in rows)
            return
        file.write(codecs.BOM_UTF8)  # Without it, Excel reads a legacy code page.
        writer = csv.writer(codecs.getwriter("utf-8")(file), quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row[name]) for name in columns] for row in rows)


def _cell(value: Any) -> Any:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = as_text(value)
    return (
        f"'{text}" if _FORMULA.match(text) and not (text[0] == "-" and read_number(text)) else text
    )
