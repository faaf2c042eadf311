"""Finding the columns of running text on a page, and telling them from those of a table."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from .fragments import LETTER, Fragment, Line, lines_of, merge_close

# Distances are in ems.
_NARROWEST = 8
_BAND_GAP = 2.2
_MOST_GUTTERS = 6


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
        if blocked:
            continue
        # White space across the page sets off a header or a table that the gutter passes through.
        numbers = list(run)
        cuts = [b for a, b in pairwise(numbers) if _pitch(lines[a], lines[b]) > _BAND_GAP]
        bands = pairwise([numbers[0], *cuts, numbers[-1] + 1])
        if found := [(a, b) for a, b in bands if _is_running_text(lines[a:b], gutter, order)]:
            start, end = found[0][0], found[-1][1]
            if not _is_table(lines[start:end], gutter):
                return start, end
    return None


def _is_running_text(lines: list[Line], gutter: float, order: dict[int, int]) -> bool:
    left, right = _sides(lines, gutter)
    if not (left[1:] and right[1:]):
        return False
    before = [merge_close(line, 1.5)[-1] for line in lines_of(left)]
    after = [merge_close(line, 1.5)[0] for line in lines_of(right)]
    figures = sum(not LETTER.search(line[-1].text) and bool(line[1:]) for line in lines_of(right))
    if _wraps(before) and _wraps(after) and figures < len(after) / 4:
        return True
    # Beside a list or a table, it takes more: the whole of one side was drawn before the other.
    first, second = (sorted(order[id(f)] for f in side) for side in (left, right))
    if first[-1] > second[0] or min(len(before), len(after)) < 5:
        return False
    baselines = {round(cell.baseline) for cell in after}
    level = sum(round(cell.baseline) in baselines for cell in before)
    return _wraps(before) or level < min(len(before), len(after)) / 2


def _wraps(cells: Line) -> bool:
    """Whether many of these lines fill their column, and go on in the next without a capital."""
    widths = sorted(cell.right - cell.left for cell in cells)
    full = 0.75 * widths[len(widths) * 9 // 10]
    wrapped = sum(
        upper.right - upper.left > max(full, _NARROWEST * upper.size)
        and lower.text[0].isalpha()
        and not lower.text[0].isupper()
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
