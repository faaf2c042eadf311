"""The chunker for Markdown."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from rlm_core import Count, Document, Span, check_cancelled, fit, markdown_blocks

from .by_tokens import SIZE, packed


def markdown(
    document: Document,
    /,
    *,
    size: Count = SIZE,
    level: Annotated[int, Field(ge=1, le=6)] = 6,
    pack: bool = False,
) -> Iterator[Span]:
    """Cut at headings down to `level`, in chunks of at most `size` tokens. `pack` joins small ones."""
    whole = document.whole
    cuts = list(_section_starts(whole, level))
    if pack:
        yield from packed(whole, cuts, size, _by_blocks)
        return
    for start, end in pairwise([whole.start, *cuts, whole.end]):
        yield from packed(Span(whole.corpus, start, end), (), size, _by_blocks)


def _section_starts(whole: Span, level: int) -> Iterator[int]:
    """A heading with nothing under it stays with the deeper one that follows."""
    body, above = whole.start, 0
    for block in markdown_blocks(whole):
        check_cancelled()
        if block.level:
            bare = block.level > above and Span(whole.corpus, body, block.start).blank
            if block.level <= level and not bare:
                yield block.start
            body, above = block.end, block.level


def _by_blocks(section: Span, size: int) -> Iterator[Span]:
    """Cut between paragraphs and around fences, but not straight after a heading."""
    cuts, held = [], section.start
    for block in markdown_blocks(section, blank_lines=True):
        if block.is_fence:
            cuts += [block.start, block.end + 1]
        elif block.level or block.start == held:
            held = block.end + 1
        else:
            cuts.append(block.end + 1)
    return packed(section, cuts, size, fit)
