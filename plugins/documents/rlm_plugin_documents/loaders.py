"""Which files each loader takes. A format's code is imported when a file needs it."""

# ruff: noqa: PLC0415

from rlm_core import File, Loaded, loads, repository_of

from .magic import CODECS, OLE, ZIP
from .streams import head


@loads(".pdf", magic=[b"%PDF-"])
def pdf(file: File, /) -> Loaded:
    """PDF, with its pages, comments and form fields."""
    from .pdf import read

    return read(file)


@loads(*".docx .docm .dotx .xlsx .xlsm .xltx .xls .ods .pptx .pptm .ppsx .potx".split())
def office(file: File, /) -> Loaded:
    """Word, Excel and PowerPoint files, and OpenDocument spreadsheets."""
    from . import containers

    if head(file.stream, len(OLE)) != OLE:
        # Many an exported "workbook" is text, which the core then loads.
        return containers.read(file)
    from .old_excel import read

    return read(file)


@loads(".html", ".htm", ".xhtml")
def html(file: File, /) -> Loaded:
    """HTML as readable text, unless it is in a git repository or `raw` is set."""
    if file.raw or (file.path and repository_of(file.path.resolve().parent)):
        return None
    from .webpages import read

    return read(file)


@loads(".ipynb")
def notebook(file: File, /) -> Loaded:
    """Jupyter notebooks: cells and text outputs, unless `raw` is set."""
    if file.raw:
        return None
    from .notebooks import read

    return read(file)


@loads(
    *".gz .bz2 .xz .zst .zip .tar .tgz .tbz .tbz2 .txz .tzst".split(),
    magic=[
        *ZIP,
        *(mark for marks in CODECS.values() for mark in marks),
        (257, b"ustar\0"),
        (257, b"ustar  \0"),
    ],
)
def archive(file: File, /) -> Loaded:
    """gzip, bzip2, xz, Zstandard, zip and tar."""
    from .containers import read

    return read(file)
