"""The folders that hold text: `texts/HASH/` has `text`, maybe `origins`, and plugins' indexes.

A folder is written under a temporary name, synced and renamed. Folders are made, renamed and
swept only inside a catalog transaction, which keeps those steps apart across processes.
An index is built with no transaction, so its scratch folder has a pin that is made before it.
"""

import gc
import mmap
import os
import re
import shutil
import sys
import traceback
import uuid
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from weakref import ref

from ..text.corpus import Corpus
from ..text.line_index import Data
from .disk_space import lack_of_space, store_error
from .file_locks import pinned, remove_unless_pinned

TEXT, ORIGINS, DRAFT = "text", "origins", "draft-"
_OURS = re.compile(rf"[0-9a-f]{{32}}|{DRAFT}[0-9a-f]{{32}}")
_SCRATCH = re.compile(r"scratch-[0-9a-f]{32}(\.pin)?")
_NO_ROOM, _WORTH_MAPPING = 1 << 20, 1 << 16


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
    _sync_folder(draft)
    draft.rename(folder)
    _sync_folder(folder.parent)


def sweep(texts: Path, wanted: Container[str]) -> None:
    """Remove each folder that is neither wanted nor in use, such as a dead process's draft."""
    for folder in texts.iterdir() if texts.exists() else ():
        unwanted = _OURS.fullmatch(folder.name) and folder.name not in wanted
        if unwanted and remove_unless_pinned(folder / TEXT):
            shutil.rmtree(folder, ignore_errors=True)
        elif _SCRATCH.fullmatch(folder.name):
            _remove_scratch(folder)


def index_folder(corpus: Corpus, name: str, build: Callable[[Path], None]) -> Path:
    """A folder that `build` fills once for this text, and that is deleted with the text.

    Put a version in `name`. The index serves every view of the text, so `build` should cover
    `corpus.complete()`.
    """
    if corpus.path is None:
        raise ValueError("an index needs a stored context")
    folder = corpus.path.with_name(f"index-{name}")
    if folder.exists():
        return folder
    texts = folder.parent.parent
    with ExitStack() as stack:
        try:
            build(draft := stack.enter_context(_scratch(texts)))
            _install(draft, folder)
        except Exception as error:
            # A library that writes in threads of its own may not pass on why they failed.
            full = shutil.disk_usage(texts).free < _NO_ROOM
            traceback.clear_frames(error.__traceback__)  # They keep the builder's files open.
            if (cause := lack_of_space(error)) or full:
                raise store_error(texts.parent, cause or "no space for an index") from error
            raise
    return folder


@contextmanager
def _scratch(texts: Path) -> Iterator[Path]:
    """A private folder, which a sweep removes if this process dies."""
    with ExitStack() as stack:
        while True:
            folder = texts / f"scratch-{uuid.uuid4().hex}"
            stack.callback(_remove_scratch, folder)
            with suppress(FileNotFoundError):  # A sweep came between making the pin and holding it.
                stack.enter_context(pinned(folder.with_suffix(".pin"), "wb"))
                break
            texts.stat()
        folder.mkdir(0o700)
        yield folder


def _remove_scratch(path: Path) -> None:
    if remove_unless_pinned(path.with_suffix(".pin")):
        shutil.rmtree(path.with_suffix(""), ignore_errors=True)


def _install(draft: Path, folder: Path) -> None:
    for path in filter(Path.is_file, draft.rglob("*")):
        with suppress(FileNotFoundError), path.open("r+b") as file:
            os.fsync(file)
    _sync_folder(draft)
    try:
        draft.rename(folder)
    except OSError:
        if not folder.exists():  # Otherwise another process was quicker.
            raise


def _same_size(one: Path, other: Path) -> bool:
    return other.exists() and one.stat().st_size == other.stat().st_size


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
