"""PDF, through PDFium."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from rlm_core import Extracted, File, Skipped, UnreadableError, check_cancelled

from .hyphenation import dehyphenate
from .markdown import one_line, searchable
from .streams import parsing

# PDFium allows one thread at a time, even on different files. So everything is also closed while
# this is held, and nothing is left to the garbage collector.
_PDFIUM = threading.Lock()


def read(file: File) -> Iterator[Extracted | Skipped]:
    """The pages, and what has no text."""
    while not _PDFIUM.acquire(timeout=0.05):
        check_cancelled()
    try:
        with parsing("the PDF"), closing(_open(file)) as document:
            document.init_forms()
            pages = [_page(document, index) for index in range(len(document))]
            attachments = document.count_attachments()
    finally:
        _PDFIUM.release()
    if pages and all(page is None for page in pages):
        raise UnreadableError("every page of the PDF is damaged; get a fresh copy")
    if not any(pages):
        raise UnreadableError("the PDF has no text, so it is probably a scan; run OCR on it first")
    yield Extracted(map(searchable, dehyphenate([p or "" for p in pages])), paged=True, kind="text")
    for lack, reason in (("", "there is no text (scanned or blank)"), (None, "there is damage")):
        if numbers := [number for number, page in enumerate(pages, 1) if page == lack]:
            yield Skipped(f"{reason} on {len(numbers)} of {len(pages)} pages: {_ranges(numbers)}")
    if attachments:
        yield Skipped(f"the PDF has attached files ({attachments}); save them to load them")


def _open(file: File) -> Any:
    try:
        return pdfium.PdfDocument(file.stream)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("the PDF is encrypted; save a copy with no password") from None
        raise UnreadableError("it is damaged or not a PDF; get a fresh copy") from None


def _page(document: Any, index: int) -> str | None:
    """A page's text, or None if it is damaged."""
    check_cancelled()
    try:
        with closing(document[index]) as page, closing(page.get_textpage()) as text:
            return "\n".join([text.get_text_range(), *_annotations(document, page)]).strip()
    except pdfium.PdfiumError:
        return None


def _annotations(document: Any, page: Any) -> Iterator[str]:
    """Comments, and what was filled in on a form. Neither is part of the page's own text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind, form = raw.FPDFAnnot_GetSubtype(note), document.formenv
            if kind == raw.FPDF_ANNOT_WIDGET and form:
                if value := _string(raw.FPDFAnnot_GetFormFieldValue, form, note):
                    yield f"[{_string(raw.FPDFAnnot_GetFormFieldName, form, note)}: {value}]"
            elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
                value := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
            ):
                yield f"[Comment: {value}]"
        finally:
            raw.FPDFPage_CloseAnnot(note)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return one_line(bytes(buffer)[:-2].decode("utf-16-le", "replace"))


def _ranges(numbers: list[int]) -> str:
    """Rising numbers in the form "1-3, 7"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
