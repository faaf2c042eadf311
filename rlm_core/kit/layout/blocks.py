"""A page as paragraphs and table rows, each on one line."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

from .columns import columns_of, without_line_numbers
from .fragments import Fragment, Line, cells_of
from .table_rows import table_rows
from .wrapping import (
    SENTENCE_END,
    SOFT_HYPHEN,
    ends_sentence,
    is_full,
    join_wrapped,
    mid_sentence,
    same_size,
    start_alike,
    starts_item,
)

# Distances are in ems.
_SINGLE_SPACED, _DOUBLE_SPACED = 1.6, 2.7
_SHORT, _LONG = 6, 14
_TABLE_GAP = 3.5


class Block(NamedTuple):
    """A paragraph or a table's row. It is `unfinished` if it breaks off at the end of a full line."""

    text: str
    size: float
    bold: bool
    is_row: bool = False
    unfinished: bool = False


def lay_out(fragments: Sequence[Fragment]) -> list[Block]:
    """The paragraphs and table rows of a page, in reading order.

    Give the fragments in the order in which they were drawn, if there is one, and split them at
    every gap that is wider than a space. A row is written `| a | b |`. A soft hyphen stands for a
    hyphen at the end of a printed line, which may or may not belong to its word.
    """
    blocks: list[Block] = []
    for lines in columns_of(without_line_numbers(list(fragments))) if fragments else ():
        column = list(_blocks(cells_of(lines)))
        if blocks and runs_on(blocks[-1], column[0]):
            column[0] = column[0]._replace(text=join_wrapped(blocks.pop().text, column[0].text))
        blocks += column
    return blocks


def runs_on(last: Block, following: Block) -> bool:
    """Whether a sentence goes on from the end of one column or page to the start of the next."""
    if last.is_row or following.is_row or abs(last.size - following.size) > 0.1 * last.size:
        return False
    texts = last.text, following.text
    if starts_item(*texts) or start_alike(*texts) or last.bold != following.bold:
        return False
    return last.unfinished or (following.text[0].islower() and last.text[-1].isalpha())


def finish_sentence(last: Block, following: Block) -> tuple[Block, Block]:
    """Two blocks, of which one `runs_on` into the other, divided at the sentence's end instead."""
    end = SENTENCE_END.search(following.text)
    cut = end.end() if end else len(following.text)
    joined = last._replace(text=join_wrapped(last.text, following.text[:cut]))
    return joined, following._replace(text=following.text[cut:].lstrip())


def _blocks(lines: list[Line]) -> Iterator[Block]:
    edges = sorted(line[-1].right for line in lines)
    edge = edges[-1 - len(edges) // 20]  # A few lines may stick out into the margin.
    for table, run in groupby(zip(_tables(lines), lines, strict=True), lambda pair: pair[0]):
        if not table:
            yield from _paragraphs([line[0] for _, line in run], edge)
            continue
        for cells, first in table_rows([line for _, line in run]):
            text = f"| {' | '.join(cells)} |" if cells[1:] else cells[0]
            yield Block(text, first.size, first.bold, is_row=True)


def _tables(lines: list[Line]) -> list[int]:
    """For each line, the number of the table that it is in, or 0.

    A line of one cell is in a table if it lies close to it, and keeps to one of its columns.
    """
    tables = [0] * len(lines)
    row: Line = []
    for at, line in enumerate(lines):
        pitch = (line[0].baseline - lines[at - 1][0].baseline) / line[0].size
        above = tables[at - 1] if pitch < _TABLE_GAP else 0
        if line[1:]:
            tables[at], row = above or at + 1, line
            if at and not tables[at - 1] and pitch < _SINGLE_SPACED:
                before, previous = lines[max(at - 2, 0)][-1], lines[at - 1][0]
                ends_paragraph = at > 1 and mid_sentence(before.text, previous.text)
                tables[at - 1] = tables[at] * (_in_a_column(previous, line) and not ends_paragraph)
        elif above and _in_a_column(line[0], row):
            more_rows = any(later[1:] for later in lines[at + 1 : at + 3])
            tables[at] = above * (pitch < _SINGLE_SPACED or (more_rows and len(row) > 2))
    return tables


def _in_a_column(cell: Fragment, row: Line) -> bool:
    return sum(other.left < cell.right and cell.left < other.right for other in row) < 2


def _paragraphs(lines: Line, column_edge: float) -> Iterator[Block]:
    pitches = sorted(
        (lower.baseline - upper.baseline) / upper.size
        for upper, lower in pairwise(lines)
        if mid_sentence(upper.text, lower.text)
    )
    usual = pitches[len(pitches) // 2] if pitches else 0
    leading = min(max(_SINGLE_SPACED, 1.15 * usual), _DOUBLE_SPACED)
    groups = [lines[:1]]
    for upper, lower in pairwise(lines):
        close = lower.baseline - upper.baseline < leading * upper.size
        alike = same_size(upper, lower, 0.25 if lower.text[0].islower() else 0.08)
        if not (close and alike and lower.left < upper.right and upper.left < lower.right):
            groups.append([])
        groups[-1].append(lower)
    for group in groups:
        yield from _unwrap(group, column_edge)


def _unwrap(lines: Line, column_edge: float) -> Iterator[Block]:
    """The paragraphs among lines that have no space between them."""
    edge = min(max(line.right for line in lines), column_edge)
    prose = any(
        mid_sentence(upper.text, lower.text) and is_full(upper, lower, edge) and _ems(upper) > 8
        for upper, lower in pairwise(lines)
    )
    paragraphs = [lines[:1]]
    for upper, lower in pairwise(lines):
        if not _wraps(upper, lower, edge, prose=prose):
            paragraphs.append([])
        paragraphs[-1].append(lower)
    for parts in paragraphs:
        last, text = parts[-1], reduce(join_wrapped, [part.text for part in parts])
        full = last.right > column_edge - 5 * last.size and (prose or _ems(last) > _LONG)
        bold = all(part.bold for part in parts)
        yield Block(text, parts[0].size, bold, unfinished=full and not ends_sentence(text))


def _wraps(upper: Fragment, lower: Fragment, edge: float, *, prose: bool) -> bool:
    """Whether a line goes on in the next. Among lines that are not `prose`, that takes more."""
    if starts_item(upper.text, lower.text) or (not prose and start_alike(upper.text, lower.text)):
        return False
    if mid_sentence(upper.text, lower.text):
        if upper.text[-1] in ("-", SOFT_HYPHEN):
            return True
        if lower.text[0].islower() and upper.text[-1] not in ";{}":
            return (
                _ems(upper) > max(_SHORT, (edge - upper.right) / upper.size) and " " in upper.text
            )
    if not (prose or _ems(upper) > _LONG) or not is_full(upper, lower, edge):
        return False
    if upper.bold != lower.bold:
        return lower.bold and upper.text[-1].islower() and (prose or _ems(upper) > 2 * _LONG)
    return prose or upper.text[-1].isalpha() or upper.text[-1] in ",-" or _ems(upper) > 2 * _LONG


def _ems(line: Fragment) -> float:
    return (line.right - line.left) / line.size
