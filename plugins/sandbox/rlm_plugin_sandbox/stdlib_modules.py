"""The standard library's Python modules, for a worker that can open no file."""

import marshal
import os
import sys
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import FileFinder, SourceFileLoader, SourcelessFileLoader
from pathlib import Path

_LOADERS = (SourceFileLoader, [".py"]), (SourcelessFileLoader, [".pyc"])


def marshalled_module(name: str) -> bytes:
    """A module's file, folders and code, marshalled. Nothing, if the library has no such module."""
    standard = name.partition(".")[0] in sys.stdlib_module_names or name.startswith("_sysconfig")
    if standard and len(name) < 100:
        with suppress(ImportError, OSError, SyntaxError, ValueError):
            return _marshal(name)
    return b""


@lru_cache(maxsize=256)
def _marshal(name: str) -> bytes:
    folders = [str(Path(os.__file__).parent)]
    for part in name.split("."):
        # A finder looks for a name in its folder's listing, so no name can lead out of the folder.
        spec = _finder(folders[0]).find_spec(part) if folders else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader | SourcelessFileLoader):
            raise ImportError(name)
        folders, loader = spec.submodule_search_locations or [], spec.loader
    return marshal.dumps((loader.path, folders or None, loader.get_code(part)))


@lru_cache
def _finder(folder: str) -> FileFinder:
    return FileFinder(folder, *_LOADERS)
