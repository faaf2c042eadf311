"""Reading only the end of a large file that has grown."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..store.block_hashes import starts_with
from ..store.draft import Draft
from ..text.corpus import Entry
from .snapshot import FileSnapshot

_WORTH_IT, _BLOCK = 1 << 20, 1 << 20


def add_tail(draft: Draft, earlier: Entry, entry: Entry, version: FileSnapshot) -> bool:
    """Add a file as its `earlier` text and what follows that. Tells whether it is only that.

    This needs a file that is stored byte for byte: UTF-8, with line feeds alone.
    """
    size = earlier.end - earlier.start
    is_verbatim = earlier.hashes and earlier.encoding == "utf-8" and not earlier.undecodable
    if not (is_verbatim and earlier.source == entry.source and _WORTH_IT <= size < version.size):
        return False
    (stream := version.stream()).seek(size - 1)
    try:
        if stream.read(1) == b"\r" or not starts_with(Path(str(entry.file)), earlier):
            return False
        draft.add(entry, _verbatim(stream), after=earlier)
    except (UnicodeError, FileNotFoundError):  # If it was just rotated, it is still open here.
        return False
    return True


def _verbatim(stream: IO[bytes]) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder("utf-8")()
    while block := stream.read(_BLOCK):
        decoder.decode(block)
        if b"\r" in block or b"\0" in block:
            raise UnicodeError
        yield block
    decoder.decode(b"", final=True)
