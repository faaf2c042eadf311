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
INCREMENTAL, EARLIER = "index-incremental-", "earlier-"
_OURS = re.compile(rf"[0-9a-f]{{32}}|{DRAFT}[0-9a-f]{{32}}")
_SCRATCH = re.compile(r"scratch-[0-9a-f]{32}(\.pin)?")
_INHERITED = re.compile(rf"{EARLIER}(.+)|{INCREMENTAL}(.+)\.\w+")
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

    def forget(self, path: Path) -> None:
        """Stop watching the mappings of a file that lives on under another name."""
        self._paths = {key: own for key, own in self._paths.copy().items() if own != path}

    def release(self) -> None:
        """End those of removed files that only garbage refers to: an idle process never collects it."""
        if gone := [key for key, path in self._paths.copy().items() if not path.exists()]:
            gc.collect()
        for key in gone:
            self._paths.pop(key, None)


def publish(draft: Path, folder: Path, *, durable: bool) -> None:
    """Give a finished draft its name, unless the same text is there already.

    A text with a second link is left over from an append that was never committed.
    """
    own = [file for file in draft.iterdir() if file.is_file()]
    if all(_same_size(f, folder / f.name) for f in own) and (folder / TEXT).stat().st_nlink == 1:
        return
    if folder.exists():
        for file in own:
            file.replace(folder / file.name)
    else:
        draft.rename(folder)
    if durable:
        sync_folder(folder)
        sync_folder(folder.parent)


def cut_back(path: Path, size: int) -> None:
    """Shorten a text to the size that it had, with the line feed that every text ends in."""
    if path.stat().st_size > size > 0:
        with path.open("r+b") as file:
            file.seek(size - 1)
            file.write(b"\n")
            file.truncate()


def inherit_indexes(old: Path, draft: Path) -> None:
    """Let a text's incremental indexes start from those of its earlier version."""
    found = sorted(os.listdir(old))  # noqa: PTH208 - A finished index sorts after an earlier one.
    latest = {match[1] or match[2]: n for n in found if (match := _INHERITED.fullmatch(n))}
    for name, folder in latest.items():
        link_files(old / folder, draft / f"{EARLIER}{name}")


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


def disk_usage(folder: Path) -> tuple[float, int]:
    """When a text was last opened, and its bytes on disk with its indexes."""
    with suppress(FileNotFoundError):
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        return folder.stat().st_mtime, size
    return 0, 0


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
