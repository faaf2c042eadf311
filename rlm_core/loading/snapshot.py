"""Reading one version of a file that something else may be writing."""

import io
import os
import time
from contextlib import suppress
from typing import IO, Any

import xxhash

from ..store.staleness import settled_stat, stamp_of

_SMALL, _READ_AT_ONCE = 1 << 16, 1 << 20
_FRESH_SECONDS, _QUIET_SECONDS, _MOST_PAUSES = 1.0, 0.1, 10


def read_if_small(path: str) -> tuple[bytes, str] | None:
    """The bytes and stamp of a small file that nothing has written lately; None for any other."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        stat = os.fstat(file.fileno())
        if 0 < stat.st_size < _READ_AT_ONCE and time.time() - stat.st_ctime > _FRESH_SECONDS:
            data, stamp = file.read(stat.st_size), stamp_of(stat)
            if len(data) == stat.st_size and stamp_of(os.fstat(file.fileno())) == stamp:
                return data, stamp
    return None


class FileSnapshot:
    """A file as it is now. After reading `stream`, ask whether that `is_consistent`: all one version.

    For most files an unchanged stamp proves it. If one is `suspect`, or has just been written, what
    was read is compared with a second reading, so that a log may grow meanwhile.
    """

    def __init__(self, file: io.FileIO, *, suspect: bool) -> None:
        self._file, self._stat = file, settled_stat(file.fileno())
        self.stamp, self.size = stamp_of(self._stat), self._stat.st_size
        self._suspect = suspect or 0 <= time.time() - self._stat.st_ctime < _FRESH_SECONDS
        self._start = _BoundedReader(file, self.size, hashing=self._suspect)
        self.grew = self.rewritten = False

    def stream(self) -> IO[bytes]:
        """Its bytes, up to the end that it had: a reader must not chase a writer."""
        if not self.size:  # The kernel's own files, as under /proc, have text but no size.
            self._file.seek(0)
            return io.BytesIO(self._file.readall())
        self._start.seek(0)
        # Its start is read several times, to tell its format and its encoding.
        if self.size <= _SMALL:
            return io.BytesIO(self._start.readall())
        return io.BufferedReader(self._start)

    def is_consistent(self) -> bool:
        """Whether nothing that was read has changed. Sets `grew` and `rewritten`."""
        same = self._start.reads_the_same()
        now = os.fstat(self._file.fileno())
        self.grew = now.st_size > self.size
        written = (now.st_size, now.st_mtime_ns) != (self.size, self._stat.st_mtime_ns)
        self.rewritten = not same or (written and not self.grew)
        compared = self._suspect and self.size
        return not self.rewritten if compared else stamp_of(now) == self.stamp

    def await_writer(self) -> None:
        """Give whatever is rewriting the file a moment to finish."""
        for _ in range(_MOST_PAUSES if self.rewritten else 0):
            before = stamp_of(os.fstat(self._file.fileno()))
            time.sleep(_QUIET_SECONDS)
            if stamp_of(os.fstat(self._file.fileno())) == before:
                return


class _BoundedReader(io.RawIOBase):
    """The first `size` bytes of a file, maybe `hashing` a hash of each part that is read."""

    def __init__(self, file: io.FileIO, size: int, *, hashing: bool) -> None:
        self._file, self._size, self._at, self._hashing = file, size, 0, hashing
        self._parts: set[tuple[int, int, int]] = set()

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """It outlives any one stream over it."""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._size)[whence]) < 0:
            raise OSError("a position before the file's start")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)[: max(0, self._size - self._at)]
        self._file.seek(self._at)
        count = self._file.readinto(view) or 0
        if view and self._hashing:
            self._parts.add((self._at, len(view), xxhash.xxh3_64_intdigest(view[:count])))
        self._at += count
        return count

    def readall(self) -> bytes:
        whole = b""
        while self._at < self._size and (more := self.read(self._size - self._at)):
            whole += more
        return whole

    def reads_the_same(self) -> bool:
        for at, length, digest in sorted(self._parts):
            self._file.seek(at)
            if xxhash.xxh3_64_intdigest(self._file.read(length) or b"") != digest:
                return False
        return True
