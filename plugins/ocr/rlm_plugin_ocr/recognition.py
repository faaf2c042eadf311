"""Finding and reading the lines of text in an image, however it is turned."""

import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import numpy as np
import rapidocr
from PIL import Image
from rapidocr.ch_ppocr_det import TextDetector
from rapidocr.ch_ppocr_rec import TextRecInput, TextRecognizer

from rlm_core import Fragment, check_cancelled, lay_out, most_workers

_UNREAD = "\N{REPLACEMENT CHARACTER}"
_DETECTED_PIXELS = 2_000_000
_LEAST_CONFIDENCE = 0.8
_LOADING = threading.Lock()

# A box is its four corners, clockwise, as complex numbers: multiplying turns them.


def read(image: Image.Image) -> str:
    """The paragraphs and table rows in a grey image, or nothing if most of it cannot be read."""
    boxes = _detect(image)
    direction = _direction(image, boxes) if len(boxes) else 1
    if turns := round(np.angle(direction, deg=True) / 90):  # The detector misses some turned text.
        image, direction = image.rotate(90 * turns, expand=True), direction / 1j**turns
        boxes = _detect(image)
    if not len(boxes):
        return ""
    cells = [cell for box in boxes for cell in _split(image, _starting(box, direction))]
    heights = np.array([abs(box[3] - box[0]) for box in cells])
    widths = np.array([abs(box[1] - box[0]) for box in cells])
    results = [_recognise(_crop(image, box)) for box in cells]
    sure = np.array([confidence >= _LEAST_CONFIDENCE for _, confidence in results])
    if widths[sure].sum() <= widths.sum() / 2:
        return ""
    # A box's height depends on its letters, so only a clear difference is one of type size.
    usual = np.median(heights)
    sizes = 0.8 * np.where(abs(np.log(heights / usual)) < 0.4, usual, heights)
    fragments = []
    for box, (text, _), size, known in zip(cells, results, sizes.tolist(), sure, strict=True):
        upright = box / direction
        left, right, middle = upright.real.min(), upright.real.max(), upright.imag.mean()
        if known or right - left > 3 * size:  # Anything shorter is more likely a speck than a word.
            fragments.append(Fragment(text if known else _UNREAD, left, right, middle, size))
    # The order of detection is not one of drawing, so sorting keeps it from being taken for that.
    fragments.sort(key=lambda fragment: fragment.baseline)
    return "\n".join(block.text for block in lay_out(fragments))


def _detect(image: Image.Image) -> Any:
    scale = min((_DETECTED_PIXELS / (image.width * image.height)) ** 0.5, 1.5)
    size = [max(32, round(side * scale / 32) * 32) for side in image.size]
    small = image.resize((size[0], size[1]), Image.Resampling.BICUBIC).convert("RGB")
    boxes = _models()[0](np.asarray(small)).boxes
    if boxes is None:
        return []
    return boxes[..., 0] * (image.width / size[0]) + 1j * boxes[..., 1] * (image.height / size[1])


def _direction(image: Image.Image, boxes: Any) -> complex:
    """The way in which the lines run, as a complex number of length 1."""
    tops, sides = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 0]
    vertical = abs(sides).dot(abs(sides)) > 1.5 * abs(tops).dot(abs(tops))
    lengths = sides if vertical else tops
    longest = np.argsort(-abs(lengths))
    along = complex(np.exp(1j * np.median(np.angle(lengths[longest[: 1 + len(longest) // 3]]))))

    def legibility(direction: complex) -> float:
        crops = (_crop(image, _starting(boxes[index], direction)) for index in longest[:3])
        starts = (
            crop.crop((0, 0, min(crop.width, 10 * crop.height), crop.height)) for crop in crops
        )
        return sum(_recognise(start)[1] for start in starts)

    return -along if legibility(-along) > 1.05 * legibility(along) else along


def _starting(box: Any, direction: complex) -> Any:
    """A box, from the corner at which its text starts."""
    edges = np.roll(box, -1) - box
    return np.roll(box, -int(abs(np.angle(edges / direction)).argmin()))


def _crop(image: Image.Image, box: Any) -> Image.Image:
    size = max(round(abs(box[1] - box[0])), 1), max(round(abs(box[3] - box[0])), 1)
    corners = [part for corner in box[[0, 3, 2, 1]] for part in (corner.real, corner.imag)]
    return image.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC)


def _split(image: Image.Image, box: Any) -> Iterator[Any]:
    """A box, cut at each gap that is wider than a space. The detector joins cells that are close."""
    pixels = np.asarray(_crop(image, box), np.int16)
    height, width = pixels.shape
    contrast = np.ptp(pixels[height // 5 : height - height // 5], axis=0)
    ink = np.flatnonzero(contrast >= 0.3 * contrast.max())
    for run in np.split(ink, np.flatnonzero(np.diff(ink) > 0.8 * height) + 1):
        start, end = max(run[0] - height / 4, 0) / width, min(run[-1] + height / 4, width) / width
        top, bottom = box[1] - box[0], box[2] - box[3]
        yield box[[0, 0, 3, 3]] + [start * top, end * top, end * bottom, start * bottom]


def _recognise(crop: Image.Image) -> tuple[str, float]:
    """The text of one line, and how sure that is."""
    check_cancelled()
    result = _models()[1](TextRecInput(img=np.asarray(crop.convert("RGB"))))
    text = " ".join(result.txts[0].split())
    # The model confidently passes over letters that it does not know, which leaves too few.
    width = sum(1 + (east_asian_width(letter) in "WF") for letter in text.replace(" ", ""))
    leaders = ".." in text or "\N{HORIZONTAL ELLIPSIS}" in text
    too_few = not text or (not leaders and (width + 2) * 0.7 * crop.height < crop.width)
    return text, 0.0 if too_few else result.scores[0]


def _models() -> tuple[Any, Any]:
    with _LOADING:
        return _load_models()


@cache
def _load_models() -> tuple[Any, Any]:
    """The detector and the recogniser. Given their paths, RapidOCR never tries to download them."""
    folder = Path(rapidocr.__file__).with_name("models")
    settings = rapidocr.RapidOCR(
        params={
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.intra_op_num_threads": most_workers(),
            "Det.model_path": str(folder / "PP-OCRv6_det_small.onnx"),
            "Det.limit_side_len": 32,
            "Det.max_candidates": 10_000,
            "Rec.model_path": str(folder / "PP-OCRv6_rec_small.onnx"),
        }
    ).cfg
    settings.Det.engine_cfg = settings.Rec.engine_cfg = settings.EngineConfig.onnxruntime
    settings.Rec.font_path = None
    return TextDetector(settings.Det), TextRecognizer(settings.Rec)
