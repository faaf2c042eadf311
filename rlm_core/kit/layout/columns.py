"""Finding the columns of running text on a page, and telling them from those of a table."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, product
from statistics import median

from .fragments import LETTER, Fragment, Line, lines_of, merge_close
from .wrapping import mid_sentence

# Distances are in ems.
_NARROWEST = 8
_BAND_GAP = 2.2
_MOST_GUTTERS, _FEWEST_LINES = 6, 5


def columns_of(fragments: list[Fragment]) -> Iterator[list[Line]]:
    """The lines of each column, and of what lies above and below columns, in reading order."""
    lines = lines_of(fragments)
    gutters = _gutters(fragments)
    order = {id(fragment): number for number, fragment in enumerate(fragments if gutters else ())}
    for gutter in gutters:
        if found := _find_columns(lines, gutter, order):
            start, end = found
            parts = _flat(lines[:start]), *_sides(lines[start:end], gutter), _flat(lines[end:])
            for part in filter(None, parts):
                yield from columns_of(sorted(part, key=lambda fragment: order[id(fragment)]))
            return
    yield lines


def _gutters(fragments: list[Fragment]) -> list[float]:
    """Places well inside the page at which several long lines start, the likeliest first."""
    margin = min(fragment.left for fragment in fragments)
    starts = sorted(
        (f.left, f.size)
        for f in fragments
        if min(f.left - margin, f.right - f.left) > _NARROWEST * f.size
    )
    groups: list[list[float]] = []
    for left, size in starts:
        if not groups or left - groups[-1][0] > size:
            groups.append([left - 0.3 * size])
        groups[-1].append(left)
    groups.sort(key=len, reverse=True)
    return [group[0] for group in groups[:_MOST_GUTTERS] if group[2:]]


def _find_columns(
    lines: list[Line], gutter: float, order: dict[int, int]
) -> tuple[int, int] | None:
    """The first range of lines that is running text on either side of a gutter."""
    crossed = [any(f.left < gutter < f.right for f in line) for line in lines]
    for blocked, run in groupby(range(len(lines)), crossed.__getitem__):
        if blocked or len(numbers := list(run)) < 2:
            continue
        # White space across the page sets off a header or a table that the gutter passes through.
        cuts = [b for a, b in pairwise(numbers) if _pitch(lines[a], lines[b]) > _BAND_GAP]
        bands = list(pairwise([numbers[0], *cuts, numbers[-1] + 1]))
        if found := [(a, b) for a, b in bands if _is_running_text(lines[a:b], gutter)]:
            start, end = found[0][0], found[-1][1]
            for a, b in bands:  # The first column is often the longer one.
                if a == end and b - a > 1 and not _sides(lines[a:b], gutter)[1]:
                    end = b
            if not _is_table(lines[start:end], gutter):
                return start, end
        # A header and a footer are drawn out of turn.
        for (start, _), (_, end) in product(bands[:2], bands[:-3:-1]):
            if _drawn_in_turn(lines[start:end], gutter, order):
                return start, end
    return None


def _beside(lines: list[Line], gutter: float) -> tuple[Line, Line]:
    """The cells that lie next to a gutter, before it and after it."""
    left, right = ([merge_close(line, 1.5) for line in lines_of(s)] for s in _sides(lines, gutter))
    return [cells[-1] for cells in left], [cells[0] for cells in right]


def _is_running_text(lines: list[Line], gutter: float) -> bool:
    """Whether sentences wrap on both sides of a gutter, and the lines do not end in figures."""
    ends = [line[-1].text for line in lines if line[-1].left > gutter]
    if not ends[1:] or sum(not LETTER.search(text) for text in ends) >= len(ends) / 4:
        return False
    before, after = _beside(lines, gutter)
    aligned = any(abs(a.left - b.left) < 0.3 * a.size for a, b in pairwise(after))
    return bool(before[1:]) and aligned and _wraps(before) and _wraps(after)


def _drawn_in_turn(lines: list[Line], gutter: float, order: dict[int, int]) -> bool:
    """Whether all of one side was drawn before the other, and they are not the halves of rows."""
    first, second = (sorted(order[id(f)] for f in side) for side in _sides(lines, gutter))
    smaller = min(len(first), len(second))
    stray = smaller // 10  # Such as a stamp that was added later.
    if smaller < _FEWEST_LINES or first[-1 - stray] > second[stray]:
        return False
    before, after = _beside(lines, gutter)
    fewest = min(len(before), len(after))
    baselines = {round(cell.baseline) for cell in after}
    level = sum(round(cell.baseline) in baselines for cell in before)
    long = all(
        median((f.right - f.left) / f.size for f in side) > 2 * _NARROWEST
        for side in (before, after)
    )
    return fewest >= _FEWEST_LINES and (long or level < fewest / 2 or _wraps(before))


def without_line_numbers(fragments: list[Fragment]) -> list[Fragment]:
    """Leave out the numbers in the margin of a pleading or a draft, which cut through its sentences."""
    values = {int(f.text) for f in fragments if f.text.isdecimal() and len(f.text) < 6}
    if sum(value + 1 in values for value in values) < 2 * _FEWEST_LINES - 1:
        return fragments
    lines = [line for line in lines_of(fragments) if re.fullmatch(r"\d{1,5}", line[0].text)]
    counting = sum(int(b[0].text) == int(a[0].text) + 1 for a, b in pairwise(lines))
    rest = [merge_close(line[1:], 2) for line in lines if line[1:]]
    if counting < max(2 * _FEWEST_LINES - 1, 0.8 * len(lines)) or not rest:
        return fragments
    if not _wraps([cells[0] for cells in rest]):
        return fragments
    numbers = {id(line[0]) for line in lines}
    return [fragment for fragment in fragments if id(fragment) not in numbers]


def _wraps(cells: Line) -> bool:
    """Whether many of these lines fill their column, and go on in the next without a capital."""
    widths = sorted(cell.right - cell.left for cell in cells)
    full = 0.75 * widths[len(widths) * 9 // 10]
    wrapped = sum(
        upper.right - upper.left > max(full, _NARROWEST * upper.size)
        and (
            mid_sentence(upper.text, lower.text)
            or (upper.text[-1].islower() and upper.right - upper.left > 3 * _NARROWEST * upper.size)
        )
        for upper, lower in pairwise(cells)
    )
    return wrapped >= len(cells) / 4


def _is_table(lines: list[Line], gutter: float) -> bool:
    """Whether both sides keep starting afresh on the same line, as cells that wrap do."""
    pitches = [_pitch(*pair) for pair in pairwise(lines_of(_sides(lines, gutter)[0]))]
    leading = median(sorted(pitches)[: len(pitches) // 2 + 1]) if pitches else 0
    fresh = sum(
        lower[0].left < gutter < lower[-1].left
        and (_pitch(upper, lower) > 1.1 * leading or not upper[0].left < gutter < upper[-1].left)
        and not any(fragment.text[0].islower() for fragment in lower)
        and abs(lower[0].baseline - lower[-1].baseline) < 0.1 * lower[0].size
        for upper, lower in pairwise(lines)
    )
    return fresh >= max(2, len(lines) / 7)


def _pitch(upper: Line, lower: Line) -> float:
    return (lower[0].baseline - upper[0].baseline) / min(upper[0].size, lower[0].size)


def _sides(lines: list[Line], gutter: float) -> tuple[list[Fragment], list[Fragment]]:
    fragments = _flat(lines)
    return [f for f in fragments if f.left < gutter], [f for f in fragments if f.left >= gutter]


def _flat(lines: list[Line]) -> list[Fragment]:
    return [fragment for line in lines for fragment in line]
