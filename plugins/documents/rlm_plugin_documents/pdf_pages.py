"""Reading a PDF's pages with PDFium, in a worker process.

There are millions of characters in a folder of reports, so no Python runs for each of them: PDFium
is called through `map`, and NumPy finds the gaps.
"""

import ctypes
import gc
import os
import re
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from itertools import compress, repeat
from math import hypot, pi
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # More threads would only slow each worker's start.

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from rlm_core import Block, Fragment, lay_out

_LOST = 0xFFFD
_BOLD = re.compile(rb"(?i)bold|black|heavy|demi|-medi|bx\d")
# TeX's bitmap fonts state no Unicode. Their letters have ASCII codes, and their ligatures these.
_TEX_LIGATURES = [*range(11, 16), *range(27, 32)]
_STAMP_CHARACTERS = 600
_SHORTEST_WORD = 4
_CHUNK = 4096


def read_pages(source: bytes | str, first: int, step: int, seconds: float) -> tuple[Any, ...] | int:
    """Every `step`th page from `first` on, until `seconds` have passed; or PDFium's error code.

    A damaged page is None. After the pages come their total, the number of attached files, and the
    outline, which is read only if `first` is 0 or lies beyond the end.
    """
    gc.set_threshold(100_000)  # A page makes thousands of objects, and no cycles.
    _fonts().missing = False
    try:
        document = pdfium.PdfDocument(source)
    except pdfium.PdfiumError as error:
        return int(error.err_code or 0)
    with closing(document):
        document.init_forms()
        pages: list[tuple[Any, ...] | None] = []
        deadline, previous = time.monotonic() + seconds, None
        for index in range(first, len(document), step):
            try:
                page = document[index]
                if previous:  # While it was open, PDFium kept its fonts for this one.
                    previous.close()
                pages.append(_page(document, previous := page))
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
        _widen_missing_glyphs(page.raw, raw.FPDFPage_CountObjects(page), raw.FPDFPage_GetObject)
    with closing(page.get_textpage()) as layer:
        codes, garbled = _characters(layer)
        fontless = garbled and _lacks_font(layer, codes)
        fragments = list(_fragments(layer, codes))
    blocks = lay_out([fragment for fragment in fragments if fragment.size])
    blocks += [Block(fragment.text, 0, False) for fragment in fragments if not fragment.size]
    length = sum(len(block.text) for block in blocks)
    picture = _picture(page, length) if length < _STAMP_CHARACTERS else 0
    notes, files = _annotations(document, page)
    return [tuple(block) for block in blocks], notes, garbled, fontless, picture, files


@cache
def _fonts() -> Any:
    """PDFium's source of system fonts. `missing` says that the file did not include one."""

    class Fonts(pdfium.PdfSysfontBase):  # type: ignore[misc]
        missing = False

        def MapFont(self, _: Any, *wanted: Any) -> Any:
            self.missing = True
            return self.default.MapFont(self.default, *wanted)

    fonts = Fonts()
    fonts.setup()
    return fonts


