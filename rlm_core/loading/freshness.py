"""Whether the files that a context was read from have changed since."""

import os
from collections.abc import Iterable

from ..text.corpus import Entry


def stamp_of(stat: os.stat_result) -> str:
    """What changes when a file does."""
    return f"{stat.st_size}:{stat.st_mtime_ns}"


def is_stale(entries: Iterable[Entry]) -> bool:
    """Whether any source file has changed or gone."""
    try:
        return any(e.file and stamp_of(os.stat(e.file)) != e.stamp for e in entries)  # noqa: PTH116
    except OSError:
        return True
