"""The frames of an image file, as a person would see them."""

import io
import warnings
from collections.abc import Iterator

from PIL import Image, ImageOps, ImageSequence

from rlm_core import LimitError, UnreadableError, check_cancelled

_FORMATS = "PNG JPEG TIFF BMP GIF WEBP PPM".split()
_MOST_PIXELS = 80_000_000
_TOO_LARGE = f"the image has over {_MOST_PIXELS:,} pixels; scale it down or split it"
_LARGEST_ICON, _SMALLEST_TYPE = 128, 10


def frames(data: bytes) -> Iterator[Image.Image | None]:
    """Each page of a TIFF, or the first frame of another image, in grey. An icon is None."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of odd metadata, and of sizes.
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
        for frame in ImageSequence.Iterator(image) if image.format == "TIFF" else [image]:
            check_cancelled()
            if frame.width * frame.height > _MOST_PIXELS:
                raise LimitError(_TOO_LARGE)
            icon = max(frame.size) <= _LARGEST_ICON or min(frame.size) < _SMALLEST_TYPE
            yield None if icon else _grey(frame)
    except Image.DecompressionBombError:
        raise LimitError(_TOO_LARGE) from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise UnreadableError("it is damaged or not an image; get a fresh copy") from None


def _grey(frame: Image.Image) -> Image.Image | None:
    across, down = frame.info.get("dpi") or (1, 1)
    if across and down and float(across) > 1.2 * float(down):  # A fax has tall pixels.
        frame = frame.resize((frame.width, round(frame.height * min(float(across / down), 2.5))))
    frame = ImageOps.exif_transpose(frame)
    if frame.mode.startswith(("I", "F")):  # Converting would clip 16 bits to 8, not scale them.
        frame = frame.convert("F")
        brightest: float = frame.getextrema()[1] or 1  # type: ignore[assignment]
        frame = frame.point(lambda value: value * (255 / brightest))
    if frame.has_transparency_data:
        grey, alpha = frame.convert("RGBA").convert("LA").split()
        shades = grey.histogram(alpha)
        frame = Image.new("L", frame.size, 255 * (sum(shades[:200]) >= sum(shades[200:])))
        frame.paste(grey, mask=alpha)
    frame = frame.convert("L")
    darkest, lightest = frame.getextrema()
    return None if darkest == lightest else frame