def _widen_missing_glyphs(parent: Any, count: int, child: Callable[[Any, int], Any]) -> None:
    """PDFium drops text that has no width, as when this machine lacks its font. A stroke has some."""
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for item in map(child, repeat(parent), range(count)):
        if (kind := raw.FPDFPageObj_GetType(item)) == raw.FPDF_PAGEOBJ_FORM:
            _widen_missing_glyphs(
                item, raw.FPDFFormObj_CountObjects(item), raw.FPDFFormObj_GetObject
            )
        raw.FPDFPageObj_GetBounds(item, left, bottom, right, top)
        if kind == raw.FPDF_PAGEOBJ_TEXT and right.value - left.value < 0.01:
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
    for index in np.flatnonzero((codes == 2) | (codes == 0xFFFE)).tolist():
        codes[index] = ord("-") if raw.FPDFText_IsHyphen(layer, index) else 0
    lost = (codes < 32) & (codes != 9) & (codes != 10) & (codes != 13)
    lost |= (codes >= 0x7F) & (codes < 0xA0) | (codes == _LOST) | (codes > 0x10FFFF)
    probed = range(0, count, 1 if count < 400 else _SHORTEST_WORD)
    if any(_for_each("FPDFText_HasUnicodeMapError", layer, probed)):
        for font, indexes in (fonts := _unmapped_by_font(layer, count)):
            if _has_ascii_codes(font, own := codes[indexes]):
                ligatures = np.isin(own, _TEX_LIGATURES)
                codes[indexes] = np.where(ligatures, 0xFB00 + (own - 11) % 16, own)
                lost[indexes] = (lost[indexes] | (own > 126)) & ~ligatures
            else:
                lost[indexes] = True
        if lost.sum() > 0.2 * count:  # Then a font that looks like ASCII does so by chance.
            lost[[index for _, indexes in fonts for index in indexes]] = True
    # Adobe's fonts have small capitals and old-style digits at these private code points.
    codes[(codes > 0xF720) & (codes < 0xF77F)] -= 0xF700
    private = (codes >= 0xE000) & (codes < 0xF900) | (codes >= 0xF0000)
    lost |= _wrongly_mapped(codes)
    garbled = _words_are_lost(layer, codes, lost, private)
    codes[lost | private & garbled] = _LOST
    return codes, garbled


def _unmapped_by_font(layer: Any, count: int) -> list[tuple[Any, list[int]]]:
    """The characters that have their font's own code, for want of a Unicode map."""
    fonts: dict[int, tuple[Any, list[int]]] = {}
    for index in compress(
        range(count), _for_each("FPDFText_HasUnicodeMapError", layer, range(count))
    ):
        if font := raw.FPDFTextObj_GetFont(raw.FPDFText_GetTextObject(layer, index)):
            fonts.setdefault(ctypes.addressof(font.contents), (font, []))[1].append(index)
    return list(fonts.values())


def _has_ascii_codes(font: Any, codes: Any) -> bool:
    """Whether a font's own codes are ASCII. Glyph numbers are lower, and make small letters capitals."""
    if (codes < 11).mean() > 0.08 or (codes > 126).mean() > 0.3:
        return False
    return _is_bitmap(font) or bool((codes - ord("a") < 26).mean() > 0.5)


def _is_bitmap(font: Any) -> bool:
    return bool(raw.FPDFFont_GetBaseFontName(font, None, 0) <= 1)  # Only such a font has no name.


def _lacks_font(layer: Any, codes: Any) -> bool:
    """Whether most lost characters are glyph numbers of a font that the file does not include."""
    absent = sum(
        len(indexes)
        for font, indexes in _unmapped_by_font(layer, len(codes))
        if not (_is_bitmap(font) or raw.FPDFFont_GetIsEmbedded(font))
    )
    return bool(absent > np.count_nonzero(codes == _LOST) / 2)


def _wrongly_mapped(codes: Any) -> Any:
    """The characters of a page whose fonts claim an encoding that yields no language's text."""
    counts = np.bincount(codes.clip(0, 256), minlength=257)
    ink = max(counts[33:].sum(), 20)
    if counts[0xC0:0x100].sum() > 0.5 * ink:  # Another alphabet, read as accented Latin letters.
        return (codes > 0x7F) & (codes < 0x100)
    # A subset font numbers its glyphs as they first occur, from "!" on, so these stand for letters.
    rare = counts[list(b"!\"#&'*+")]
    # Among glyph numbers, that of the space is 1 or 3.
    signs = max(rare.sum() - rare.max(), counts[1] + counts[3])
    if signs > 0.1 * ink > counts[ord("a") : ord("z") + 1].sum():
        return (codes > 32) & (codes < 0x100)
    return False


