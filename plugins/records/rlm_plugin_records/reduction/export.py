"""Writing rows to a new file."""

import codecs
import csv
import re
from pathlib import PurePath
from typing import Any

from rlm_core import InputError, Runtime

from .numbers import is_number
from .table import Chosen, as_text

_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@\uff1d\uff0b\uff0d\uff20]")


def write(runtime: Runtime, path: str, chosen: Chosen) -> None:
    """CSV or JSON Lines, by the end of the name. No file is overwritten."""
    suffix = PurePath(path).suffix.lower()
    if suffix not in (".csv", ".jsonl"):
        raise InputError(f"`export` must name a .csv or .jsonl file, not {path}.")
    with runtime.access.creating(path) as file:
        if suffix == ".jsonl":
            file.writelines(f"{as_text(row)}\n".encode() for row in chosen.rows)
            return
        file.write(codecs.BOM_UTF8)  # Without it, Excel reads a legacy code page.
        writer = csv.writer(codecs.getwriter("utf-8")(file), quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, chosen.columns))
        writer.writerows([_cell(row[name]) for name in chosen.columns] for row in chosen.rows)


def _cell(value: Any) -> Any:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not (text[0] == "-" and is_number(text)) else text
