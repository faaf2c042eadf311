"""Whether the files that a context was read from have changed since."""

import os
import time
from collections.abc import Sequence

from ..text.corpus import Entry

_CLOCK_TICK = 0.011
# Asking after many files costs more than a search, so that answer is kept for a moment.
_MANY, _KEPT_SECONDS = 500, 2.0


def stamp_of(stat: os.stat_result) -> str:
    """What changes when a file does, even if its modification time is put back."""
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def settled_stamp(descriptor: int) -> str:
    """The stamp of a file about to be read. A write in the clock's same tick would not alter it."""
    stat = os.fstat(descriptor)
    if 0 <= (age := time.time() - stat.st_ctime) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)
    return stamp_of(stat)


class Freshness:
    """Answers for the contexts of one store."""

    def __init__(self) -> None:
        self._checked: dict[int, tuple[float, bool]] = {}

    def is_stale(self, context_id: int, entries: Sequence[Entry]) -> bool:
        """Whether any source file has changed or gone."""
        when, stale = self._checked.get(context_id, (-_KEPT_SECONDS, False))
        if len(entries) < _MANY:
            return _changed(entries)
        if time.monotonic() - when >= _KEPT_SECONDS:
            stale = _changed(entries)
            self._checked = {context_id: (time.monotonic(), stale)}
        return stale


def _changed(entries: Sequence[Entry]) -> bool:
    try:
        return any(e.file and e.stamp and stamp_of(os.stat(e.file)) != e.stamp for e in entries)  # noqa: PTH116
    except OSError:
        return True
