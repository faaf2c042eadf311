"""The `auto` and `stable` chunkers, which choose where to cut by each document's content type."""

from collections.abc import Iterable

from rlm_core import Chunk, Count, Document, Span, content_type, fit, on_all_cores

from .by_heading import markdown
from .by_record import RECORD_TYPES, header_and_room, record_cuts, with_header
from .by_syntax import code, may_be_parsed
from .by_tokens import SIZE, fits, packed


@on_all_cores(may_be_parsed)
def auto(document: Document, /, *, size: Count = SIZE) -> Iterable[Span | Chunk]:
    """Cut at records, headings, definitions or paragraphs, into chunks of at most `size` tokens."""
    whole = document.whole
    if fits(whole, size):
        return [whole]
    kind = content_type(document)
    if kind in RECORD_TYPES:
        header, room = header_and_room(document, size)
        return with_header(packed(whole, record_cuts(document), room, fit), header)
    if kind == "markdown":
        return markdown(document, size=size, pack=True)
    return code(document, size=size) if kind == "code" else fit(whole, size)


def stable(document: Document, /, *, size: Count = SIZE) -> Iterable[Span | Chunk]:
    """Make chunks of at most `size` tokens, so that an edit changes only the chunks around it.

    Replies are cached by their prompt, so a repeated question pays only for the changed chunks.
    """
    if fits(document.whole, size):
        return [document.whole]
    from .content_defined import stable_chunks  # noqa: PLC0415 - It imports numpy.

    cuts = record_cuts(document) if content_type(document) in RECORD_TYPES else None
    header, room = header_and_room(document, size)
    return with_header(stable_chunks(document.whole, cuts, room), header)
