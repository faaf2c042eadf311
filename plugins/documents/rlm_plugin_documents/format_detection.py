"""Telling by its content what a file is. Names are often wrong, and a pipe has none."""

# ruff: noqa: PLC0415

import re
from collections.abc import Iterator
from zipfile import ZipFile

from rlm_core import Extracted, File, Loaded, Member, Skipped, UnreadableError

from . import compression, tars, unsupported, zips
from .magic_bytes import BARE_WORKBOOK, CODECS, OLE, RTF, ZIP
from .streams import ENCRYPTED, check_size, head, parsing

_PACKAGE_TYPES = "[Content_Types].xml"
_USUAL_PARTS = ("word/document.xml", "xl/workbook.xml", "xl/workbook.bin", "ppt/presentation.xml")
_HTML = re.compile(
    rb"(?is)\s*(?><\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(?:!doctype html|html|head|meta|style|body|div|table)\b"
)


def read(file: File) -> Loaded:
    """What an archive or a binary document holds; None if it is neither."""
    start = head(file.stream, tars.HEADER)
    if tars.is_tar(start):
        return tars.members(file.stream, file)
    if start.startswith(ZIP):
        return _zip(file)
    if start.startswith(OLE):
        return _compound_file(file)
    codec = next((name for name, marks in CODECS.items() if start.startswith(marks)), None)
    return compression.contents(file, codec) if codec else None


def read_document(file: File) -> Loaded:
    """What a file with a document's name holds. Many an exported "workbook" is HTML or plain text."""
    if (contents := read(file)) is not None:
        return contents
    start = head(file.stream, 1 << 12)
    if start.startswith(BARE_WORKBOOK):
        from . import xls

        return xls.read(file, file.stream.read())
    if file.raw:
        return None
    from . import html_text, mime, rtf

    start = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \r\n")
    if start.startswith(RTF):
        return rtf.read(file)
    return html_text.read(file) if _HTML.match(start) else mime.read(file)


def _compound_file(file: File) -> Iterator[Extracted | Member | Skipped]:
    from . import doc, outlook, ppt
    from .ole import CompoundFile

    with parsing("the file"):
        names = (ole := CompoundFile(file)).names()
        if "encryptedpackage" in names:  # A .docx, .xlsx or .pptx with a password.
            raise UnreadableError(ENCRYPTED)
        if "worddocument" in names:
            yield from doc.read(ole)
        elif "powerpoint document" in names:
            yield from ppt.read(ole)
        elif "workbook" in names or "book" in names:
            from . import xls

            yield from xls.read(file, ole.read("Workbook") or ole.read("Book"))
        elif outlook.PROPERTIES in names:
            yield from outlook.read(ole)
        else:
            raise unsupported.compound_file(names)


def _zip(file: File) -> Iterator[Extracted | Member | Skipped]:
    with parsing("the file"), ZipFile(file.stream) as archive:
        if (document := _document(archive, file)) is None:
            yield from zips.members(archive, file)
        else:
            check_size(file, sum(entry.file_size for entry in archive.infolist()))
            yield from document


def _document(archive: ZipFile, file: File) -> Loaded:
    """The contents of a zip that is a document, not yet read; None for any other zip."""
    from . import epub, excel, odf_text, opendocument, powerpoint, word
    from .office_zip import OfficeZip

    office = OfficeZip(archive, file)
    media_type = opendocument.media_type(office)
    if reader := {
        "spreadsheet": opendocument.read,
        "text": odf_text.read_text,
        "presentation": odf_text.read_slides,
    }.get(media_type.removeprefix(opendocument.FAMILY).partition("-")[0]):
        return reader(office)
    if office.has(epub.CONTAINER) and (media_type or "epub").count("epub"):
        return epub.read(office)
    mains = office.related("", "officeDocument")
    mains += filter(office.has, _USUAL_PARTS if office.has(_PACKAGE_TYPES) else ())
    if mains and mains[0].endswith(".bin"):
        from . import xlsb

        return xlsb.read(office, mains[0])
    if mains and (root := office.root_tag(mains[0])) != "themeManager":
        readers = {"document": word.read, "workbook": excel.read, "presentation": powerpoint.read}
        if root not in readers:
            raise ValueError(f"its main part is an unknown <{root}>")
        return readers[root](office, mains[0])
    unsupported.refuse_package(office, media_type)
    return None
