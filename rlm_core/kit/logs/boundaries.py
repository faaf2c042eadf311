"""Which lines of a log start an event, judged by the lines around them."""

import numpy as np

from ..formats.byte_words import Array
from ..formats.log_formats import LEVELS
from .calendar import last_where
from .line_pattern import (
    BLANK,
    EXCEPTION,
    FORMATTED,
    FRAME,
    INDENTED,
    LEVELLED,
    LIKELY_STAMPED,
    MAYBE_STAMPED,
    PLAIN,
    STAMPED,
    TRACEBACK,
)
from .scanning import Scan

# For each kind of unsure stamp: one in so many lines must have it, and so many among surer ones.
_USUAL = ((LIKELY_STAMPED, 4, 5), (MAYBE_STAMPED, 2, 50))
# Whether a line with no stamp above it carries on an event, by the kind of the line before and its own.
_CONTINUES = np.zeros((256, 256), np.bool_)
_CONTINUES[:, [BLANK, INDENTED, FRAME, TRACEBACK, EXCEPTION]] = True
_CONTINUES[EXCEPTION, TRACEBACK] = _CONTINUES[[EXCEPTION, FRAME], EXCEPTION] = False


def stamped_lines(lines: Scan, *, is_log: bool) -> Array:
    """Whether each line's stamp is its own time, and no time that it only mentions.

    A stamp in mid-line, a bare number or a bare date counts only in a stretch where such stamps are
    usual, and none is surer.
    """
    has_stamp, kinds = lines.styles > 0, lines.kinds
    taken: Array = has_stamp & (kinds >= STAMPED)
    for kind, share, stretch in _USUAL:
        if not (own := has_stamp & (kinds == kind)).any():
            continue
        stretches, surer = np.cumsum(taken), np.count_nonzero(taken)
        unindented = ~taken & ((kinds == PLAIN) | (kinds >= LEVELLED))
        counts, totals = (
            np.bincount(stretches[each], minlength=surer + 1) for each in (own, unindented)
        )
        usual = counts * share >= totals
        if surer:
            usual &= (counts >= stretch) | (np.count_nonzero(own) > surer)
        elif kind == LIKELY_STAMPED and (is_log or own[0]):
            usual[:] = True
        else:
            usual &= (counts > 1) | (totals == 1)
        taken = taken | (own & usual[stretches])
    return taken


def event_starts(lines: Scan, stamped: Array, since: Array) -> Array:
    """Whether each line starts an event. `since` has the first line after the last gap before each."""
    kinds = lines.kinds
    own = (kinds >= FORMATTED) | (lines.boxed & (kinds == PLAIN))
    own |= (kinds == LEVELLED) & ~_below_its_stamp(lines, stamped)
    before = np.append(PLAIN, kinds[:-1])
    starts: Array = stamped | own | ((last_where(stamped) < since) & ~_CONTINUES[before, kinds])
    filled = kinds != BLANK
    starts[filled] |= np.diff(since[filled], prepend=np.int8(-1)) > 0
    # An uncaught exception is printed below whatever came last. It is no part of an ordinary event.
    if (tracebacks := np.flatnonzero(kinds == TRACEBACK)).size:
        heads, firsts = np.unique(last_where(starts)[tracebacks], return_index=True)
        ordinary = lines.stated[heads] & (lines.levels[heads] < LEVELS.index("warning"))
        starts[tracebacks[firsts[ordinary]]] = True
    return starts


def event_levels(lines: Scan, stamped: Array, rows: Array) -> tuple[Array, Array]:
    """The level of each event that starts at one of `rows`, and whether it is stated."""
    below = np.append((lines.kinds == LEVELLED) & _below_its_stamp(lines, stamped), False)
    levelled = rows + below[1:][rows] if below.any() else rows
    levels, stated = lines.levels[levelled], lines.stated[levelled]
    raised = np.flatnonzero((lines.kinds == TRACEBACK) | (lines.kinds == EXCEPTION))
    with_trace = rows.searchsorted(raised, "right") - 1
    levels[with_trace[~stated[with_trace]]] = LEVELS.index("error")
    return levels, stated


def _below_its_stamp(lines: Scan, stamped: Array) -> Array:
    """Some logs write the time on one line, and the level and the message on the next."""
    return np.append(False, (stamped & ~lines.stated)[:-1])
