"""Python's own library, kept importable in a process that can name no file."""

# Importing pathlib would slow every start.
# ruff: noqa: PTH208

import ctypes
import importlib
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# Compiled modules that are of no use without files, a network or a terminal, by how their names start.
_USELESS = tuple(
    "_crypt _ctypes_test _curses _dbm _gdbm _ssl _test _tk _xx nis oss readline xx".split()
)


def prepare(fetch: Callable[[str], bytes]) -> list[str]:
    """Make imports need no file from now on. Gives the files of the compiled modules.

    Those are mapped now, and the loader knows them again by name. Python modules come from `fetch`.
    """
    compiled = {
        name.partition(".")[0]: f"{folder}/{name}"
        for folder in filter(os.path.isdir, sys.path)
        for name in os.listdir(folder)
        if name.endswith(tuple(EXTENSION_SUFFIXES)) and not name.startswith(_USELESS)
    }
    for path in compiled.values():
        with suppress(OSError):  # Importing it will fail in its turn.
            ctypes.CDLL(path)
    with suppress(ImportError):  # Some builds of Python have no SQLite.
        _sort_in_memory(importlib.import_module("_sqlite3"))
    system = os.uname()  # The call will be denied, and some imports rely on it.
    nameless = os.uname_result((system.sysname, "sandbox", "0", "0", system.machine))
    vars(os).update(uname=lambda: nameless)
    sys.meta_path[sys.meta_path.index(PathFinder)] = _Importer(compiled, fetch)
    return list(compiled.values())


class _Importer:
    """Finds and loads modules in place of Python's search of folders."""

    def __init__(self, compiled: dict[str, str], fetch: Callable[[str], bytes]) -> None:
        self._compiled = compiled
        self._fetch = fetch

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if path := self._compiled.get(name):
            return ModuleSpec(name, ExtensionFileLoader(name, path), origin=path)
        if not (marshalled_module := self._fetch(name)):
            return None
        path, folders, code = marshal.loads(marshalled_module)
        spec = ModuleSpec(name, self, origin=path, loader_state=code)  # type: ignore[arg-type]
        spec.submodule_search_locations, spec.has_location = folders, True
        return spec

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        exec(module.__spec__.loader_state, vars(module))


def _sort_in_memory(sqlite: ModuleType) -> None:
    """SQLite would put a large sort in a temporary file, and fail with "disk I/O error"."""
    real_connect = sqlite.connect

    def connect(*args: Any, **kwargs: Any) -> Any:
        connection = real_connect(*args, **kwargs)
        connection.execute("PRAGMA temp_store = MEMORY")
        return connection

    vars(sqlite).update(connect=connect)
