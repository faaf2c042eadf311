"""Loaders for PDF, Office files, mail, HTML, notebooks, SQLite and archives, each imported when needed."""

# ruff: noqa: PLC0415

import os
import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rlm_core import File, Loaded, hookimpl, is_source_tree, loads, repository_of

from .magic_bytes import CODECS, MAIL, OLE, RTF, SQLITE, ZIP

_MOST_NEIGHBOURS = 200


@hookimpl
def rlm_loaders() -> dict[str, Callable[[File], Loaded]]:
    """Declare the loaders."""
    loaders = (pdf, image, office, html, notebook, sqlite, archive, mail)
    return {loader.__name__: loader for loader in loaders}


@loads(".pdf", magic=[b"%PDF-"])
def pdf(file: File, /) -> Loaded:
    """Read a PDF page by page, with its tables, headings, comments and attached files.

    A paragraph or a table's row becomes one line, and a sentence that runs over a page's end
    belongs to the page on which it starts. Formulas and flow charts may come out as table rows.
    Pages that are damaged, scanned or garbled are reported as skipped, unless an OCR engine reads
    them. A picture on a page that has text of its own is not read, and letters that a font maps to
    other plausible letters go unnoticed.
    """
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


@loads(
    *".docx .docm .dotx .doc .rtf .odt .ott .xlsx .xlsm .xltx .xlsb .xls .ods".split(),
    *".pptx .pptm .ppsx .potx .ppt .pps .odp .otp .epub .msg".split(),
    magic=[OLE, RTF, *ZIP],
)
def office(file: File, /) -> Loaded:
    """Read Word, Excel, PowerPoint, Outlook, OpenDocument, RTF and EPUB files.

    Documents become Markdown with their tables, tracked insertions, notes, comments, headers and
    footers, but without tracked deletions or link addresses. Struck-out text is marked `~~so~~`,
    except in sheets and `.ppt`. Each slide is a page. Embedded files are reported as skipped, and
    encrypted files and books with DRM are refused.

    Each sheet, even a hidden one, is a CSV document such as `sales.xlsx!/Q1`, with its comments in
    `sales.xlsx!/Q1/notes`. Numbers keep their currency and are never rounded to what the cell
    displays, and dates are in ISO form. A merged cell is repeated over its range where that changes
    no total.
    """
    from .format_detection import read_document

    return read_document(file)


@loads(".eml", ".emlx", ".mbox", ".mbx", ".mht", ".mhtml", magic=MAIL)
def mail(file: File, /) -> Loaded:
    """Read messages and mailboxes with their attachments, unless `raw` is set.

    It reads `.eml`, `.emlx`, mbox, Maildir and `.mht`. Each message is a document with its decoded
    headers and its body, and an attachment has a source such as `inbox.mbox!/7.eml!/offer.pdf`.
    Transport headers are dropped, and encrypted bodies are reported as skipped.
    """
    if file.raw:
        return None
    from .mime import read

    return read(file)


@loads(".html", ".htm", ".xhtml")
def html(file: File, /) -> Loaded:
    """Read HTML as the text that a browser shows, unless it is source code or `raw` is set.

    The result is Markdown without scripts, styles, comments or link addresses. HTML counts as
    source code in a git repository, and wherever there is a program for every five pages.
    """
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
    """Read each table of a SQLite database as JSON lines.

    A table has a source such as `shop.db!/orders`. The loader reads a private copy, with the
    committed rows of a `-wal` file beside it. It leaves out views, virtual tables and the contents
    of blobs, and refuses a database that is damaged, encrypted or in the middle of a write.
    """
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
    """Read zip and tar archives, and files compressed with gzip, bzip2, xz or Zstandard.

    Each member is read as a file in a folder would be, under a source such as `a.zip!/b.txt`.
    Nothing is extracted to a member's name. Links, devices, likely secrets and encrypted, damaged
    or Deflate64 members are reported as skipped.
    """
    from .format_detection import read

    return read(file)
