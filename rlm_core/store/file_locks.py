"""Marking a file as in use, in a way that ends when its process does, even by kill -9.

On POSIX that is a shared `flock`. Windows needs no lock: it will not remove an open file.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_SLOW_TO_FREE = 1 << 24


def open_private(path: Path, mode: str) -> BinaryIO:
    """Open a file unbuffered; a new one is readable by the user alone."""
    return open(path, mode, 0, opener=lambda name, flags: os.open(name, flags, 0o600))  # type: ignore[return-value]


@contextmanager
def locked(path: Path, mode: str = "rb") -> Iterator[BinaryIO]:
    """Keep a file from being removed. Raises `FileNotFoundError` if that comes too late."""
    with open_private(path, mode) as file:
        if sys.platform == "win32":
            yield file
            return
        fcntl.flock(file, fcntl.LOCK_SH)
        try:
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                raise FileNotFoundError(path)
            yield file
        finally:
            if not file.closed:  # A mapping has a copy of the descriptor, which keeps the lock.
                fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def exclusive(file: BinaryIO) -> Iterator[bool]:
    """Keep everyone else from a file that is `locked`. Tells whether that worked: nobody is using it.

    The shared lock is given up for a moment, so no sweep may be running.
    """
    if sys.platform == "win32":
        yield False
        return
    alone = False
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        alone = True
    try:
        yield alone and os.fstat(file.fileno()).st_nlink == 1
    finally:
        fcntl.flock(file, fcntl.LOCK_SH)


def remove_unless_locked(path: Path) -> bool:
    """Remove a file that nobody is using. Tells whether it is gone."""
    try:
        if sys.platform == "win32":
            path.unlink()
        else:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
                if os.fstat(file.fileno()).st_size > _SLOW_TO_FREE:
                    # The last close is what frees the blocks, and nobody need wait for that.
                    fcntl.flock(file, fcntl.LOCK_UN)
                    threading.Timer(0.01, os.close, [os.dup(file.fileno())]).start()
    except (BlockingIOError, PermissionError):
        return False
    except FileNotFoundError:
        pass
    return True
