"""Sharing a PDF's pages among worker processes, so that a crash or hang costs one page at most."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rlm_core import (
    Block,
    LimitError,
    PluginError,
    TimeLimitError,
    UnreadableError,
    most_workers,
    run_in_process,
)

WORKER_FAILURES = PluginError, LimitError, TimeLimitError
_BYTES_PER_WORKER = 30_000
_BATCH_SECONDS, _MOST_SECONDS, _MOST_MEMORY = 2, 60, 4 * 10**9
_ENCRYPTED = 4, 5  # PDFium's codes for a wrong password and for an unknown scheme.
_BEYOND_THE_END = 1 << 30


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


@dataclass
class Pdf:
    """What the workers read. `outline` has each entry's page index, level and title."""

    path: Path
    pages: dict[int, Page] = field(default_factory=dict)
    count: int | None = None
    attachments: int = 0
    outline: list[tuple[int, int, str]] = field(default_factory=list)

    def read(self) -> None:
        """Read every page. Those that are damaged stay out of `pages`."""
        workers = min(most_workers(), 1 + self.path.stat().st_size // _BYTES_PER_WORKER)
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
        return run_in_process(
            (str(Path(__file__).with_name(f"{module}.py")), function),
            str(self.path),
            *arguments,
            seconds=_MOST_SECONDS,
            memory=_MOST_MEMORY,
            advice="The PDF may be damaged.",
        )

    def _read_share(self, first: int, step: int) -> None:
        seconds = _BATCH_SECONDS
        while self.count is None or first < self.count:
            try:
                first += step * self._read_batch(first, step, seconds)
            except WORKER_FAILURES:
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
