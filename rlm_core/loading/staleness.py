"""Whether the files, folders and links that a context was read from have changed since."""

import os
import time
from collections.abc import Iterable, Mapping

import xxhash

_CLOCK_TICK = 0.011
# Asking after many files costs more than a search, so that answer is kept for a moment.
_MANY, _KEPT_SECONDS = 500, 2.0
_FOLDER, _LINK, _COMPANION = "holds ", "leads to ", "may be "


def stamp_of(stat: os.stat_result) -> str:
    """What changes when a file does, even if its modification time is put back."""
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def settled_stat(descriptor: int) -> os.stat_result:
    """The state of a file about to be read. A write in the clock's same tick would not alter it."""
    stat = os.fstat(descriptor)
    if 0 <= (age := time.time() - stat.st_ctime) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)
    return stat


def companion_stamp(path: str) -> str:
    """What changes when a file does, or comes, or goes."""
    return _COMPANION + (stamp_of(os.lstat(path)) if os.path.lexists(path) else "")


def folder_stamp(names: Iterable[str]) -> str:
    """What changes when a folder gains or loses an entry."""
    return _FOLDER + xxhash.xxh3_64_hexdigest(os.fsencode("/".join(sorted(names))))


def link_stamp(path: str) -> str:
    """What changes when a path comes to lead elsewhere."""
    return _LINK + os.path.realpath(path)


class StalenessCheck:
    """Answers for the contexts of one store."""

    def __init__(self) -> None:
        self._checked: dict[int, tuple[float, bool]] = {}

    def is_stale(self, context_id: int, watched: Mapping[str, str]) -> bool:
        """Whether any path no longer has its stamp."""
        when, stale = self._checked.get(context_id, (-_KEPT_SECONDS, False))
        if len(watched) < _MANY:
            return _changed(watched)
        if time.monotonic() - when >= _KEPT_SECONDS:
            stale = _changed(watched)
            self._checked = {context_id: (time.monotonic(), stale)}
        return stale


def _changed(watched: Mapping[str, str]) -> bool:
    try:
        return any(_now(path, stamp) != stamp for path, stamp in watched.items())
    except OSError:
        return True


def _now(path: str, like: str) -> str:
    if like.startswith(_COMPANION):
        return companion_stamp(path)
    if like.startswith(_FOLDER):
        return folder_stamp(os.listdir(path))  # noqa: PTH208
    return link_stamp(path) if like.startswith(_LINK) else stamp_of(os.stat(path))  # noqa: PTH116
