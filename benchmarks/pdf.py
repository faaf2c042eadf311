"""Compare the PDF loader with `pdftotext -layout`: python benchmarks/pdf.py FOLDER.

A table row is a line of pdftotext's that has a label and then two or more cells with only a number.
It agrees if a row on the same page of ours has the label's last word, and the same numbers in the
same order, each in a cell of its own.
"""

import argparse
import os
import random
import re
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from rlm_core import Workspace, most_workers

NUMBER = re.compile(r"\(?[-\u2212]?\d(?:[\d,.]*\d)?")
SIGNS = re.compile(r"(?<=[\d)%]) \(\w\)| \^.*|[$\u20ac\xa3\xa5%)]")


def pdftotext(file: Path) -> str:
    """Its text, with a form feed after each page."""
    command = ["pdftotext", "-layout", "-enc", "UTF-8", str(file), "-"]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def numbers(cells: list[str]) -> list[str]:
    """The cells that hold only a number, without signs and footnote marks that may be set apart."""
    bare = (SIGNS.sub("", cell).strip() for cell in cells)
    return [cell for cell in bare if NUMBER.fullmatch(cell)]


def reference_rows(text: str) -> list[tuple[int, str, list[str]]]:
    """The page, label and numbers of each table row."""
    rows = []
    for page, content in enumerate(text.split("\f"), 1):
        for line in content.splitlines():
            label, *cells = re.split(
                r"\s{2,}|\s(?=\$\s)|(?<=[\d)%])\s(?=\$|\(?\d[\d,.]{2})", line.strip()
            )
            if re.search(r"[^\W\d]{2}", label) and len(found := numbers(cells)) > 1:
                rows.append((page, label, found))
    return rows


def loaded_rows(workspace: Workspace, file: Path) -> dict[int, list[str]]:
    """The lines of each page that are table rows."""
    workspace.load("one", path=str(file))
    rows: dict[int, list[str]] = defaultdict(list)
    matches = workspace.search("one", r"^\| ", limit=10**6)["matches"]
    for match in matches:
        rows[match["page"]].append(match["text"])
    return rows


def agrees(label: str, wanted: list[str], rows: list[str]) -> bool:
    """Whether one of the rows is the one that pdftotext printed."""
    word = re.findall(r"[^\W\d]{2,}", label)[-1]
    return any(word in row and numbers(row.split("|")) == wanted for row in rows)


def main() -> None:
    """Print the agreement on rows, and the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=300, help="how many rows to pick")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    files = sorted(options.folder.resolve().glob("*.pdf"))
    with TemporaryDirectory() as store:
        os.environ["RLM_DATA_DIR"] = store
        with Workspace() as workspace:
            started = time.perf_counter()
            workspace.load("all", path=[str(file) for file in files])
            ours = time.perf_counter() - started
            loaded = {file: loaded_rows(workspace, file) for file in files}
    for processes in sorted({1, most_workers()}):
        started = time.perf_counter()
        with ThreadPoolExecutor(processes) as pool:
            texts = dict(zip(files, pool.map(pdftotext, files), strict=True))
        theirs = time.perf_counter() - started
        print(
            f"Loading took {ours:.2f} s, and pdftotext {theirs:.2f} s with {processes} at a time: "
            f"a ratio of {ours / theirs:.2f}."
        )
    rows = [(file, *row) for file in files for row in reference_rows(texts[file])]
    picked = random.Random(options.seed).sample(rows, min(options.rows, len(rows)))
    wrong = [row for row in picked if not agrees(*row[2:], loaded[row[0]][row[1]])]
    for file, page, label, wanted in wrong:
        print(f"Differs: {file.name}, page {page}: {label} {wanted}")
    print(f"{len(picked) - len(wrong)} of {len(picked)} rows agree, picked from {len(rows):,}.")


if __name__ == "__main__":
    main()
