"""Loaders for PDF, Office files, HTML, notebooks, SQLite and archives, each imported when needed."""

# ruff: noqa: PLC0415

import os
import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rlm_core import File, Loaded, hookimpl, is_source_tree, loads, repository_of

from .magic_bytes import CODECS, OLE, SQLITE, ZIP
from .streams import head

_MOST_NEIGHBOURS = 200


@hookimpl
def rlm_loaders() -> dict[str, Callable[[File], Loaded]]:
    """Declare the loaders."""
    return {
        loader.__name__: loader for loader in (pdf, image, office, html, notebook, sqlite, archive)
    }


@loads(".pdf", magic=[b"%PDF-"])
def pdf(file: File, /) -> Loaded:
    """Read a PDF page by page, with its tables, headings, comments and attached files."""
    from .pdf_text import read

    return read(file)


@loads(
    *".png .jpg .jpeg .tif .tiff .bmp .gif .webp".split(),
    magic=[
        *(b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", (8, b"WEBPVP8")),
        *(b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
        # BMP starts with "BM", as text may. So it is known by the sizes of its headers.
        *(
            (6, struct.pack("<3I", 0, 14 + size + palette, size))
            for size in (40, 108, 124)
            for palette in (0, 8, 12, 64, 1024)
        ),
    ],
)
def image(file: File, /) -> Loaded:
    """Read the text in an image, if an OCR engine is installed."""
    from .images import read

    return read(file)


@loads(*".docx .docm .dotx .xlsx .xlsm .xltx .xls .ods .pptx .pptm .ppsx .potx".split())
def office(file: File, /) -> Loaded:
    """Read Word, Excel and PowerPoint files, and OpenDocument spreadsheets."""
    from . import format_detection

    if head(file.stream, len(OLE)) != OLE:
        # Many an exported "workbook" is text, which the core then loads.
        return format_detection.read(file)
    from .xls import read

    return read(file)


@loads(".html", ".htm", ".xhtml")
def html(file: File, /) -> Loaded:
    """Read HTML as the text that a browser shows, unless it is source code or `raw` is set."""
    if file.raw or file.among_code or (file.path and _is_beside_code(file.path)):
        return None
    from .html_text import read

    return read(file)


def _is_beside_code(path: Path) -> bool:
    if repository_of(path.parent):
        return True
    with suppress(OSError), os.scandir(path.parent) as scan:
        return is_source_tree(item.name for item in islice(scan, _MOST_NEIGHBOURS))
    return False


@loads(".ipynb")
def notebook(file: File, /) -> Loaded:
    """Read the cells and text outputs of a Jupyter notebook, unless `raw` is set."""
    if file.raw:
        return None
    from .notebooks import read

    return read(file)


@loads(magic=[SQLITE])
def sqlite(file: File, /) -> Loaded:
    """Read each table of a SQLite database as JSON lines."""
    from .sqlite_tables import read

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
    """Read zip and tar archives, and files compressed with gzip, bzip2, xz or Zstandard."""
    from .format_detection import read

    return read(file)
