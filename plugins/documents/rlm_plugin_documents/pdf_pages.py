"""Reading a PDF's pages with PDFium, in a worker process.

There are millions of characters in a folder of reports, so no Python runs for each of them: PDFium
is called through `map`, and NumPy finds the gaps.
"""

import ctypes
import os
import re
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from itertools import repeat
from math import hypot
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # More threads would only slow each worker's start.

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from rlm_core import Fragment, lay_out

_LOST = 0xFFFD
_BOLD = re.compile(rb"(?i)bold|black|heavy|demi|-medi|bx\d")
# TeX's bitmap fonts state no Unicode. Their letters have ASCII codes, and their ligatures these.
_TEX_LIGATURES = [*range(11, 16), *range(27, 32)]
_STAMP_CHARACTERS = 600
_CHUNK = 4096


def read_pages(path: str, first: int, step: int, seconds: float) -> tuple[Any, ...] | int:
    """Every `step`th page from `first` on, until `seconds` have passed; or PDFium's error code.

    A damaged page is None. After the pages come their total, the number of attached files, and the
    outline, which is read only if `first` is 0 or lies beyond the end.
    """
    _fonts().missing = False
    try:
        document = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        return int(error.err_code or 0)
    with closing(document):
        document.init_forms()
        deadline, pages = time.monotonic() + seconds, []
        for index in range(first, len(document), step):
            try:
                with closing(document[index]) as page:
                    pages.append(_page(document, page))
            except pdfium.PdfiumError:
                pages.append(None)
            if time.monotonic() >= deadline:
                break
        outline = [] if 0 < first < len(document) else list(_outline(document))
        return pages, len(document), document.count_attachments(), outline


def _outline(document: Any) -> Iterator[tuple[int, int, str]]:
    for entry in document.get_toc():
        if (target := entry.get_dest()) and (index := target.get_index()) is not None:
            yield index, entry.level + 1, _string(raw.FPDFBookmark_GetTitle, entry)


def _page(document: Any, page: Any) -> tuple[Any, ...]:
    """The fields of a `Page`."""
    if _fonts().missing:
        _widen_missing_glyphs(page)
    with closing(page.get_textpage()) as layer:
        codes, garbled = _characters(layer)
        blocks = lay_out(list(_fragments(layer, codes)))
    length = sum(len(block.text) for block in blocks)
    picture = _picture(page, length) if length < _STAMP_CHARACTERS else 0
    notes, files = _annotations(document, page)
    return [tuple(block) for block in blocks], notes, garbled, picture, files


@cache
def _fonts() -> Any:
    """PDFium's source of system fonts. `missing` says that it was asked for one of another script."""

    class Fonts(pdfium.PdfSysfontBase):  # type: ignore[misc]
        missing = False

        def MapFont(self, _: Any, weight: int, italic: int, charset: int, *others: Any) -> Any:  # noqa: N802
            self.missing |= charset > raw.FXFONT_SYMBOL_CHARSET
            return self.default.MapFont(self.default, weight, italic, charset, *others)

    fonts = Fonts()
    fonts.setup()
    return fonts


def _widen_missing_glyphs(page: Any) -> None:
    """PDFium drops text that has no width, as when this machine lacks its font. A stroke has some."""
    for item in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        left, _, right, _ = item.get_bounds()
        if right - left < 0.01:
            raw.FPDFTextObj_SetTextRenderMode(item, raw.FPDF_TEXTRENDERMODE_STROKE)
            raw.FPDFPageObj_SetStrokeWidth(item, 1)
            raw.FPDFPageObj_Transform(item, 1, 0, 0, 1, 0, 0)


@cache
def _unchecked(name: str) -> Any:
    """A PDFium function that is four times as quick, because ctypes does not convert its arguments."""
    address: Any = ctypes.cast(getattr(raw, name), ctypes.c_void_p).value
    function = ctypes.PYFUNCTYPE(ctypes.c_int)(address)
    function.argtypes = None  # type: ignore[assignment]
    return function


def _for_each(name: str, layer: Any, indexes: Any, *others: Any) -> Iterator[int]:
    return map(_unchecked(name), repeat(ctypes.byref(layer.raw.contents)), indexes, *others)


