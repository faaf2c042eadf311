"""Reading a whole table once, to find the rows that are no records."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import stringzilla

from ...text.corpus import Span
from .cell_arrays import Block
from .csv_rows import Dialect, cells_of, rows_in
from .note_rows import cut_second_table, doubt_first_row, foot_of, judge_notes
from .numbers import read_number
from .row_traits import LABEL, Rows
from .summary_rows import judge_summaries

_MOST_NUMBERS, _SEARCHED_FOR_LABELS, _MOST_LABELS = 30_000_000, 1 << 17, 200


@dataclass(frozen=True)
class Review:
    """What rows are, by their offsets: those that are `left_out`, and the `doubtful` ones."""

    left_out: dict[int, str] = field(default_factory=dict)
    doubtful: dict[int, str] = field(default_factory=dict)


def review(
    body: Span, dialect: Dialect, header: bytes, blocks: Iterable[Block], mark: str | None
) -> Review:
    """Judge the rows of a table's `blocks`. Of a very large one, only the last columns are added up."""
    most, count, gaps, width = body.line_count, 0, list[int](), 0
    starts, values, columns = np.zeros(most, np.int64), np.zeros((0, 0)), list[int]()
    for block in blocks:
        part = slice(count, count := count + len(block.starts))
        if not part.start:
            width = block.ends.shape[1]
            columns = _numeric_columns(block)[-max(_MOST_NUMBERS // most, 1) :]
            values = np.zeros((most, len(columns)), order="F")
        starts[part] = block.starts
        gaps += block.gaps
        for place, column in enumerate(columns):
            values[part, place] = block.numbers(column, mark)
    if not count:
        return Review()
    starts = starts[:count]

    def rows_at(offsets: Iterable[int]) -> Sequence[int]:
        return list(map(int, starts.searchsorted(list(offsets), "right") - 1))

    def read(row: int) -> list[str]:
        return cells_of(next(rows_in(body.cut(int(starts[row]), body.end), dialect)).text, dialect)

    head = body.head(_SEARCHED_FOR_LABELS * (body.size < 8 * _SEARCHED_FOR_LABELS))
    labels = re.finditer(rf"(?i)\b(?:{LABEL})\b", text := head.text) if columns else ()
    rows = Rows(values[:count], read, rows_at(gaps), width)
    for row in rows_at(_lines_equal_to(header, body)):
        rows.judge(row, "the header again", certain=True)
    if not header and body.corpus.origins is None:
        doubt_first_row(rows)
    cut_second_table(rows)
    foot = foot_of(rows)
    labelled = (head.within(*found.span(), text).start for found in islice(labels, _MOST_LABELS))
    judge_summaries(rows, foot, rows_at(labelled))
    judge_notes(rows, foot)

    def by_offset(judged: dict[int, str]) -> dict[int, str]:
        return {int(starts[row]): what for row, what in sorted(judged.items())}

    return Review(by_offset(rows.left_out), by_offset(rows.doubtful))


def _lines_equal_to(line: bytes, body: Span) -> Iterator[int]:
    wanted, at, data = b"\n%b\n" % line, body.start - 1, memoryview(body.corpus.data)
    while line and (at := stringzilla.find(data, wanted, at, body.end + 1) + 1):
        yield at


def _numeric_columns(block: Block) -> list[int]:
    """Those in which half of some cells are numbers."""
    spread = slice(None, None, len(block.starts) // 40 + 1)
    found = []
    for column in range(block.ends.shape[1]):
        texts = list(filter(None, map(str.strip, block.texts(column, spread))))
        if sum(map(bool, map(read_number, texts))) * 2 >= len(texts) > 0:
            found.append(column)
    return found
