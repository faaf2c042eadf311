"""A sheet's rows as CSV."""

import pickle
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile

from rlm_core import Extracted, File, Skipped, check_cancelled

from .merged_cells import Row, filled
from .streams import BLOCK, check_size

MOST_COLUMNS = 1 << 14

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_MOST_PADDING = 256


def sheet(file: File, name: str, rows: Iterable[Row]) -> Extracted | Skipped:
    """A sheet as a document, given its rows in order."""
    blocks = _csv(file, rows)
    if first := next(blocks):
        return Extracted(chain([first], blocks), part=name, kind="table")
    return Skipped("the sheet has no values", name)


def notes(name: str, lines: list[str]) -> list[Extracted]:
    """What a sheet has outside its cells, if anything. No sheet's own name can hold a slash."""
    return [Extracted(lines, part=f"{name}/notes", kind="text")] if lines else []


def _csv(file: File, rows: Iterable[Row]) -> Iterator[str]:
    """Blocks of lines of one width. They wait on disk until the widest row is known."""
    width = size = blocks = 0
    with TemporaryFile(dir=file.scratch) as spool:
        for lines in _unpadded(file, rows):
            width = min(max([width, *(count for _, count in lines)]), _MOST_PADDING)
            pickle.dump(lines, spool)
            blocks += 1
        spool.seek(0)
        for _ in range(blocks):
            check_cancelled()
            text = "".join(f"{line}{',' * (width - count)}\n" for line, count in pickle.load(spool))
            check_size(file, size := size + len(text))
            yield text


def _unpadded(file: File, rows: Iterable[Row]) -> Iterator[list[tuple[str, int]]]:
    """Blocks of lines, each with its number of cells. Empty rows are line feeds before a line."""
    lines: list[tuple[str, int]] = []
    last = size = given = 0
    for number, cells in filled(rows):
        while not cells[-1]:
            cells.pop()
        gap = max(number - last - 1, 0)
        # Before the cells are joined, as one long text may be in thousands of them.
        check_size(file, size := size + gap + sum(map(len, cells)) + len(cells))
        line = ",".join(map(_quoted, cells) if _NEEDS_QUOTES.search("".join(cells)) else cells)
        lines.append(("\n" * gap + line, len(cells)))
        last = number
        if size - given + len(lines) * _MOST_PADDING > BLOCK:
            yield lines
            lines, given = [], size
    yield lines


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
