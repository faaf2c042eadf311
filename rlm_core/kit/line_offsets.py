"""The places of many lines at once."""

from typing import TYPE_CHECKING

from ..text.corpus import Span

if TYPE_CHECKING:
    from numpy import int64
    from numpy.typing import NDArray

    Offsets = NDArray[int64]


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
