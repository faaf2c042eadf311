"""A whole plugin."""

import re
from collections.abc import Iterator

from rlm_core import Document, Span, hookimpl


def scenes(document: Document, /, *, marker: str = "SCENE") -> Iterator[Span]:
    """One chunk per scene."""
    starts = sorted({0, *(m.start() for m in re.finditer(marker, document.text))})
    for start, end in zip(starts, [*starts[1:], len(document.text)], strict=True):
        yield document.span(start, end)


@hookimpl
def rlm_chunkers() -> dict[str, object]:
    """Declare the chunker."""
    return {"scenes": scenes}
