"""A full disk: telling it from other failures, and the space that is held back for it."""

import errno
import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from ..errors import StoreError
from .file_locks import open_private

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STEP, _MOST = 1 << 18, 1 << 26


def store_error(folder: Path, cause: object) -> StoreError:
    """The error for a failure of a store's disk."""
    return StoreError(
        f"Cannot use the store in {folder}: {cause}. What it held is unchanged. "
        "Free some space or fix the folder's permissions, or set RLM_DATA_DIR."
    )


def lack_of_space(error: BaseException | None) -> BaseException | None:
    """The failure to write that lies behind an error, however that was wrapped, if one does."""
    while error is not None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return error
        if isinstance(error, OSError) and error.errno in _FULL:
            return error
        error = error.__cause__ or error.__context__
    return None


def reserve_space(reserve: Path, size: int) -> None:
    """Make a file of somewhat over `size` bytes, up to a limit, or as much of it as there is room for."""
    wanted = min((size // _STEP + 2) * _STEP, _MOST)
    with suppress(OSError), open_private(reserve, "ab") as file:
        if (held := file.tell()) > wanted:
            file.truncate(wanted)
        for start in range(held, wanted, _STEP):
            file.write(os.urandom(min(_STEP, wanted - start)))  # Zeros might be compressed away.
