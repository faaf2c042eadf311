"""A context being written."""

import os
from array import array
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import xxhash

from ..cancellation import check_cancelled
from ..text.corpus import Corpus, Entry
from ..text.line_index import LineIndex
from .catalog import Catalog
from .disk_space import lack_of_space, store_error
from .file_locks import locked, open_private
from .files import ORIGINS, TEXT, map_file

Packed = tuple[bytes | memoryview, bytes]
"""Some lines' text, and the number that each of them has in its source as packed int64s."""
_WORTH_A_THREAD = 1 << 25


class SkippedItem(NamedTuple):
    """Something that a load left out. With a `stamp`, the reason holds until that file changes."""

    source: str
    reason: str
    file: str | None = None
    stamp: str | None = None


class Mark(NamedTuple):
    """How far a draft had come."""

    documents: int
    size: int
    separators: int
    hash: xxhash.xxh3_128


class Draft:
    """Documents are appended one by one. Nothing is visible until `Contexts.save`."""

    def __init__(self, catalog: Catalog, folder: Path, files: ExitStack) -> None:
        folder.mkdir(0o700)
        self.folder = folder
        self.entries: list[Entry] = []
        self.omitted: list[SkippedItem] = []
        self.watched: dict[str, str] = {}
        self.recipe = ""
        self.disk = catalog.disk
        self._store = catalog.folder
        self.size = 0
        self.separators = 0
        self._files = files
        self._text = files.enter_context(locked(folder / TEXT, "w+b"))
        self._origins: BinaryIO | None = None
        self._hash = xxhash.xxh3_128()

    @property
    def filtered(self) -> bool:
        """Whether its lines carry their original numbers."""
        return self._origins is not None

    def add(self, entry: Entry, blocks: Iterable[bytes | memoryview]) -> None:
        """Append a document of normalised UTF-8. If `blocks` raises, none of it is kept."""
        mark, last = self.mark(), 10
        try:
            for block in blocks:
                if block:
                    self._write(self._text, block)
                    self.size, last = self.size + len(block), block[-1]
        except Exception:
            self.rewind(mark)
            raise
        self.entries.append(entry._replace(start=mark.size, end=self.size))
        if last != 10:
            self._write(self._text, b"\n")
            self.size, self.separators = self.size + 1, self.separators + 1

    def mark(self) -> Mark:
        """A point that `rewind` can go back to."""
        return Mark(len(self.entries), self.size, self.separators, self._hash.copy())

    def rewind(self, mark: Mark) -> None:
        """Drop what has been added since a mark."""
        del self.entries[mark.documents :]
        self.size, self.separators, self._hash = mark.size, mark.separators, mark.hash.copy()
        with self.disk():
            self._text.truncate(self._text.seek(mark.size))

    def require_space(self, error: BaseException) -> None:
        """Raise if an error came of a full disk, which must not pass for a file that is unreadable."""
        if cause := lack_of_space(error):
            raise store_error(self._store, cause) from cause

    @contextmanager
    def expecting(self, size: int) -> Iterator[None]:
        """While about so many bytes are added, have a second core get the later half's pages ready.

        Getting fresh pages is most of the cost of a large write, above all in a virtual machine,
        and a file takes one writer at a time. Reading a hole gets them too, and needs no lock.
        """
        if size < _WORTH_A_THREAD or not hasattr(os, "preadv"):
            yield
            return
        descriptor, buffer = self._text.fileno(), bytearray(1 << 20)
        offsets = range(self.size + size // 2, self.size + size, len(buffer))
        with self.disk():
            self._text.truncate(offsets.stop)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: all(os.preadv(descriptor, [buffer], at) for at in offsets))
            try:
                yield
            finally:
                with self.disk():
                    self._text.truncate(self.size)

    def amend(self, **facts: Any) -> None:
        """Record what is known of the last document only once it has been read."""
        self.entries[-1] = self.entries[-1]._replace(**facts)

    def forget_stamps(self, first: int) -> None:
        """Keep the documents from number `first` on from being reused by a later load."""
        self.entries[first:] = [entry._replace(stamp=None) for entry in self.entries[first:]]

    def add_lines(self, entry: Entry, lines: Iterable[Packed]) -> None:
        """Append some of a document's lines, with their numbers. Do not mix this with `add`."""
        if self._origins is None:
            with self.disk():
                self._origins = self._files.enter_context(open_private(self.folder / ORIGINS, "wb"))
        origins = self._origins

        def blocks() -> Iterable[bytes | memoryview]:
            for text, numbers in lines:
                self._write(origins, numbers)
                yield text

        self.add(entry, blocks())
        if self.entries[-1].start == self.entries[-1].end:
            self.entries.pop()

    def finish(self) -> tuple[str, Corpus]:
        """Sync it to disk, and give its hash and its text."""
        self._hash.update(array("q", (entry.end for entry in self.entries)).tobytes())
        with self.disk(), ThreadPoolExecutor(1) as pool:
            syncs = [pool.submit(os.fsync, f) for f in (self._text, self._origins) if f is not None]
            data = map_file(self._text)
            index = LineIndex.build(data)
            for sync in syncs:
                sync.result()
        return self._hash.hexdigest(), Corpus(data, index, self.entries)

    def close(self) -> None:
        """Close its files, as Windows needs before a rename."""
        self._files.close()

    def _write(self, file: BinaryIO, block: bytes | memoryview) -> None:
        check_cancelled()
        self._hash.update(block)
        rest = memoryview(block)
        with self.disk():
            while rest:
                rest = rest[file.write(rest) :]
