"""Images, and what is said of text that OCR read or could read."""

from collections.abc import Iterator
from itertools import groupby

from rlm_core import Extracted, File, Skipped, UnreadableError

from .hyphenation import dehyphenate

OCR_MARK = "[Read by OCR]"
OCR_LIMITS = "any writing there is too unclear, or in a script that the engine does not know"
INSTALL_OCR = "install the OCR plugin: `pip install ./plugins/ocr` in a checkout of rlm-framework"


def read(file: File) -> Iterator[Extracted | Skipped]:
    """The text in an image, with a page for each frame."""
    if not file.ocr:
        raise UnreadableError(f"image; to read its text, {INSTALL_OCR}")
    pages = file.ocr(file.stream.read())
    if not any(pages):
        raise UnreadableError(f"image in which OCR could read no text; {OCR_LIMITS}")
    marked = [text and f"{OCR_MARK}\n{text}" for text in pages]
    yield Extracted(dehyphenate(marked), paged=True, kind="text")
    faults = [ocr_fault(text) for text in pages]
    for fault in filter(None, dict.fromkeys(faults)):
        indexes = [index for index, found in enumerate(faults) if found == fault]
        yield Skipped(f"{fault}; {OCR_LIMITS}; {which_pages(indexes, len(pages))}")


def ocr_fault(text: str) -> str | None:
    """What to report of a page for which OCR gave this text, if anything."""
    if "\N{REPLACEMENT CHARACTER}" in text:
        return "pages that OCR could read only in part"
    return None if text else "pages on which OCR could read no text"


def which_pages(indexes: list[int], total: int) -> str:
    """Rising page indexes in the form "4 of 9 pages: 1-3, 7". A long list is cut short."""
    runs = [
        [n + 1 for _, n in run] for _, run in groupby(enumerate(indexes), lambda p: p[1] - p[0])
    ]
    ranges = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    listed = ", ".join(ranges[:12]) + " and more" * (len(ranges) > 12)
    return f"{len(indexes)} of {total} pages: {listed}"
