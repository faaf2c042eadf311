"""The chunker for Markdown."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from rlm_core import Count, Document, Span, check_cancelled, fit

from .by_tokens import SIZE, packed

_FENCE = (
    rb"[ \t]*+(?:(?:[-*+]|\d+[.)]) +)?(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)[^\n]*+"
    rb"(?>\n(?![ \t]*+(?P=fence)[`~]*+[ \t]*+$)[^\n]*+)*+(?:\n[^\n]*+)?"
)
_FRONT_MATTER = rb"---\n[\w-]+:(?s:.{0,8000}?)\n(?:---|\.\.\.)(?=\n|\Z)"
_UNDERLINES = {b"=": 1, b"-": 2}
# Matched at each line's start, so a fence hides all that is inside it.
_MARKS = (
    rb"(?m)^(?:%b| {0,3}(?P<hashes>#{1,6})(?:[ \t][^\n]*+)?$"
    rb"| {0,3}(?![-*+>] |[-=]++$)\S[^\n]*+\n {0,3}(?P<rule>=++|--++)[ \t]*+$|(?P<gap>[ \t]*+\n))"
) % _FENCE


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


def _block_starts(span: Span) -> Iterator[re.Match[bytes]]:
    data = span.corpus.data
    front = re.compile(_FRONT_MATTER).match(data, span.start, span.end)
    return re.compile(_MARKS).finditer(data, front.end() if front else span.start, span.end)


def _section_starts(whole: Span, level: int) -> Iterator[int]:
    """A heading with nothing under it stays with the deeper one that follows."""
    body, above = whole.start, 0
    for found in _block_starts(whole):
        check_cancelled()
        if found["hashes"] or found["rule"]:
            depth = len(found["hashes"]) if found["hashes"] else _UNDERLINES[found["rule"][:1]]
            bare = depth > above and Span(whole.corpus, body, found.start()).blank
            if depth <= level and not bare:
                yield found.start()
            body, above = found.end(), depth


def _by_blocks(section: Span, size: int) -> Iterator[Span]:
    """Cut between paragraphs and around fences, but not straight after a heading."""
    cuts, held = [], section.start
    for found in _block_starts(section):
        if found["hashes"] or found["rule"]:
            held = found.end() + 1
        elif found["fence"]:
            cuts += [found.start(), found.end() + 1]
        elif found.start() == held:
            held = found.end()
        else:
            cuts.append(found.end())
    return packed(section, cuts, size, fit)