def _words_are_lost(layer: Any, codes: Any, lost: Any, private: Any) -> bool:
    """Whether unknown characters make up words, unlike bullets and the symbols of a formula."""
    if not (unknown := lost | private).any():
        return False
    ink = np.count_nonzero(unknown | (codes > 32))
    if unknown.sum() > max(0.5 * ink, 1) or lost.sum() > max(0.25 * ink, 5):
        return True
    edges = np.flatnonzero(np.diff(unknown, prepend=False, append=False)).reshape(-1, 2)
    # A row of one symbol is no word, but one code for "unknown" may stand for any letter.
    letters = np.where((codes == 0) | (codes == _LOST), -np.arange(len(codes)), codes)
    words = [a for a, b in edges.tolist() if len(set(letters[a:b].tolist())) >= _SHORTEST_WORD]
    # The pieces of a tall bracket follow one another too, but not on one line.
    boxes = (_boxes(layer, np.arange(a, a + _SHORTEST_WORD))[0][2:] for a in words)
    return any(np.ptp(bottom) < 0.3 * (bottom - top).min() for top, bottom in boxes)


@cache
def _box_buffer() -> tuple[Any, list[Any]]:
    buffer = (raw.FS_RECTF * _CHUNK)()
    pointers = [ctypes.byref(buffer, 16 * index) for index in range(_CHUNK)]
    return np.frombuffer(buffer, np.float32).reshape(-1, 4), pointers


