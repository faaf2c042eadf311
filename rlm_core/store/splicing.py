"""Putting a text together from parts of its earlier version and newly written parts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from ..cancellation import check_cancelled

_BLOCK = 1 << 18


class Part(NamedTuple):
    """`size` bytes that go from `source` in the old file, or else the new one, to `target`."""

    is_old: bool
    source: int
    target: int
    size: int

    @property
    def stays(self) -> bool:
        """Whether the old file has it in the right place."""
        return self.is_old and self.source == self.target


def copy_parts(parts: Sequence[Part], old: BinaryIO, new: BinaryIO, target: BinaryIO) -> None:
    """Write each part, in order."""
    for part in parts:
        _copy(old if part.is_old else new, target, part, backwards=False)


def can_splice(parts: Sequence[Part]) -> bool:
    """Whether the old parts keep their order, as `splice` needs."""
    ends = [end for part in parts if part.is_old for end in (part.source, part.source + part.size)]
    return ends == sorted(ends)


def splice(parts: Sequence[Part], old: BinaryIO, new: BinaryIO) -> None:
    """Make the old file into the whole text. Nothing is overwritten before it has been moved.

    New parts are written from their ends, so a file that is appended to grows before it changes.
    """
    for part in parts:
        if part.is_old and part.target < part.source:
            _copy(old, old, part, backwards=False)
    for part in reversed(parts):
        if not part.is_old or part.target > part.source:
            _copy(old if part.is_old else new, old, part, backwards=True)
    old.truncate(parts[-1].target + parts[-1].size)


def write_all(file: BinaryIO, block: bytes | memoryview) -> None:
    """Write to an unbuffered file, which may take only some at a time."""
    check_cancelled()
    rest = memoryview(block)
    while rest:
        rest = rest[file.write(rest) :]


def _copy(source: BinaryIO, target: BinaryIO, part: Part, *, backwards: bool) -> None:
    # The first byte goes by itself: in an append, it is the only one that may replace another.
    cuts = [0, *range(1, part.size, _BLOCK), part.size]
    for start, end in list(pairwise(cuts))[:: -1 if backwards else 1]:
        source.seek(part.source + start)
        if len(block := source.read(end - start)) != end - start:
            raise OSError("a stored text is shorter than it should be")
        target.seek(part.target + start)
        write_all(target, block)
