"""The folders that hold text: `texts/HASH/` has `text`, maybe `origins`, and plugins' indexes.

A folder is written under a temporary name, synced and renamed. Folders are made, renamed and
swept only inside a catalog transaction, which keeps those steps apart across processes.
An index is built with no transaction, so its scratch folder has a lock file that is made before it.
"""

import gc
import mmap
import os
import re
import shutil
import sys
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from weakref import ref

from ..text.line_index import Data
from .file_locks import remove_unless_locked

TEXT, ORIGINS, DRAFT = "text", "origins", "draft-"
INCREMENTAL, EARLIER = "incremental-", "earlier-"
_OURS = re.compile(rf"[0-9a-f]{{32}}|{DRAFT}[0-9a-f]{{32}}")
_SCRATCH = re.compile(r"scratch-[0-9a-f]{32}(\.pin)?")
_WORTH_MAPPING = 1 << 16


def map_file(file: BinaryIO) -> Data:
    """A read-only mapping that outlives the file object. A small file is read, to hold nothing open."""
    if os.fstat(file.fileno()).st_size >= _WORTH_MAPPING:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    file.seek(0)
    return file.read()


class Mappings:
    """The texts that this process has mapped. A removed file keeps its space until they end."""

    def __init__(self) -> None:
        self._paths: dict[ref[mmap.mmap], Path] = {}

    def add(self, data: Data, path: Path) -> None:
        """Watch a mapping for as long as it lasts."""
        if isinstance(data, mmap.mmap):
            self._paths[ref(data, lambda dead: self._paths.pop(dead, None))] = path

    def release(self) -> None:
        """End those of removed files that only garbage refers to: an idle process never collects it."""
        if gone := [key for key, path in self._paths.copy().items() if not path.exists()]:
            gc.collect()
        for key in gone:
            self._paths.pop(key, None)


def publish(draft: Path, folder: Path) -> None:
    """Give a finished draft its name, unless the same text is there already."""
    if (folder / TEXT).exists() and all(_same_size(f, folder / f.name) for f in draft.iterdir()):
        return
    shutil.rmtree(folder, ignore_errors=True)
    sync_folder(draft)
    draft.rename(folder)
    sync_folder(folder.parent)


def link_files(source: Path, target: Path) -> None:
    """Give a folder hard links to all the files of another, or else to none. Locks are not shared."""
    if not source.is_dir():
        return
    try:
        target.mkdir(0o700, exist_ok=True)
        for name in os.listdir(source):  # noqa: PTH208
            if not name.endswith(".lock"):
                os.link(source / name, target / name)
        source.stat()  # It is renamed before any of its files is removed.
    except OSError:
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(0o700)


def remove_earlier(folder: Path) -> None:
    """Remove an index of a text's earlier version, without anyone seeing a part of it."""
    with suppress(OSError):
        shutil.rmtree(folder.rename(folder.with_name(f"removed-{folder.name}")))


def sweep(texts: Path, wanted: Container[str]) -> None:
    """Remove each folder that is neither wanted nor in use, such as a dead process's draft."""
    for folder in texts.iterdir() if texts.exists() else ():
        unwanted = _OURS.fullmatch(folder.name) and folder.name not in wanted
        if unwanted and remove_unless_locked(folder / TEXT):
            shutil.rmtree(folder, ignore_errors=True)
        elif _SCRATCH.fullmatch(folder.name):
            remove_scratch(folder)


def remove_scratch(path: Path) -> None:
    """Remove a scratch folder, unless the process that writes it is alive."""
    if remove_unless_locked(path.with_suffix(".pin")):
        shutil.rmtree(path.with_suffix(""), ignore_errors=True)


def _same_size(one: Path, other: Path) -> bool:
    return other.exists() and one.stat().st_size == other.stat().st_size


def sync_folder(folder: Path) -> None:
    """Make a folder's list of files survive a power cut."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
