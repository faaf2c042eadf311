"""PowerPoint."""

from collections.abc import Iterator

from rlm_core import Extracted, Skipped, UnreadableError

from . import drawings
from .markdown import one_line
from .package import Package

_PAGE_FURNITURE = ("sldNum", "sldImg", "hdr", "ftr", "dt")


def read(package: Package, main: str) -> Iterator[Extracted | Skipped]:
    """A page for each slide, in the order in which they are shown."""
    listed = package.tree(main).iterfind("{*}sldIdLst/{*}sldId")
    parts = [package.target(main, slide) for slide in listed]
    pages = ["\n".join(_slide(package, part)) for part in parts]
    if not any(pages):
        raise UnreadableError("the slides have no text; if they are pictures, run OCR on them")
    yield Extracted(pages, paged=True, kind="markdown")
    if empty := [str(number) for number, page in enumerate(pages, 1) if not page]:
        yield Skipped(f"there is no text on {len(empty)} of {len(pages)} slides: {', '.join(empty)}")
    for part in parts:
        yield from package.embedded(part)


def _slide(package: Package, part: str) -> Iterator[str]:
    slide = package.tree(part)
    # A title that was added last is stored last, but it heads the slide.
    for shape in slide.findall("{*}cSld/{*}spTree/{*}sp"):
        if drawings.placeholder(shape) in drawings.TITLES:
            slide.insert(0, shape)
    yield from drawings.lines(package, part, slide)
    for notes in package.related(part, "notesSlide"):
        for shape in package.tree(notes).iter("{*}sp", "{*}graphicFrame"):
            if drawings.placeholder(shape) not in _PAGE_FURNITURE:
                yield from (f"Notes: {line}" for line in drawings.lines(package, notes, shape))
    for comments in package.related(part, "comments"):
        for comment in package.tree(comments).iter("{*}text", "{*}txBody"):
            text = comment.text or ""
            yield one_line(" ".join(["Comment:", text, *drawings.lines(package, part, comment)]))
