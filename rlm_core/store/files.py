"""The folders that hold text: `texts/HASH/` has `text`, maybe `origins`, and plugins' indexes.

A folder is written under a temporary name, synced and renamed. Folders are made, renamed and
swept only inside a catalog transaction, which keeps those steps apart across processes.
"""

import mmap
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Container
from pathlib import Path
from typing import BinaryIO

from ..text.corpus import Corpus
from ..text.index import Data
from .pins import remove_unless_pinned

TEXT, ORIGINS, DRAFT = "text", "origins", "draft-"
_OURS = re.compile(rf"[0-9a-f]{{32}}|{DRAFT}[0-9a-f]{{32}}")


def map_file(file: BinaryIO) -> Data:
    """A read-only mapping that outlives the file object."""
    empty = os.fstat(file.fileno()).st_size == 0
    return b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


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


def index_folder(corpus: Corpus, name: str, build: Callable[[Path], None]) -> Path:
    """A folder that `build` fills once for this text, and that is deleted with the text.

    Put a version in `name`. The index serves every view of the text, so `build` should cover
    `corpus.complete()`.
    """
    if corpus.path is None:
        raise ValueError("an index needs a stored context")
    folder = corpus.path.with_name(f"index-{name}")
    if not folder.exists():
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder.parent) as scratch:
            draft = Path(scratch, name)
            draft.mkdir(0o700)
            build(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another process was quicker.
                    raise
    return folder


def _same_size(one: Path, other: Path) -> bool:
    return other.exists() and one.stat().st_size == other.stat().st_size


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
