"""The compound file (OLE) that holds Office files from before 2007 and Outlook's messages."""

import io
import struct
from typing import IO

import olefile  # type: ignore[import-untyped]

from rlm_core import File, check_cancelled

# Each sector is needed about once, so a file that needs more has sectors that lead in a circle.
_MOST_READINGS = 4


class CompoundFile:
    """Reads streams by name, in any case."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._ole = olefile.OleFileIO(_LimitedReader(file.stream))

    def names(self, *path: str) -> list[str]:
        """What a storage holds, in lower case. Without a path, that is the root."""
        entry = self._entry(path)
        return sorted(entry.kids_dict) if entry else []

    def read(self, *path: str) -> bytes:
        """A stream's bytes, or none if it is missing."""
        if (entry := self._entry(path)) is None or not entry.size:
            return b""
        # Not `openstream`, which searches a storage from its start for every name.
        data: bytes = self._ole._open(entry.isectStart, entry.size).read()  # noqa: SLF001
        if len(data) < entry.size:
            raise EOFError
        return data

    def _entry(self, path: tuple[str, ...]) -> olefile.olefile.OleDirectoryEntry | None:
        entry = self._ole.root
        for name in path:
            entry = entry and entry.kids_dict.get(name.lower())
        return entry


class _LimitedReader:
    def __init__(self, stream: IO[bytes]) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self._left = _MOST_READINGS * stream.seek(0, io.SEEK_END)
        self.closed = False
        stream.seek(0)

    def read(self, size: int) -> bytes:
        check_cancelled()
        self._left -= size
        if self._left < 0:
            raise ValueError("its sectors do not add up")
        return self._read(size)


def number(data: bytes, at: int = 0, size: int = 4) -> int:
    """An unsigned little-endian integer. Past the end of the data, it is 0."""
    return int.from_bytes(data[at : at + size], "little")


def numbers(data: bytes, count: int, at: int = 0) -> tuple[int, ...]:
    """So many unsigned integers of four bytes."""
    return struct.unpack_from(f"<{count}I", data, at)


def utf16(data: bytes) -> str:
    """Text as these formats store it."""
    return data.decode("utf-16-le", "replace")


def counted_text(data: bytes, at: int, size: int = 2) -> tuple[str, int]:
    """Text that follows its length, which takes `size` bytes; and where it ends."""
    end = at + size + 2 * number(data, at, size)
    return utf16(data[at + size : end]), end
