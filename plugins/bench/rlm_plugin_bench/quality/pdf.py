"""The table rows of loaded PDF files, against those that `pdftotext -layout` prints.

A row is a line of pdftotext's that has a label and then two or more cells with only a number.
It agrees if a row on the same page of ours has the label's last word, and the same numbers in the
same order, each in a cell of its own.
"""

import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from rlm_core import Runtime, SetupError

from ..report import group_by
from ..trial_runner import Row, scratch_workspace

_NUMBER = re.compile(r"\(?[-\u2212]?\d(?:[\d,.]*\d)?")
_SIGNS = re.compile(r"(?<=[\d)%]) \(\w\)| \^.*|[$\u20ac\xa3\xa5%)]")
_BETWEEN_CELLS = re.compile(r"\s{2,}|\s(?=\$\s)|(?<=[\d)%])\s(?=\$|\(?\d[\d,.]{2})")
_OUR_ROWS = """SELECT page, text FROM "pdf/lines" WHERE starts_with(text, '| ')"""


def measure(runtime: Runtime, folder: Path, _seeds: int) -> Iterator[Row]:
    """A row for each PDF file in a folder."""
    if not shutil.which("pdftotext"):
        raise SetupError("This compares with pdftotext, which is not on the PATH. Install Poppler.")
    for file in sorted(folder.glob("*.pdf")):
        with scratch_workspace(runtime) as workspace:
            workspace.load("pdf", path=file)
            pages = group_by(workspace.sql(_OUR_ROWS, limit=10**6)["rows"], "page")
        agreed = [
            any(
                word in row["text"] and _numbers(row["text"].split("|")) == numbers
                for row in pages.get(page, ())
            )
            for page, word, numbers in _reference_rows(file)
        ]
        yield {"File": file.name, "Rows": len(agreed), "Agree": sum(agreed)}


def _reference_rows(file: Path) -> Iterator[tuple[int, str, list[str]]]:
    """The page, the label's last word and the numbers of each table row."""
    command = ["pdftotext", "-layout", "-enc", "UTF-8", str(file), "-"]
    done = subprocess.run(command, capture_output=True, check=False, encoding="utf-8")
    if done.returncode:
        raise SetupError(f"pdftotext cannot read {file}: {done.stderr.strip()}")
    for page, content in enumerate(done.stdout.split("\f"), 1):
        for line in content.splitlines():
            label, *cells = _BETWEEN_CELLS.split(line.strip())
            words, numbers = re.findall(r"[^\W\d]{2,}", label), _numbers(cells)
            if words and len(numbers) > 1:
                yield page, words[-1], numbers


def _numbers(cells: list[str]) -> list[str]:
    """The cells that hold only a number, without signs and footnote marks that may be set apart."""
    bare = (_SIGNS.sub("", cell).strip() for cell in cells)
    return [cell for cell in bare if _NUMBER.fullmatch(cell)]
