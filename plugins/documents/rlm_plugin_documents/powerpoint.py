"""PowerPoint."""

from collections.abc import Iterator

from rlm_core import Extracted, Skipped

from . import drawings
from .markdown import one_line
from .office_zip import OfficeZip
from .text_flow import slides

_LAYOUT_PLACEHOLDERS = ("sldNum", "sldImg", "hdr", "ftr", "dt")


def read(office: OfficeZip, main: str) -> Iterator[Extracted | Skipped]:
    """A page for each slide, in the order in which they are shown."""
    listed = office.tree(main).iterfind("{*}sldIdLst/{*}sldId")
    parts = [office.target(main, slide) for slide in listed]
    yield from slides(["\n".join(_slide(office, part)) for part in parts])
    for part in parts:
        yield from office.embedded(part)


def _slide(office: OfficeZip, part: str) -> Iterator[str]:
    slide = office.tree(part)
    # A title that was added last is stored last, but it heads the slide.
    for shape in slide.findall("{*}cSld/{*}spTree/{*}sp"):
        if drawings.placeholder(shape) in drawings.TITLES:
            slide.insert(0, shape)
    yield from drawings.lines(office, part, slide)
    for notes in office.related(part, "notesSlide"):
        for shape in office.tree(notes).iter("{*}sp", "{*}graphicFrame"):
            if drawings.placeholder(shape) not in _LAYOUT_PLACEHOLDERS:
                yield from (f"Notes: {line}" for line in drawings.lines(office, notes, shape))
    for comments in office.related(part, "comments"):
        for comment in office.tree(comments).iter("{*}text", "{*}txBody"):
            text = comment.text or ""
            yield one_line(" ".join(["Comment:", text, *drawings.lines(office, part, comment)]))
