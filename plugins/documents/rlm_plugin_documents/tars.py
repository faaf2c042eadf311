"""Tar archives, read in one pass."""

import tarfile
from collections.abc import Iterator
from typing import IO, Self

from rlm_core import File, Member, Skipped, check_cancelled

from .streams import check_size, checked_stream, parsing

HEADER = tarfile.BLOCKSIZE


def is_tar(start: bytes) -> bool:
    """Whether data starts with a tar header. Its checksum tells, even in the oldest dialect."""
    try:
        tarfile.TarInfo.frombuf(start, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def members(stream: IO[bytes], file: File) -> Iterator[Member | Skipped]:
    """Every file in a tar, or in several that were joined. A damaged header is stepped over."""
    damaged = ended = False

    # tarfile passes over a bad or missing header in silence, and only here can that be seen.
    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            nonlocal damaged, ended
            try:
                header = super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                ended |= type(error).__name__ == "EOFHeaderError"
                damaged |= type(error).__name__ == "InvalidHeaderError"
                raise
            ended = False
            return header

    with (
        parsing("the tar archive"),
        tarfile.open(
            fileobj=stream, mode="r|", tarinfo=Header, ignore_zeros=True, encoding="utf-8"
        ) as archive,
    ):
        for entry in archive:
            check_cancelled()
            if entry.issym() or entry.islnk():
                yield Skipped(f"it is a link to {entry.linkname!r}", entry.name)
            elif entry.isdev():
                yield Skipped("it is a device or a pipe", entry.name)
            elif content := archive.extractfile(entry):
                with content:
                    data = checked_stream(content, file, "the tar archive")
                    yield Member(data, entry.name)
                    # Left to itself, tarfile skips the size that is claimed, even past the end.
                    while not entry.issparse() and data.read(1 << 20):
                        pass
                check_size(file, archive.offset)
    if damaged:
        yield Skipped("a header in the tar archive is damaged, so some members may be missing")
    elif not ended:
        yield Skipped("the tar archive is cut short, so some members may be missing")
