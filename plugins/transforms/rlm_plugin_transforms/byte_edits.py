"""Changing stretches of a document, which may cross lines, while every line keeps its number."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rlm_core import Document


class Edit(NamedTuple):
    """Put `text` in place of the bytes from `start` to `end`, once on each line that they touch."""

    start: int
    end: int
    text: bytes


def apply_edits(document: Document, edits: Iterable[Edit]) -> Iterator[tuple[bytes, Sequence[int]]]:
    """Blocks of lines, without the last line feed, and their numbers.

    The edits come in order of their starts. Where they overlap, the first grows to cover the rest.
    """
    data, pending = document.corpus.data, _merged(edits)
    edit = next(pending, None)
    for block in document.whole.blocks():
        at, stop = block.start, block.end - (data[block.end - 1] == ord("\n"))
        pieces: list[bytes] = []
        while edit and edit.start <= stop:
            start, end, text = edit
            old = data[max(start, at) : min(end, stop)]
            if b"\n" in old or not old:
                text = b"\n".join([text if line else b"" for line in old.split(b"\n")])
            pieces += data[at:start], text
            at = end
            if end > stop:
                break
            edit = next(pending, None)
        yield b"".join([*pieces, data[at:stop]]), block.numbers()


def _merged(edits: Iterable[Edit]) -> Iterator[Edit]:
    held = None
    for edit in edits:
        if held is None or edit.start >= held.end:
            if held:
                yield held
            held = edit
        elif edit.end > held.end:
            held = held._replace(end=edit.end)
    if held:
        yield held
