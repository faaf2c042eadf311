"""Sharing a PDF's pages among worker processes, so that a crash or hang costs one page at most."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rlm_core import (
    Block,
    File,
    LimitError,
    PluginError,
    TimeLimitError,
    UnreadableError,
    check_cancelled,
    most_workers,
    run_in_process,
)

_BYTES_PER_WORKER, _MOST_SENT = 30_000, 1 << 20
_BATCH_SECONDS, _MOST_SECONDS, _MOST_MEMORY = 2, 60, 4 * 10**9
_ENCRYPTED = 4, 5  # PDFium's codes for a wrong password and for an unknown scheme.
_BEYOND_THE_END = 1 << 30


class WorkerError(UnreadableError):
    """PDFium crashed, hung or ran out of memory."""


class Page(NamedTuple):
    """What a worker read of one page.

    A `garbled` page that is `fontless` is drawn as gibberish too. `picture` is 0, or a checksum of a
    drawing that may be writing, or 1 if the page has such a drawing and no text.
    """

    blocks: list[Block]
    notes: list[str]
    garbled: bool
    fontless: bool
    picture: int
    has_files: bool


@contextmanager
def opened(file: File) -> Iterator["Pdf"]:
    """A PDF that has been read. Workers get a copy, as the file may be in an archive or change."""
    size = file.stream.seek(0, os.SEEK_END)
    file.stream.seek(0)
    with ExitStack() as stack:
        if size <= _MOST_SENT:
            pdf = Pdf(file.stream.read(), size)
        else:
            path = Path(stack.enter_context(TemporaryDirectory(dir=file.scratch)), "copy.pdf")
            with path.open("wb") as copy:
                shutil.copyfileobj(file.stream, copy)
            pdf = Pdf(str(path), size)
        pdf.read()
        yield pdf


@dataclass
class Pdf:
    """A file's bytes or its path, and what the workers read of it.

    `outline` has each entry's page index, level and title.
    """

    source: bytes | str
    size: int
    pages: dict[int, Page] = field(default_factory=dict)
    count: int | None = None
    attachments: int = 0
    outline: list[tuple[int, int, str]] = field(default_factory=list)

    def read(self) -> None:
        """Read every page. Those that are damaged stay out of `pages`."""
        workers = min(most_workers(), 1 + self.size // _BYTES_PER_WORKER)
        with ThreadPoolExecutor(workers) as pool:
            others = [
                pool.submit(copy_context().run, self._read_share, first, workers)
                for first in range(1, workers)
            ]
            self._read_share(0, workers)
        for other in others:
            other.result()

    def call(self, module: str, function: str, *arguments: object) -> Any:
        """Call a function on this file, in a worker. Only workers import PDFium."""
        target = str(Path(__file__).with_name(f"{module}.py")), function
        try:
            return run_in_process(
                target,
                self.source,
                *arguments,
                seconds=_MOST_SECONDS,
                memory=_MOST_MEMORY,
                advice="",
            )
        except (PluginError, LimitError, TimeLimitError) as error:
            check_cancelled()
            raise WorkerError(f"the PDF could not be read; {error}".strip()) from None

    def _read_share(self, first: int, step: int) -> None:
        seconds = _BATCH_SECONDS
        while self.count is None or first < self.count:
            try:
                first += step * self._read_batch(first, step, seconds)
            except WorkerError:
                if self.count is None:  # This fails too, unless a page is to blame.
                    self._read_batch(_BEYOND_THE_END, step, 0)
                # Go on one page at a time, and leave out each that fails by itself.
                first, seconds = first if seconds else first + step, 0

    def _read_batch(self, first: int, step: int, seconds: float) -> int:
        reply = self.call("pdf_pages", "read_pages", first, step, seconds)
        if reply in _ENCRYPTED:
            raise UnreadableError("the PDF is encrypted; save a copy with no password")
        if isinstance(reply, int):
            raise UnreadableError("it is damaged or not a PDF; get a fresh copy")
        pages, self.count, self.attachments, outline = reply
        self.outline = outline or self.outline
        for number, page in enumerate(pages):
            if page:
                self.pages[first + number * step] = Page(list(map(Block._make, page[0])), *page[1:])
        return len(pages)