def _boxes(layer: Any, indexes: Any) -> tuple[Any, int]:
    """The left, right, top and bottom of characters on the page turned upright, and the turns."""
    buffer, pointers = _box_buffer()
    boxes = np.empty((4, len(indexes)), np.float32)
    for start in range(0, len(indexes), _CHUNK):
        some = indexes[start : start + _CHUNK].tolist()
        deque(_for_each("FPDFText_GetLooseCharBox", layer, some, pointers), 0)
        boxes[:, start : start + _CHUNK] = buffer[: len(some)].T
    left, top, right, bottom = boxes
    across, up = left[1:] - left[:-1], bottom[1:] - bottom[:-1]
    if np.count_nonzero(vertical := abs(up) > 3 * abs(across)) > max(0.6 * len(up), 3):
        if np.count_nonzero(up[vertical] > 0) > np.count_nonzero(vertical) / 2:
            return (bottom, top, left, right), 1
        return (-top, -bottom, -right, -left), 3
    if np.count_nonzero(across < 0) > len(up) / 2:  # It may also be written from right to left.
        angle = raw.FPDFText_GetCharAngle(layer, int(indexes[len(indexes) // 2]))
        if abs(angle - pi) < 0.2:
            return (-right, -left, bottom, top), 2
    return (left, right, -top, -bottom), 0


def _fragments(layer: Any, codes: Any) -> Iterator[Fragment]:
    """The runs of characters that have no line break or wide gap among them.

    One that lies across the others, as a watermark or the label of an axis does, has no size.
    """
    ink = (codes > 32) & (codes != 0xA0) & (codes != 0x3000) & (codes != 0x200B)
    # Small letters in the middle of a word are half of most pages, and no cell ends among them.
    small = codes - ord("a") < 26
    ink[1:-1] &= ~(small[:-2] & small[1:-1] & small[2:])
    if not len(indexes := np.flatnonzero(ink)):
        return
    (left, right, top, bottom), turns = _boxes(layer, indexes)
    height = bottom - top
    passed_over = np.diff(np.cumsum(small & ~ink)[indexes])
    gaps = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
    digits = codes[indexes] - ord("0") < 10
    in_number = digits[1:] & digits[:-1]
    breaks = gaps > np.where(digits[:-1], 0.3, 0.6) * np.minimum(height[1:], height[:-1])
    breaks |= in_number & (height[1:] < 0.8 * height[:-1])
    # PDFium may take cells under one another for a line. Text that is on its side has flat boxes.
    flat = (right - left > 0.95 * height)[1:] & (abs(left[1:] - left[:-1]) < 0.01)
    breaks |= (abs(bottom[1:] - bottom[:-1]) > 0.7 * np.maximum(height[1:], height[:-1])) & ~flat
    breaks &= passed_over == 0
    breaks |= np.diff(np.cumsum(codes == 10)[indexes]) > 0
    starts = np.flatnonzero(np.concatenate([[True], breaks]))
    ends = np.append(starts[1:], len(indexes)) - 1
    # A run is in the type of its middle character, unless that looks like a superscript.
    middles, others = (starts + ends) // 2, (3 * starts + ends) // 4
    middles = np.where(height[middles] < 0.9 * height[others], others, middles)
    runs = (
        *(indexes[starts], indexes[middles], indexes[ends]),
        *(np.minimum.reduceat(left, starts), np.maximum.reduceat(right, starts)),
        *(bottom[middles], height[middles].round(2)),
        abs(bottom[ends] - bottom[starts]) < 3 * height[middles],
    )
    text, style = codes.tobytes().decode("utf-32-le", "surrogatepass"), _Style(layer, turns)
    for first, middle, last, x0, x1, y, tall, level in zip(
        *(run.tolist() for run in runs), strict=True
    ):
        descent, size = style.metrics.get(tall) or style.measure(middle, y, tall)
        words = text[first : last + 1]
        bold = max(words[:8]) >= "A" and all(map(style.bold, (middle, first, last)))
        yield Fragment(words, x0, x1, y - descent, size * level, bold)


class _Style:
    """Looks up how characters are set. `metrics` has the descent and size for each height of box."""

    def __init__(self, layer: Any, turns: int) -> None:
        self.metrics: dict[float, tuple[float, float]] = {}
        self._layer, self._turns = ctypes.byref(layer.raw.contents), turns
        self._name = ctypes.create_string_buffer(128)

    def measure(self, index: int, bottom: float, height: float) -> tuple[float, float]:
        x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
        raw.FPDFText_GetCharOrigin(self._layer, index, x, y)
        raw.FPDFText_GetMatrix(self._layer, index, matrix)
        size = abs(raw.FPDFText_GetFontSize(self._layer, index)) * hypot(matrix.c, matrix.d)
        if not height / 4 < size < height * 4:  # A bitmap font has a scale of its own.
            size = height or 1.0
        baseline = (-y.value, x.value, y.value, -x.value)[self._turns]
        return self.metrics.setdefault(height, (bottom - baseline, size))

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
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            covered += _area(item)
        elif item.type == raw.FPDF_PAGEOBJ_PATH:
            strokes += raw.FPDFPath_CountSegments(item)
        elif item.type == raw.FPDF_PAGEOBJ_TEXT:
            texts.append(item)
    if not characters:
        drawn = any(box[1] < box[3] for box in (item.get_bounds() for item in texts))
        return int(bool(covered or drawn or strokes > 30))
    modes = {raw.FPDFTextObj_GetTextRenderMode(item) for item in texts}
    outlined = characters < 12 and strokes > 1500
    if raw.FPDF_TEXTRENDERMODE_INVISIBLE in modes or not (
        outlined or covered > 0.45 * width * height
    ):
        return 0  # Invisible text is what an earlier OCR found.
    for item in texts:
        raw.FPDFPageObj_SetIsActive(item, False)
    with closing(page.render(800 / max(width, height), grayscale=True, draw_annots=False)) as image:
        pixels = image.to_numpy().astype(np.int16)
    # Writing is sharp marks on an even ground, which a photograph or a gradient is not.
    even = (abs(pixels - np.median(pixels)) < 32).mean() > 0.75
    marks = np.count_nonzero(abs(np.diff(pixels, axis=1)) > 48)
    return zlib.crc32(pixels.tobytes()) | 2 if even and marks > 200 else 0


def _area(item: Any) -> float:
    """The area of an image on its page. It is a unit square, scaled by each form that it is in."""
    a, b, c, d, _, _ = item.get_matrix().get()
    return float(abs(a * d - b * c) * (_area(item.container) if item.container else 1))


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
