"""PDF: the text of each page as Markdown, OCR where there is none to trust, and attached files."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from unicodedata import normalize

from rlm_core import Block, Extracted, File, Member, Skipped, UnreadableError

from .hyphenation import dehyphenate
from .images import INSTALL_OCR, OCR_LIMITS, OCR_MARK, ocr_fault, which_pages
from .markdown import heading, with_pairs_joined
from .pdf_structure import heading_levels, join_over_page_ends, running_heads
from .pdf_workers import Page, Pdf, WorkerError, opened

_SCANNED, _GARBLED = "scanned pages or pictures", "pages whose text is garbled"
_DAMAGED, _FONTLESS = "damaged pages", "pages that are unreadable for want of a font"
_FOR_OCR = _SCANNED, _GARBLED
_STAMP = 60
_LOST = "\N{REPLACEMENT CHARACTER}"
_LOST_RUN, _WORD = re.compile(f"{_LOST}(?: ?{_LOST})+"), re.compile(r"\w+")
# Ligatures, Arabic letters in their joined forms, and radicals that stand in for Chinese characters.
_PRESENTATION_FORMS = re.compile("[\u2f00-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]+")
_MARKDOWN_SYNTAX = re.compile(r"#+(?: |\Z)|```|~~~|(?:=+|--+)\Z")


def read(file: File) -> Iterator[Extracted | Member | Skipped]:
    """The pages, what could not be read of them, and the attached files."""
    with opened(file) as pdf:
        pages = [pdf.pages.get(index) for index in range(pdf.count or 0)]
        if pages and not pdf.pages:
            raise UnreadableError("every page of the PDF is damaged; get a fresh copy")
        faults, recognised = _recognise(pdf, pages, file)
        texts, kind = _texts(pages, pdf.outline, recognised)
        reasons = [_reason(fault, indexes, len(pages)) for fault, indexes in faults.items()]
        members = list(_attachments(pdf))
    if any(texts):
        yield Extracted(dehyphenate(texts), paged=True, kind=kind)
    elif not members:
        raise UnreadableError(". ".join(reasons) or "the PDF has no text; its pages are blank")
    yield from map(Skipped, reasons)
    yield from members


def _recognise(
    pdf: Pdf, pages: list[Page | None], file: File
) -> tuple[dict[str, list[int]], dict[int, str]]:
    """The pages that stay unread, by fault, and the text of those that OCR read."""
    faults: defaultdict[str, list[int]] = defaultdict(list)
    recognised = {}
    for index, fault in _faults(pages):
        if fault in _FOR_OCR and file.ocr:
            try:
                image = pdf.call("pdf_media", "render", index)
            except WorkerError:
                faults[_DAMAGED].append(index)
                continue
            if text := "\n".join(file.ocr(image)):
                recognised[index] = text
            if missed := ocr_fault(text):
                faults[missed].append(index)
        else:
            faults[fault].append(index)
    return faults, recognised


def _faults(pages: list[Page | None]) -> Iterator[tuple[int, str]]:
    """Each page whose own text is not all that it says, and why."""
    lengths = defaultdict(list)
    for page in pages:
        if page and page.picture:
            lengths[page.picture].append(sum(len(block.text) for block in page.blocks))
    # A picture that lies behind the text of several pages, as on slides, is their background.
    scans = {key for key, found in lengths.items() if not found[1:] or max(found) < _STAMP}
    for index, page in enumerate(pages):
        if page is None:
            yield index, _DAMAGED
        elif page.garbled:
            yield index, _FONTLESS if page.fontless else _GARBLED
        elif page.picture in scans:
            yield index, _SCANNED


def _reason(fault: str, indexes: list[int], total: int) -> str:
    advice = {_FONTLESS: "get a copy that includes its fonts", _DAMAGED: "get a fresh copy"}.get(
        fault, f"to read them, {INSTALL_OCR}" if fault in _FOR_OCR else OCR_LIMITS
    )
    return f"{fault}; {advice}; {which_pages(indexes, total)}"


def _texts(
    pages: list[Page | None], outline: list[tuple[int, int, str]], recognised: dict[int, str]
) -> tuple[list[str], str]:
    """The text of each page, and its content type."""
    blocks = [_readable(page, recognised.get(at)) if page else [] for at, page in enumerate(pages)]
    running = running_heads(blocks)
    levels = heading_levels(blocks, outline, running)
    join_over_page_ends(blocks, running - levels.keys(), levels.keys())
    texts = []
    for index, page in enumerate(pages):
        lines = [OCR_MARK, *recognised[index].splitlines()] if index in recognised else []
        start = len(lines)
        lines += [block.text for block in blocks[index]] + (page.notes if page else [])
        for at, line in enumerate(lines if levels else ()):
            if level := levels.get((index, at - start)):
                lines[at] = heading(level, line.replace("|", " "))
            elif _MARKDOWN_SYNTAX.match(line):
                lines[at] = f"\\{line}"
        texts.append(_plain("\n".join(filter(None, lines))))
    return texts, "markdown" if levels else "text"


def _readable(page: Page, recognised: str | None) -> list[Block]:
    """The blocks of a page's own text, without what is garbled or what OCR has read as well."""
    blocks = page.blocks
    if page.garbled:
        blocks = [block._replace(text=_LOST_RUN.sub(_LOST, block.text)) for block in blocks]
        blocks = [block for block in blocks if _worth_keeping(block.text, bool(recognised))]
    if recognised:
        seen = set(_WORD.findall(recognised))
        blocks = [block for block in blocks if not seen.issuperset(_WORD.findall(block.text))]
    return blocks


def _worth_keeping(text: str, recognised: bool) -> bool:
    """Text with many holes is gibberish between them. After OCR, one hole is too many."""
    most = 0 if recognised else max(2, len(text) // 12)
    return text.count(_LOST) <= most and bool(_WORD.search(text))


def _plain(text: str) -> str:
    """Text with the characters that people type, and so search for."""
    if text.isascii():
        return text
    text = (
        with_pairs_joined(text).replace("\xa0", " ").replace("\u2010", "-").replace("\u2011", "-")
    )
    return _PRESENTATION_FORMS.sub(lambda found: normalize("NFKC", found[0]), text)


def _attachments(pdf: Pdf) -> Iterator[Member | Skipped]:
    pinned = sorted(index for index, page in pdf.pages.items() if page.has_files)
    try:
        files = pdf.call("pdf_media", "attachments", pinned) if pdf.attachments or pinned else []
    except WorkerError:
        yield Skipped("its attached files are damaged or too large; save them to load them")
        return
    for path, data in files:
        name = path.replace("\\", "/") or "attachment"
        yield Member(io.BytesIO(data), name) if data else Skipped("it is empty or damaged", name)
