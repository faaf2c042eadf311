"""Whether the files, folders and links that a context was read from have changed since."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping

import xxhash

_CLOCK_TICK = 0.011
_COARSEST_TICK, _MOST_LISTED = 2.0, 200_000
_FOLDER, _LINK, _COMPANION = "holds ", "leads to ", "may be "
_DETAIL = "\0"  # A stamp in a store of format 1 ends before this.

_listed: dict[str, tuple[tuple[int, int], str]] = {}


def stamp_of(stat: os.stat_result) -> str:
    """What changes when a file does, even if its time is put back or its folder is swapped."""
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}{_DETAIL}{stat.st_ino}"


def settled_stat(descriptor: int) -> os.stat_result:
    """The state of a file about to be read. A write in the clock's same tick would not alter it."""
    stat = os.fstat(descriptor)
    if 0 <= (age := time.time() - stat.st_ctime) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)
    return stat


def companion_stamp(path: str) -> str:
    """What changes when a file does, or comes, or goes."""
    return _COMPANION + (stamp_of(os.lstat(path)) if os.path.lexists(path) else "")


def folder_stamp(items: Iterable[os.DirEntry[str]]) -> str:
    """What changes when a folder gains or loses an entry, or one becomes another kind of thing."""
    kinds = {item.name: _kind(item) for item in items}
    names = sorted(kinds)
    parts = os.fsencode("/".join(names)), bytes(kinds[name] for name in names)
    return _FOLDER + _DETAIL.join(map(xxhash.xxh3_64_hexdigest, parts))


def _kind(item: os.DirEntry[str]) -> int:
    return 3 if item.is_symlink() else item.is_file() + 2 * item.is_dir()


def link_stamp(path: str) -> str:
    """What changes when a path comes to lead elsewhere."""
    return _LINK + os.path.realpath(path)


def changed_paths(watched: Mapping[str, str]) -> Iterator[str]:
    """Each path that no longer has its stamp."""
    for path, stamp in watched.items():
        try:
            if stamp[0].isdigit():
                now = stamp_of(os.stat(path))  # noqa: PTH116
            elif stamp.startswith(_FOLDER):
                now = _folder_now(path)
            else:
                now = link_stamp(path) if stamp.startswith(_LINK) else companion_stamp(path)
        except OSError:
            now = ""
        if now != stamp and now.partition(_DETAIL)[0] != stamp:
            yield path


def is_plain_file(path: str, stamp: str) -> bool:
    """Whether a path that was watched as a regular file still is one, and only its content matters."""
    is_file = stamp[0].isdigit() and os.path.isfile(path)  # noqa: PTH113
    return is_file and not (os.path.islink(path) or path.endswith(".gitignore"))  # noqa: PTH114


def _folder_now(path: str) -> str:
    """A folder is listed again only if its own stamp has changed, or is too new to rely on."""
    stat = os.stat(path)  # noqa: PTH116
    if (known := _listed.get(path)) and known[0] == (stat.st_ino, stat.st_ctime_ns):
        return known[1]
    is_settled = time.time() - stat.st_ctime > _COARSEST_TICK
    with os.scandir(path) as items:
        stamp = folder_stamp(items)
    if len(_listed) >= _MOST_LISTED:
        _listed.clear()
    if is_settled and os.name != "nt":  # There, `st_ctime` is the time of creation.
        _listed[path] = (stat.st_ino, stat.st_ctime_ns), stamp
    return stamp
