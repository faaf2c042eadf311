"""Telling by its first bytes what a binary file is. Names are often wrong, and a pipe has none."""

from collections.abc import Iterator
from zipfile import ZipFile

from rlm_core import Extracted, File, Loaded, Member, Skipped

from . import compression, tars, zips
from .magic_bytes import CODECS, ZIP
from .streams import check_size, head, parsing


def read(file: File) -> Loaded:
    """What an archive or an Office file holds; None if it is neither."""
    start = head(file.stream, tars.HEADER)
    if tars.is_tar(start):
        return tars.members(file.stream, file)
    if start.startswith(ZIP):
        return _zip(file)
    codec = next((name for name, marks in CODECS.items() if start.startswith(marks)), None)
    return compression.contents(file, codec) if codec else None


def _zip(file: File) -> Iterator[Extracted | Member | Skipped]:
    with parsing("the file"), ZipFile(file.stream) as archive:
        if (document := _document(archive, file)) is None:
            yield from zips.members(archive, file)
        else:
            check_size(file, sum(entry.file_size for entry in archive.infolist()))
            yield from document


def _document(archive: ZipFile, file: File) -> Loaded:
    """The contents of an Office file, not yet read; None for any other zip."""
    from . import excel, opendocument, powerpoint, word  # noqa: PLC0415
    from .office_zip import OfficeZip  # noqa: PLC0415

    office = OfficeZip(archive, file)
    if {"mimetype", "META-INF/manifest.xml"} <= set(archive.namelist()):
        with office.open("mimetype") as stream:
            if stream.read(100).startswith(b"application/vnd.oasis.opendocument.spreadsheet"):
                return opendocument.read(office)
    main = next(iter(office.related("", "officeDocument")), "")
    readers = {"word": word.read, "xl": excel.read, "ppt": powerpoint.read}
    reader = readers.get(main.partition("/")[0])
    return reader(office, main) if reader and main.endswith(".xml") else None
