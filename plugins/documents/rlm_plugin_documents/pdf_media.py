"""A PDF's attached files and pictures of its pages, in a worker process."""

from contextlib import closing

import pypdfium2 as pdfium
from pypdfium2 import raw

_DOTS_PER_POINT = 200 / 72
_LONGEST_SIDE = 4000


def render(source: bytes | str, index: int) -> bytes:
    """A page as a grey image in the PGM format, which is always the same for the same page."""
    with closing(pdfium.PdfDocument(source)) as document:
        page = document[index]
        scale = min(_DOTS_PER_POINT, _LONGEST_SIDE / max(page.get_size()))
        image = page.render(scale, grayscale=True)
        return b"P5 %d %d 255\n" % (image.width, image.height) + bytes(image.to_numpy().tobytes())


def attachments(source: bytes | str, pages: list[int]) -> list[tuple[str, bytes | None]]:
    """The name and bytes of each file that is attached to the document or to one of those pages."""
    with closing(pdfium.PdfDocument(source)) as document:
        found = [document.get_attachment(index) for index in range(document.count_attachments())]
        for page in [document[index] for index in pages]:
            for index in range(raw.FPDFPage_GetAnnotCount(page)):
                note = raw.FPDFPage_GetAnnot(page, index)
                if attachment := raw.FPDFAnnot_GetFileAttachment(note):
                    found.append(pdfium.PdfAttachment(attachment, document))
                raw.FPDFPage_CloseAnnot(note)
        return list(dict.fromkeys(map(_name_and_bytes, found)))


def _name_and_bytes(attachment: pdfium.PdfAttachment) -> tuple[str, bytes | None]:
    name = ""
    try:
        name = attachment.get_name()
        return name, bytes(attachment.get_data())
    except pdfium.PdfiumError:
        return name, None
