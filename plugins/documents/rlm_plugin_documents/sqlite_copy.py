"""A private copy of a SQLite database. Even to read one, SQLite may write beside it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rlm_core import File, Skipped, UnreadableError, check_cancelled

from .magic_bytes import SQLITE
from .streams import BLOCK, check_size, head

_UNFINISHED_JOURNAL = b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
_WAL_HEADER = 32
_WAL_UNSEEN = (
    "any rows that are still in its -wal file, which is not read from an archive or a pipe; "
    "to include them, load the database from a folder that has both files"
)


def copy_database(file: File, target: Path) -> list[Skipped]:
    """Copy a database with its write-ahead log, and tell what the copy may lack."""
    uses_wal = head(file.stream, 19)[18:] == b"\2"
    _copy(file, file.stream, target)
    if not _is_on_disk(file):
        return [Skipped(_WAL_UNSEEN)] * uses_wal
    # A journal is never copied: it can name any other file, which SQLite would then delete.
    with _beside(file, "-journal") as journal:
        if journal and journal.read(len(_UNFINISHED_JOURNAL)) == _UNFINISHED_JOURNAL:
            raise UnreadableError(
                "its -journal file shows an unfinished write; wait for that to end, or open the "
                "database with SQLite to undo it"
            )
    if uses_wal:
        file.watch(Path(f"{file.path}-wal"))
    with _beside(file, "-wal") as wal:
        if wal:
            header, copy = head(wal, _WAL_HEADER), Path(f"{target}-wal")
            _copy(file, wal, copy)
            # The log starts afresh only once the database has all that was in it.
            if head(wal, _WAL_HEADER) != header:
                copy.unlink()
    return []


def _is_on_disk(file: File) -> bool:
    """Whether `file.path` is the database itself, and not an archive that holds it."""
    with _beside(file, "") as outer:
        return outer is not None and outer.read(len(SQLITE)) == SQLITE


@contextmanager
def _beside(file: File, suffix: str) -> Iterator[IO[bytes] | None]:
    """The file whose name is that of `file.path` and a suffix, if there is one."""
    path = Path(f"{file.path}{suffix}")
    if file.path is None or not os.path.lexists(path):
        yield None
        return
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise OSError(0, "it is a symbolic link or a special file")
        flags = getattr(os, "O_NOFOLLOW", 0)
        stream = open(path, "rb", 0, opener=lambda name, mode: os.open(name, mode | flags))  # noqa: SIM115
    except OSError as error:
        raise UnreadableError(
            f"{path.name} cannot be read ({error.strerror}); load a copy made with SQLite's .backup"
        ) from error
    with stream:
        yield stream


def _copy(file: File, stream: IO[bytes], target: Path) -> None:
    with target.open("wb") as copy:
        while block := stream.read(BLOCK):
            check_cancelled()
            check_size(file, copy.tell() + len(block))
            copy.write(block)