def _characters(layer: Any) -> tuple[Any, bool]:
    """The code point of each character, and whether words are lost because theirs is unknown."""
    count = layer.count_chars()
    codes = np.frombuffer(bytearray(layer.get_text_range().encode("utf-32-le")), np.uint32)
    if len(codes) != count:  # The text leaves out control codes.
        codes = np.fromiter(_for_each("FPDFText_GetUnicode", layer, range(count)), np.uint32)
        for index in np.flatnonzero(codes == 2).tolist():
            codes[index] = 0xFFFE if raw.FPDFText_IsHyphen(layer, index) else 2
    codes[codes == 0xFFFE] = ord("-")
    lost = (codes < 32) & (codes != 9) & (codes != 10) & (codes != 13)
    lost |= (codes >= 0x7F) & (codes < 0xA0) | (codes == _LOST) | (codes > 0x10FFFF)
    if any(_for_each("FPDFText_HasUnicodeMapError", layer, range(0, count, 1 + count // 300))):
        # For want of Unicode, these have the font's own codes. Some fonts use ASCII for those.
        unmapped = np.fromiter(_for_each("FPDFText_HasUnicodeMapError", layer, range(count)), bool)
        if _reads_as_ascii(codes[unmapped]):
            ligatures = unmapped & np.isin(codes, _TEX_LIGATURES)
            codes[ligatures] = 0xFB00 + (codes[ligatures] - 11) % 16
            lost = (lost | unmapped & (codes > 126)) & ~ligatures
        else:
            lost |= unmapped
    private = (codes >= 0xE000) & (codes < 0xF900) | (codes >= 0xF0000)
    garbled = _words_are_lost(codes, lost | private)
    codes[lost | private & garbled] = _LOST
    return codes, garbled


def _reads_as_ascii(codes: Any) -> bool:
    """Whether codes are mostly those of small letters and digits, which glyph numbers are not."""
    text = codes.clip(0, 255).astype(np.uint8).tobytes()
    return len(re.findall(rb"[a-z\d., ]", text)) > 0.7 * len(text) and bool((codes < 11).mean() < 0.05)


def _words_are_lost(codes: Any, unknown: Any) -> bool:
    """Whether unknown characters make up words, unlike bullets and the symbols of a formula."""
    if not unknown.any():
        return False
    ink = unknown | (codes > 32)
    if unknown.sum() > max(0.5 * ink.sum(), 3):
        return True
    edges = np.flatnonzero(np.diff(unknown, prepend=False, append=False)).reshape(-1, 2)
    return any(len(set(codes[a:b].tolist())) >= 4 for a, b in edges.tolist() if b - a >= 4)


@cache
def _box_buffer() -> tuple[Any, list[Any]]:
    buffer = (raw.FS_RECTF * _CHUNK)()
    pointers = [ctypes.byref(buffer, 16 * index) for index in range(_CHUNK)]
    return np.frombuffer(buffer, np.float32).reshape(-1, 4), pointers


def _boxes(layer: Any, indexes: Any) -> tuple[Any, Any, Any, int]:
    """Each character's left, right and height, on the page turned upright; and the quarter turns."""
    buffer, pointers = _box_buffer()
    boxes = np.empty((4, len(indexes)), np.float32)
    for start in range(0, len(indexes), _CHUNK):
        some = indexes[start : start + _CHUNK].tolist()
        deque(_for_each("FPDFText_GetLooseCharBox", layer, some, pointers), 0)
        boxes[:, start : start + _CHUNK] = buffer[: len(some)].T
    left, top, right, bottom = boxes
    across, up = np.diff(left), np.diff(bottom)
    upright = abs(up) > 3 * abs(across)
    if np.count_nonzero(upright) > max(0.6 * len(up), 3):
        rising = np.count_nonzero(up[upright] > 0) > np.count_nonzero(upright) / 2
        return (bottom, top, right - left, 1) if rising else (-top, -bottom, right - left, 3)
    middle = int(indexes[len(indexes) // 2])
    if np.count_nonzero(across < 0) > len(up) / 2 and 3 < raw.FPDFText_GetCharAngle(layer, middle) < 3.3:
        return -right, -left, top - bottom, 2
    return left, right, top - bottom, 0


def _fragments(layer: Any, codes: Any) -> Iterator[Fragment]:
    """The runs of characters that have no line break or wide gap among them."""
    ink = np.flatnonzero((codes > 32) & (codes != 0xA0) & (codes != 0x3000) & (codes != 0x200B))
    if not len(ink):
        return
    left, right, height, turns = _boxes(layer, ink)
    gaps = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
    digits = codes[ink] - ord("0") < 10
    in_number = digits[1:] & digits[:-1]
    breaks = gaps > np.where(in_number, 0.3, 0.6) * np.minimum(height[1:], height[:-1])
    breaks |= in_number & (height[1:] < 0.8 * height[:-1])
    breaks |= np.diff(np.cumsum(codes == 10)[ink]) > 0
    starts = np.flatnonzero(np.concatenate([[True], breaks]))
    ends = np.append(starts[1:], len(ink)) - 1
    text = codes.tobytes().decode("utf-32-le", "surrogatepass")
    places = np.stack([ink[starts], ink[(starts + ends) // 2], ink[ends]], 1).tolist()
    lefts, rights = np.minimum.reduceat(left, starts), np.maximum.reduceat(right, starts)
    style = _Style(layer, turns)
    for (first, middle, last), a, b in zip(places, lefts.tolist(), rights.tolist(), strict=True):
        words = text[first : last + 1]
        bold = words[0] > "9" or words[-1] > "9"
        bold = bold and style.bold(middle) and style.bold(first) and style.bold(last)
        yield Fragment(words, a, b, *style.baseline_and_size(middle), bold)


class _Style:
    """Looks up how single characters are set."""

    def __init__(self, layer: Any, turns: int) -> None:
        self._layer, self._turns = ctypes.byref(layer.raw.contents), turns
        self._origin, self._matrix = (ctypes.c_double * 2)(), (ctypes.c_float * 6)()
        self._y, self._name = ctypes.byref(self._origin, 8), ctypes.create_string_buffer(128)

    def baseline_and_size(self, index: int) -> tuple[float, float]:
        _unchecked("FPDFText_GetCharOrigin")(self._layer, index, self._origin, self._y)
        _unchecked("FPDFText_GetMatrix")(self._layer, index, self._matrix)
        x, y = self._origin
        size = raw.FPDFText_GetFontSize(self._layer, index) * hypot(*self._matrix[2:4])
        return (-y, x, y, -x)[self._turns], abs(size) or 1.0

    def bold(self, index: int) -> bool:
        self._name.value = b""
        _unchecked("FPDFText_GetFontInfo")(self._layer, index, self._name, 128, None)
        return _is_bold(self._name.value)


@cache
def _is_bold(font: bytes) -> bool:
    return bool(_BOLD.search(font))


def _picture(page: Any, characters: int) -> int:
    """A checksum of what a page with little text draws, if that may be writing; otherwise 0."""
    (width, height), covered, strokes, texts = page.get_size(), 0.0, 0, []
    for item in page.get_objects():
        left, bottom, right, top = item.get_bounds()
        if item.level == 0:  # Only these have their bounds in the page's own units.
            area = (right - left) * (top - bottom)
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            covered, area = covered + area, 0
        elif item.type == raw.FPDF_PAGEOBJ_PATH:
            strokes += raw.FPDFPath_CountSegments(item)
        elif item.type == raw.FPDF_PAGEOBJ_TEXT and top > bottom:
            texts.append(item)
    if not characters:
        return int(bool(covered or texts or strokes > 30))
    modes = {raw.FPDFTextObj_GetTextRenderMode(item) for item in texts}
    outlined = characters < 12 and strokes > 1500
    if raw.FPDF_TEXTRENDERMODE_INVISIBLE in modes or not (outlined or covered > 0.4 * width * height):
        return 0  # Invisible text is what an earlier OCR found.
    for item in texts:
        raw.FPDFPageObj_SetIsActive(item, False)
    with closing(page.render(800 / max(width, height), grayscale=True, draw_annots=False)) as image:
        pixels = image.to_numpy().astype(np.int16)
    # Writing is sharp marks on an even ground, which a photograph or a gradient is not.
    even = (abs(pixels - np.median(pixels)) < 32).mean() > 0.6
    marks = np.count_nonzero(abs(np.diff(pixels, axis=1)) > 48)
    return zlib.crc32(pixels.tobytes()) | 2 if even and marks > 200 else 0


def _annotations(document: Any, page: Any) -> tuple[list[str], bool]:
    """Comments and what was filled in on a form, and whether a file is pinned to the page."""
    notes, files = [], False
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        kind, form = raw.FPDFAnnot_GetSubtype(note), document.formenv
        files |= kind == raw.FPDF_ANNOT_FILEATTACHMENT
        if kind == raw.FPDF_ANNOT_WIDGET and form:
            if value := _string(raw.FPDFAnnot_GetFormFieldValue, form, note):
                notes.append(f"[{_string(raw.FPDFAnnot_GetFormFieldName, form, note)}: {value}]")
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
            value := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        ):
            notes.append(f"[Comment: {value}]")
        raw.FPDFPage_CloseAnnot(note)
    return notes, files


def _string(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
