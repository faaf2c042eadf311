"""Reading compressed data, with failures put in plain words."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from rlm_core import File, LimitError, RLMError, UnreadableError, check_cancelled

ENCRYPTED = "it is encrypted; save a copy with no password"
BLOCK = 1 << 18


def head(stream: IO[bytes], size: int) -> bytes:
    """The first bytes of a stream, which is left at its start."""
    stream.seek(0)
    data = stream.read(size)
    stream.seek(0)
    return data


def check_size(file: File, size: int) -> None:
    """Refuse a file that grows to `size`, if that is more than it may."""
    if size > file.most_bytes:
        raise LimitError(
            f"it expands to over {file.most_bytes:,} bytes; RLM_MAX_EXPANSION sets this limit"
        )


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Report a library's failure as damage to `what`. Bad bytes make them raise almost anything."""
    try:
        yield
    except RLMError:
        raise
    except Exception as error:
        if isinstance(error, EOFError) or str(error) == "unexpected end of data":  # From tarfile.
            raise UnreadableError(f"{what} is cut short; get a complete copy") from error
        raise UnreadableError(f"{what} is damaged ({error}); get a fresh copy") from error


def checked_stream(stream: io.BufferedIOBase | IO[bytes], file: File, what: str) -> IO[bytes]:
    """The stream, raising only UnreadableError or LimitError. After one, it always does."""
    return cast("IO[bytes]", _CheckedStream(stream, file, what))


class _CheckedStream(io.BufferedIOBase):
    def __init__(self, stream: io.BufferedIOBase | IO[bytes], file: File, what: str) -> None:
        self._stream, self._file, self._what = stream, file, what
        self._size = 0
        self._failure: UnreadableError | None = None

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if self._failure:  # A decompressor that has failed may go on with wrong bytes.
            raise self._failure
        try:
            with parsing(self._what):
                data = self._stream.read(-1 if size is None else size)
        except UnreadableError as error:
            self._failure = error
            raise
        self._size += len(data)
        check_cancelled()
        check_size(self._file, self._size)
        return data
