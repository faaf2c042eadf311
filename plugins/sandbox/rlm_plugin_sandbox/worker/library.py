"""Python's own library: where it is, and how it stays importable once all else is out of sight."""

# Importing pathlib would slow every start.
# ruff: noqa: PTH110, PTH116, PTH208

import ctypes
import importlib
import os
import posix
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

# These link to libraries outside Python's folders. Loading them first keeps those folders shut.
_LINKED = """
    _blake2 _bz2 _decimal _elementtree _hashlib _lzma _uuid _zstd binascii pyexpat zlib
""".split()
_NOT_STANDARD = ("site-packages", "dist-packages", "sitecustomize.py")


def prepare() -> list[str]:
    """Ready the library for confinement, and give the files and folders that must stay readable."""
    for name in _LINKED:
        if (spec := PathFinder.find_spec(name)) and spec.origin:
            with suppress(OSError):  # Importing it will say what is missing.
                ctypes.CDLL(spec.origin)
    with suppress(ImportError):  # Some builds of Python have no SQLite.
        _sort_in_memory(importlib.import_module("_sqlite3"))
    sys.path[:] = filter(os.path.isdir, sys.path)
    listings = {folder: sorted({*os.listdir(folder)} - {*_NOT_STANDARD}) for folder in sys.path}
    _stand_in(listings)
    paths = [f"{folder}/{name}" for folder, names in listings.items() for name in names]
    return [path for path in paths if os.path.exists(path)]


def _sort_in_memory(sqlite: ModuleType) -> None:
    """SQLite would put a large sort in a temporary file, and fail with "disk I/O error"."""
    real_connect = sqlite.connect

    def connect(*args: Any, **kwargs: Any) -> Any:
        connection = real_connect(*args, **kwargs)
        connection.execute("PRAGMA temp_store = MEMORY")
        return connection

    vars(sqlite).update(connect=connect)


def _stand_in(listings: dict[str, list[str]]) -> None:
    """Replace the denied calls that imports rely on. This is for convenience, and guards nothing.

    The top folders cannot be opened, since a right to them would reach site-packages.
    """
    statuses, real_listdir = {folder: os.stat(folder) for folder in listings}, os.listdir
    system = os.uname()
    nameless = os.uname_result((system.sysname, "sandbox", "0", "0", system.machine))

    def stat(path: Any) -> os.stat_result:
        if path in statuses:
            return statuses[path]
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.fstat(descriptor)
        finally:
            os.close(descriptor)

    def listdir(path: Any) -> list[str]:
        return listings.get(path) or real_listdir(path)

    vars(posix).update(stat=stat, listdir=listdir)
    vars(os).update(uname=lambda: nameless)
