"""Copying chosen lines out of a corpus, a block at a time."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .corpus import Corpus, Document, Span
from .matching import Hits

if TYPE_CHECKING:
    from numpy import int64
    from numpy.typing import NDArray

    Offsets = NDArray[int64]

# Some lines' text, and the number that each of them has in its source as packed int64s.
Packed = tuple[bytes | memoryview, bytes]


def line_ends(block: Span) -> "Offsets":
    """The offset just past each line of a block."""
    import numpy as np  # noqa: PLC0415

    view, step = block.view, 1 << 20  # In steps, since one line may be enormous.
    found = [
        np.flatnonzero(np.frombuffer(view[at : at + step], np.uint8) == 10) + (block.start + at + 1)
        for at in range(0, block.size, step)
    ]
    unfinished = [block.end] if block.size and view[-1] != 10 else []
    return np.concatenate([*found, np.array(unfinished, np.int64)])


def select_lines(
    corpus: Corpus, hits: Iterable[Hits], *, keep: bool
) -> Iterator[tuple[Document, Iterator[Packed]]]:
    """For each document, the lines that were hit, or with `keep=False` the others."""
    import numpy as np  # noqa: PLC0415

    offsets = np.concatenate(
        [np.zeros(0, np.int64), *(np.array(h.offsets, np.int64) for h in hits)]
    )
    for document in corpus.documents():
        yield document, _lines_of(document, offsets, keep)


def _lines_of(document: Document, offsets: "Offsets", keep: bool) -> Iterator[Packed]:
    import numpy as np  # noqa: PLC0415

    corpus, view = document.corpus, memoryview(document.corpus.data)
    for block in document.whole.blocks():
        # A hit may be on the line feed that follows a document's unfinished last line.
        low, high = offsets.searchsorted([block.start, block.end + (view[block.end - 1] != 10)])
        if keep and low == high:
            continue
        ends = line_ends(block)
        chosen = np.full(len(ends), not keep)
        chosen[np.minimum(ends.searchsorted(offsets[low:high], "right"), len(ends) - 1)] = keep
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        bounds = np.concatenate([[block.start], ends])[edges].tolist()
        runs = [view[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
        numbers = np.flatnonzero(chosen)
        if corpus.origins is None:
            numbers += block.line
        else:
            numbers = np.asarray(corpus.origins)[numbers + corpus.index.lines_before(block.start)]
        if runs:
            yield runs[0] if len(runs) == 1 else b"".join(runs), numbers.astype("q").tobytes()
