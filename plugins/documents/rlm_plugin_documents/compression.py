"""gzip, bzip2, xz and Zstandard."""

import bz2
import gzip
import io
import lzma
import sys
from collections.abc import Callable, Iterator
from typing import IO

from rlm_core import File, Member, Skipped

from . import tars
from .streams import checked_stream


def _zstd(stream: IO[bytes]) -> io.BufferedIOBase:
    if sys.version_info >= (3, 14):
        from compression import zstd  # noqa: PLC0415
    else:
        from backports import zstd  # noqa: PLC0415

    # Large dumps are made with `zstd --long`, whose window is refused by default.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdFile(stream, options={window: window.bounds()[1]})


# Each reads any number of frames, one after another.
_READERS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    "gzip": lambda stream: gzip.GzipFile(fileobj=stream, mode="rb"),
    "bzip2": bz2.BZ2File,
    "xz": lzma.LZMAFile,
    "Zstandard": _zstd,
}


def contents(file: File, codec: str) -> Iterator[Member | Skipped]:
    """The file without its compression or, if that is a tar, its members."""
    what, size = f"the {codec} data", file.stream.seek(0, io.SEEK_END)
    file.stream.seek(0)
    with _READERS[codec](file.stream) as stream:
        start = checked_stream(stream, file, what).read(tars.HEADER)
    file.stream.seek(0)
    with _READERS[codec](file.stream) as stream:
        plain = checked_stream(stream, file, what)
        yield from tars.members(plain, file) if tars.is_tar(start) else [Member(plain)]
    # The readers of bzip2 and xz take a damaged frame, unless it is the first, for the file's end.
    if file.stream.tell() < size:
        yield Skipped(f"the rest of {what} is damaged; get a fresh copy")
