"""Reading compressed data, with failures put in plain words."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, cast

from rlm_core import File, LimitError, RLMError, UnreadableError, check_cancelled

ENCRYPTED = "it is encrypted; save a copy with no password"
BLOCK = 1 << 18

# Windows' numbers for the code pages that Python knows by another name.
_CODE_PAGES = {
    1200: "utf-16-le", 10000: "mac-roman", 10006: "mac-greek", 10007: "mac-cyrillic",
    10029: "mac-latin2", 20127: "ascii", 20866: "koi8-r", 21866: "koi8-u", 50220: "iso2022-jp",
    51932: "euc-jp", 51949: "euc-kr", 54936: "gb18030",
    **{28590 + part: f"iso8859-{part}" for part in range(1, 16)},
}  # fmt: skip


def head(stream: IO[bytes], size: int) -> bytes:
    """The first bytes of a stream, which is left at its start."""
    stream.seek(0)
    data = stream.read(size)
    stream.seek(0)
    return data


def code_page(number: int) -> str | None:
    """The codec for a Windows code page, if there is one."""
    with suppress(LookupError):
        return codecs.lookup(_CODE_PAGES.get(number, f"cp{number}")).name
    return None


def decode(file: File, data: bytes, charset: str | None = None) -> str:
    """Text inside a file, in its stated charset. Without a true one, it is read as a file would be."""
    with suppress(LookupError, ValueError):
        codec = codecs.lookup(charset or "ascii").name
        # Programs that state Latin-1 write its Windows form, with quotation marks and the euro.
        return data.decode("cp1252" if codec == "iso8859-1" else codec)
    return replace(file, stream=io.BytesIO(data)).text()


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
        cause = f" ({error})" if str(error) else ""
        raise UnreadableError(f"{what} is damaged{cause}; get a fresh copy") from error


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
