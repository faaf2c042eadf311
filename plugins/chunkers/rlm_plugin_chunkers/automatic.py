"""The chunker that chooses another for each document."""

from collections.abc import Iterable

from rlm_core import Chunk, Count, Document, Span, content_type, fit

from .packing import SIZE, fits, packed
from .rows import RECORD_TYPES, headed, header_and_room, record_cuts
from .sections import markdown
from .syntax import code


def auto(document: Document, /, *, size: Count = SIZE) -> Iterable[Span | Chunk]:
    """At most `size` tokens in each chunk, cut at records, headings, definitions or paragraphs."""
    whole = document.whole
    if fits(whole, size):
        return [whole]
    kind = content_type(document)
    if kind in RECORD_TYPES:
        header, room = header_and_room(document, size)
        return headed(packed(whole, record_cuts(document), room, fit), header)
    if kind == "markdown":
        return markdown(document, size=size, pack=True)
    return code(document, size=size) if kind == "code" else fit(whole, size)
