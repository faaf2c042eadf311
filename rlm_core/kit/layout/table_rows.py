"""The rows of a table, with each cell in its column and its wrapped lines joined."""

from bisect import bisect_right
from functools import reduce
from itertools import pairwise

from .fragments import LETTER, Fragment, Line
from .wrapping import is_full, join_wrapped, mid_sentence, same_size, starts_item

# Distances between baselines, in ems. Closer lines than the first cannot lie in the same cell.
_STAGGERED, _LOOSEST = 0.9, 1.65

_Row = dict[int, list[Fragment]]
_Pair = tuple[Fragment, Fragment, float]  # A cell's line, the line below, and the column's edge.


def table_rows(lines: list[Line]) -> list[tuple[list[str], Fragment]]:
    """Each row's cells, with its first fragment. A row whose cells fit no columns has no gaps."""
    columns = _columns(lines)
    starts = [(before[1] + after[0]) / 2 for before, after in pairwise(columns)]
    edges = [right for _, right in columns]
    pitches = [b[0].baseline - a[0].baseline for a, b in pairwise(lines) if a[1:] and b[1:]]
    row_pitch = max(pitches, default=0) if len(pitches) < 3 else sorted(pitches)[len(pitches) // 2]
    rows: list[_Row] = []
    for line in lines:
        places = [bisect_right(starts, (cell.left + cell.right) / 2) for cell in line]
        if line[0].left < edges[0]:
            places[0] = 0
        if len(set(places)) < len(line):
            places = list(range(-len(line), 0))
        cells = dict(zip(places, line, strict=True))
        if not (rows and _continues(rows[-1], cells, edges, row_pitch)):
            rows.append({})
        for place, cell in cells.items():
            rows[-1].setdefault(place, []).append(cell)
    return [(_texts(row, len(columns)), row[min(row)][0]) for row in rows]


def _columns(lines: list[Line]) -> list[tuple[float, float]]:
    """The extent of each. The fullest lines come first, and a cell that spans columns is ignored."""
    columns: list[tuple[float, float]] = []
    for line in sorted(lines, key=len, reverse=True):
        for cell in line if line[1:] else ():
            at = bisect_right(columns, (cell.right,))
            if not at or columns[at - 1][1] < cell.left:
                columns.insert(at, (cell.left, cell.right))
            elif at == 1 or columns[at - 2][1] < cell.left:
                left, right = columns[at - 1]
                columns[at - 1] = min(left, cell.left), max(right, cell.right)
    return _under_their_headings(columns, lines)


def _under_their_headings(
    columns: list[tuple[float, float]], lines: list[Line]
) -> list[tuple[float, float]]:
    """Unite a centred heading with the figures that are set to the right of it."""
    used: list[set[int]] = [set() for _ in columns]
    for number, line in enumerate(lines):
        for cell in line if line[1:] else ():
            used[bisect_right(columns, (cell.right,)) - 1].add(number)
    united = columns[:1]
    for at in range(1, len(columns)):
        only_heading = at > 1 and len(used[at - 1]) <= min(len(used[at]), 3) and used[at - 1]
        if only_heading and not only_heading & used[at] and min(only_heading) < min(used[at]):
            united[-1] = united[-1][0], columns[at][1]
            used[at] |= only_heading
        else:
            united.append(columns[at])
    return united


def _continues(row: _Row, cells: dict[int, Fragment], edges: list[float], row_pitch: float) -> bool:
    """Whether a printed line holds the rest of the cells of the row above it."""
    first = next(iter(cells.values()))
    pitch = first.baseline - max(parts[-1].baseline for parts in row.values())
    if pitch > _LOOSEST * first.size or min(*row, *cells) < 0:
        return False
    pairs = [(row[at][-1], cell, edges[at]) for at, cell in cells.items() if at in row]
    if not pairs:  # A cell of one line is often centred beside a cell of two.
        return pitch < 0.75 * first.size
    if not all(_may_wrap(*pair) for pair in pairs):
        return False
    if pitch < _STAGGERED * first.size:
        return True
    return _reads_on(row, cells, pairs, tight=pitch < 0.9 * row_pitch)


def _reads_on(row: _Row, cells: dict[int, Fragment], pairs: list[_Pair], *, tight: bool) -> bool:
    """Whether cells that may have wrapped did. A `tight` line is closer than rows are."""
    has_keys = 0 in row and 0 in cells and pairs[1:]
    if has_keys and row[0][-1].text.isalnum() and not cells[0].text.islower():
        return False  # A new key.
    if len(pairs) == len(row) == len(cells):  # Such a line is as likely to be a row of its own.
        phrases = all(lower.text[0].islower() and " " in upper.text for upper, lower, _ in pairs)
        return tight or phrases
    flows = any(
        mid_sentence(upper.text, lower.text) and upper.right - upper.left > 4 * upper.size
        for upper, lower, _ in pairs
    )
    # With no first cell, it may still be a row, in a group whose name is given once.
    long = all(upper.bold or upper.right - upper.left > 7 * upper.size for upper, _, _ in pairs)
    unnamed = 0 not in cells and (long or len(cells) < len(row) - 1)
    return flows or unnamed or tight or _overflows(pairs[0], len(row))


def _may_wrap(upper: Fragment, lower: Fragment, edge: float) -> bool:
    wordy = LETTER.search(upper.text) and (LETTER.search(lower.text) or upper.text.endswith(","))
    return bool(wordy) and same_size(upper, lower, 0.2) and is_full(upper, lower, edge)


def _overflows(pair: _Pair, cells_above: int) -> bool:
    """Whether a long label without figures goes on in a line that has them."""
    upper, lower, _ = pair
    return (
        cells_above == 1
        and upper.right - upper.left > 15 * upper.size
        and upper.bold == lower.bold
        and not upper.text.endswith(":")
        and not starts_item(upper.text, lower.text)
    )


def _texts(row: _Row, columns: int) -> list[str]:
    places = sorted(row) if min(row) < 0 or len(row) == 1 else range(columns)
    return [reduce(join_wrapped, (f.text for f in row[at])) if at in row else "" for at in places]
