"""Reads the text in scans and images, on this machine."""

try:
    from rlm_core import Components, disable_onnx_telemetry, hookimpl
except ImportError as error:
    raise ImportError(
        "This plugin needs rlm-framework in the same environment, from the same release or a newer "
        f"one. That is not on PyPI: run `pip install .` in its clone. The cause: {error}"
    ) from error


def rapidocr(image: bytes, /) -> list[str]:
    """Read each frame of an image with RapidOCR, as paragraphs and table rows.

    It reads Latin, Chinese and Japanese writing on this machine, and downloads nothing. A line that
    it cannot read becomes U+FFFD, and its page is reported.
    """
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
def rlm_ocr_engines() -> Components:
    """Declare the engine."""
    return {"rapidocr": rapidocr}
