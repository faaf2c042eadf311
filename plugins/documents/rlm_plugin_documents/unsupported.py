"""Documents that are not read, each under its own name and with a way to convert it."""

from rlm_core import UnreadableError

from .office_zip import OfficeZip
from .opendocument import FAMILY

_TO_PDF = "export it as PDF from {}"
_VISIO = "a Visio drawing", _TO_PDF.format("Visio or LibreOffice")
_IWORK = {
    ".pages": ("an Apple Pages document", "export it as .docx from Pages or LibreOffice"),
    ".numbers": ("an Apple Numbers spreadsheet", "export it as .xlsx from Numbers or LibreOffice"),
    ".key": ("an Apple Keynote presentation", "export it as .pptx from Keynote or LibreOffice"),
}
_ANY_IWORK = "an Apple Pages, Numbers or Keynote document", "export it as .docx, .xlsx or .pptx"
# By a stream at the root of a compound file.
_STREAMS = {
    "visiodocument": _VISIO,
    "quill": ("a Publisher document", _TO_PDF.format("Publisher or LibreOffice")),
    "props9": (_PROJECT := ("a Microsoft Project plan", "export it as .xlsx from Project")),
    "props12": _PROJECT,
    "props14": _PROJECT,
    "hwpsummaryinformation": ("a Hangul (HWP) document", "save it as .docx from Hangul"),
    "perfectoffice_main": ("a WordPerfect document", "save it as .docx with LibreOffice"),
    "matost": ("a Microsoft Works document", "save it as .docx with LibreOffice"),
    "starwriterdocument": ("a StarOffice document", "save it as .odt with OpenOffice"),
    "pp40": ("a PowerPoint 4 presentation", "save it as .pptx with an older PowerPoint"),
    "drmcontent": ("protected by rights management", "save a copy without protection"),
    "catalog": ("a cache of thumbnails", "it holds no text"),
}
# By the kind of a package's main part.
_PARTS = {
    "document": _VISIO,
    "fixedrepresentation": ("an XPS document", "convert it to PDF with MuPDF's `mutool convert`"),
    "3dmodel": ("a 3MF model", "open it in a program for 3D printing"),
    "officeDocument": ("an Office theme", "open it in Office"),
}
_OPENDOCUMENT = {"graphics": "drawing", "base": "database"}


def compound_file(names: list[str]) -> UnreadableError:
    """The refusal of a compound file that holds those streams."""
    known = (_STREAMS.get(name.lstrip("\x01\x05\x09")) for name in names)
    other = "an OLE compound file of an unknown kind", _TO_PDF.format("the program that made it")
    return _refusal(*next(filter(None, known), other))


def refuse_package(office: OfficeZip, media_type: str) -> None:
    """Refuse a zip that is a document, as its members would be only packaging."""
    if media_type.startswith(FAMILY):
        kind = media_type.removeprefix(FAMILY).partition("-")[0]
        name = f"an OpenDocument {_OPENDOCUMENT.get(kind, kind)}"
        raise _refusal(name, _TO_PDF.format("LibreOffice"))
    if media_type.startswith("application/vnd.sun.xml."):
        raise _refusal("an OpenOffice.org 1 document", "save it as OpenDocument with LibreOffice")
    if media_type:
        program = _TO_PDF.format("the program that made it")
        raise _refusal(f"a document of the type {media_type}", program)
    for kind, found in _PARTS.items():
        if office.related("", kind):
            raise _refusal(*found)
    suffix = "." + office.file.source.lower().rpartition(".")[2]
    old = office.has("index.xml") and (suffix in _IWORK or office.has("buildVersionHistory.plist"))
    bundle = office.has("Index.zip") and office.has("Metadata/Properties.plist")
    if old or bundle or office.has("Index/Document.iwa") or office.has("index.apxl"):
        raise _refusal(*_IWORK.get(suffix, _ANY_IWORK))


def _refusal(name: str, advice: str) -> UnreadableError:
    return UnreadableError(f"it is {name}, which is not read; {advice}")
