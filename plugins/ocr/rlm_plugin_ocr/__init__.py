"""Reads the text in scans and images, on this machine."""

from collections.abc import Callable

from rlm_core import disable_onnx_telemetry, hookimpl


def rapidocr(image: bytes, /) -> list[str]:
    """Read each frame of an image with RapidOCR, as paragraphs and table rows."""
    from .frames import frames  # noqa: PLC0415

    disable_onnx_telemetry()
    pages = []
    for frame in frames(image):
        if frame is None:
            pages.append("")
            continue
        from .recognition import read  # noqa: PLC0415

        pages.append(read(frame))
    return pages


@hookimpl
def rlm_ocr_engines() -> dict[str, Callable[[bytes], list[str]]]:
    """Declare the engine."""
    return {"rapidocr": rapidocr}
