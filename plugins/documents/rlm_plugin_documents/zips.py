"""Zip archives."""

import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import IO
from zipfile import ZipFile, ZipInfo

from rlm_core import File, Member, Skipped, UnreadableError

from .streams import checked_stream, parsing

_ENCRYPTED, _UTF8 = 1, 1 << 11


def members(archive: ZipFile, file: File) -> Iterator[Member | Skipped]:
    """Every file in a zip, in the order in which they are stored."""
    file.expect(sum(not entry.is_dir() for entry in archive.infolist()))
    for entry in sorted(archive.infolist(), key=lambda entry: entry.header_offset):
        name = _name(entry)
        if name.endswith("/"):
            continue
        try:
            content = _open(archive, entry, name)
        except UnreadableError as error:
            yield Skipped(str(error), name)
        else:
            with content:
                yield Member(checked_stream(content, file, "this member"), name)


def _open(archive: ZipFile, entry: ZipInfo, name: str) -> IO[bytes]:
    mode = entry.external_attr >> 16
    if entry.flag_bits & _ENCRYPTED:
        raise UnreadableError("it is encrypted; unpack the archive with its password first")
    if stat.S_ISLNK(mode):
        raise UnreadableError("it is a link")
    if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
        raise UnreadableError("it is a device")
    if name.startswith("__MACOSX/"):
        raise UnreadableError("it is macOS metadata")
    with parsing("this member"):
        try:
            return archive.open(entry)
        except NotImplementedError:
            raise UnreadableError(
                f"its zip method {entry.compress_type} is not supported; unpack the archive first"
            ) from None


def _name(entry: ZipInfo) -> str:
    # Some Windows tools write backslashes, behind which a secret's name would go unnoticed.
    name = entry.filename.replace("\\", "/")
    if not entry.flag_bits & _UTF8:  # macOS writes UTF-8 without saying so.
        with suppress(UnicodeError):
            return name.encode("cp437").decode()
    return name
