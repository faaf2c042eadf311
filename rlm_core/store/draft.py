"""A context being written."""

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import xxhash

from ..text.corpus import Corpus, Entry
from ..text.line_index import LineIndex
from .block_hashes import of_whole_blocks, with_hashes
from .catalog import Catalog
from .disk_space import lack_of_space, store_error
from .file_locks import locked, open_private
from .files import ORIGINS, TEXT, map_file
from .splicing import Part, copy_parts, splice, write_all

Packed = tuple[bytes | memoryview, bytes]
"""Some lines' text, and the number that each of them has in its source as packed int64s."""
_WORTH_A_THREAD = 1 << 25
_JOINED = "joined"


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
    written: int


class Draft:
    """Documents are appended one by one. Nothing is visible until `Contexts.save`.

    Text that is reused from the context's earlier version is only noted, and joined with what was
    written once the draft is finished. `memory` starts the saved context's cache of small things.
    """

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
        self.memory: dict[str, Any] = {}
        self.only_over: int | None = None  # The id that the name must still have when it is saved.
        self._hash = xxhash.xxh3_128()
        self._parts: list[Part] = []
        self._written = 0

    @property
    def filtered(self) -> bool:
        """Whether its lines carry their original numbers."""
        return self._origins is not None

    def add(
        self, entry: Entry, blocks: Iterable[bytes | memoryview], after: Entry | None = None
    ) -> None:
        """Append a document of normalised UTF-8. If `blocks` raises, none of it is kept.

        With `after`, the document is the text of that earlier entry, and then the blocks.
        """
        mark, last = self.mark(), 10
        try:
            if after:
                self._note(True, after.start, after.end - after.start)
            for block in filter(None, blocks):
                self._write(block)
                last = block[-1]
        except Exception:
            self.rewind(mark)
            raise
        hashes = of_whole_blocks(after) if after else ""
        self.entries.append(entry._replace(start=mark.size, end=self.size, hashes=hashes))
        if last != 10:
            self._write(b"\n")
            self.separators += 1

    def reuse(self, old: Corpus, first: int, stop: int) -> None:
        """Append the documents numbered `first` up to `stop` of the earlier version."""
        entries = old.entries[first:stop]
        end = old.entries[stop].start if stop < len(old.entries) else len(old.data)
        if shift := self.size - entries[0].start:
            self.entries += [Entry(e[0], e[1] + shift, e[2] + shift, *e[3:]) for e in entries]
        else:
            self.entries += entries
        self.separators += end - entries[0].start - sum(e.end - e.start for e in entries)
        self._note(True, entries[0].start, end - entries[0].start)

    @property
    def parts(self) -> Sequence[Part]:
        """Where its text comes from, if any of it is reused."""
        return self._parts if self.size > self._written else ()

    def mark(self) -> Mark:
        """A point that `rewind` can go back to."""
        return Mark(len(self.entries), self.size, self.separators, self._written)

    def rewind(self, mark: Mark) -> None:
        """Drop what has been added since a mark."""
        del self.entries[mark.documents :]
        _, self.size, self.separators, self._written = mark
        while self._parts and self._parts[-1].target >= self.size:
            self._parts.pop()
        self._parts[-1:] = [
            last._replace(size=self.size - last.target) for last in self._parts[-1:]
        ]
        with self.disk():
            self._text.truncate(self._text.seek(self._written))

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
        offsets = range(self._written + size // 2, self._written + size, len(buffer))
        with self.disk():
            self._text.truncate(offsets.stop)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: all(os.preadv(descriptor, [buffer], at) for at in offsets))
            try:
                yield
            finally:
                with self.disk():
                    self._text.truncate(self._written)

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
                self._hash.update(numbers)
                with self.disk():
                    write_all(origins, numbers)
                yield text

        self.add(entry, blocks())
        if self.entries[-1].start == self.entries[-1].end:
            self.entries.pop()

    def join(self, old: BinaryIO) -> None:
        """Copy what was written, and what is reused from the file `old`, into one file."""
        with self.disk():
            joined = self._files.enter_context(open_private(self.folder / _JOINED, "w+b"))
            copy_parts(self._parts, old, self._text, joined)
        self._text = joined

    def take_over(self, old: BinaryIO, *, keep: bool) -> bool:
        """As `join`, but in the file `old` itself. Tells whether the file system allows that.

        Unless the file is to `keep` its old name, it loses that before it changes.
        """
        try:
            (os.link if keep else os.rename)(old.name, self.folder / _JOINED)
        except OSError:
            return False
        with self.disk():
            joined = self._files.enter_context(open_private(self.folder / _JOINED, "r+b"))
            splice(self._parts, joined, self._text)
        self._text = joined
        return True

    def finish(self, old: LineIndex | None, salt: str, *, durable: bool) -> tuple[str, Corpus]:
        """Give its hash and its text, which is synced to disk if it is to be `durable`."""
        same = self._parts[0].size if self._parts and self._parts[0].stays else 0
        with self.disk(), ThreadPoolExecutor(2) as pool:
            files = [file for file in (self._text, self._origins) if file and durable]
            syncs = [pool.submit(os.fsync, file) for file in files]
            data = map_file(self._text)
            hashed = pool.submit(lambda: [with_hashes(entry, data) for entry in self.entries])
            index = LineIndex.build(data, old, same)
            self.entries = hashed.result()
            for sync in syncs:
                sync.result()
        self._hash.update(array("q", [entry.end for entry in self.entries]).tobytes())
        self._hash.update("".join([salt, *(entry.hashes for entry in self.entries)]).encode())
        return self._hash.hexdigest(), Corpus(data, index, self.entries)

    def close(self) -> None:
        """Close its files, as Windows needs before a rename, and put a joined text in its place."""
        self._files.close()
        if self.parts:
            (self.folder / _JOINED).replace(self.folder / TEXT)

    def _write(self, block: bytes | memoryview) -> None:
        try:
            write_all(self._text, block)
        except OSError as error:
            raise store_error(self._store, error) from error
        self._note(False, self._written, len(block))
        self._written += len(block)

    def _note(self, is_old: bool, source: int, size: int) -> None:
        last = self._parts[-1] if self._parts else None
        if last and last.is_old == is_old and last.source + last.size == source:
            self._parts[-1] = Part(is_old, last.source, last.target, last.size + size)
        elif size:
            self._parts.append(Part(is_old, source, self.size, size))
        self.size += size
