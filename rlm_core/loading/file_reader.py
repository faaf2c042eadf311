"""Reading one file into a draft: as plain text, or through a loader."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO

from ..cancellation import check_cancelled
from ..components import Component
from ..errors import LimitError, PluginError, UnreadableError
from ..settings import Settings
from ..store.draft import Draft
from ..text.corpus import Entry
from ..text.decoding import has_controls, normalise
from . import default_exclusions
from .directory_walk import printable
from .file_types import decoded
from .loader import Extracted, File, Member, Skipped
from .sources import Sources

# An archive may always expand to this much; beyond it, the setting `max_expansion` holds.
FREE_EXPANSION = 256 << 20
HEAD = 1 << 14
_MOST_EXPECTED = 1 << 30


class LoadLimitError(LimitError):
    """The load as a whole passes a limit, so no single file is to blame."""


class LoaderChoice:
    """Chooses the loader for a file's name, unless its content is plainly another's."""

    def __init__(self, loaders: Iterable[Component]) -> None:
        self._claims = [
            (x, tuple(getattr(x.function, "suffixes", ())), getattr(x.function, "magic", ()))
            for x in loaders
        ]
        self._suffixes = tuple(suffix for _, own, _ in self._claims for suffix in own)
        marks = [mark for *_, magic in self._claims for mark in magic]
        self._marks = {
            at: tuple(mark for own, mark in marks if own == at) for at, _ in marks
        }.items()

    def choose(self, name: str, head: bytes) -> Component | None:
        """The loader, or None for plain text. `name` is in lower case."""
        if not name.endswith(self._suffixes) and (
            not any(head.startswith(marks, at) for at, marks in self._marks)
            or (name.endswith(".txt") and not has_controls(head))
        ):
            return None

        def fitness(
            claim: tuple[Component, tuple[str, ...], Sequence[tuple[int, bytes]]],
        ) -> tuple[bool, ...]:
            named = name.endswith(claim[1])
            marked = any(head.startswith(m, at) for at, m in claim[2])
            return named and (marked or not claim[2]), marked, named

        return max(self._claims, key=fitness)[0]


@dataclass
class FileReader:
    """Reads one file from disk, with whatever it holds. `origin` has its `file` and `stamp`."""

    draft: Draft
    loaders: LoaderChoice
    settings: Settings
    sources: Sources
    origin: Entry
    outer: File
    skipped: list[tuple[str, str]] = field(default_factory=list)
    _expanded: int = 0
    _names: Counter[str] = field(default_factory=Counter)

    _recognised: set[str] = field(default_factory=set)

    def read(self, file: File, name: str, depth: int = 0, *, named: bool = False) -> None:
        """Add a file's documents. `name` decides its format: it lacks any suffix of compression."""
        file.stream.seek(0)
        head = file.stream.read(HEAD)
        path = file.path.as_posix() if file.path and not depth else name
        if not named and (reason := default_exclusions.by_content(path, head)):
            raise UnreadableError(reason)
        if loader := self.loaders.choose(name.lower(), head):
            file.stream.seek(0)
            with loader.reporting_faults():
                ocr = file.ocr and partial(self._recognise, file)
                if (items := loader.function(replace(file, ocr=ocr))) is not None:
                    for item in items:
                        self._take(item, file, name, depth, named=named, loader=loader.name)
                    return
        text = decoded(file.stream, head, file.encoding)
        with self.draft.expecting(min(file.stream.seek(0, os.SEEK_END), _MOST_EXPECTED)):
            self._add(self.origin._replace(source=file.source), text)
        self.draft.amend(encoding=text.encoding, undecodable=text.undecodable)

    def _recognise(self, file: File, image: bytes) -> Sequence[str]:
        assert file.ocr
        self._recognised.add(file.source)
        return file.ocr(image)

    def _take(  # noqa: PLR0913
        self, item: object, file: File, name: str, depth: int, *, named: bool, loader: str
    ) -> None:
        if isinstance(item, Skipped):
            self.skipped.append((_inside(file, item.part), item.reason))
        elif isinstance(item, Extracted):
            pages: list[int] = []
            entry = self.origin._replace(source=_inside(file, item.part), kind=item.kind)
            self._add(entry, _lines(item.pieces, pages))
            loader += "+ocr" * (file.source in self._recognised)
            self.draft.amend(pages=pages if item.paged else (), loader=loader)
        elif not isinstance(item, Member):
            raise TypeError(f"a loader yields Extracted, Member or Skipped, not {type(item)}")
        elif item.name is None:
            inner = name.rpartition(".")[0] if "." in name.rpartition("/")[2] else name
            is_excluded = self.sources.excluded(inner.rpartition("/")[2])
            reason = "excluded" if is_excluded else default_exclusions.by_name(inner)
            if reason and not named:
                raise UnreadableError(reason)
            self._unpack(item.stream, file, inner, depth, named=named)
        else:
            self._names[source := _inside(file, item.name)] += 1
            again = f" ({self._names[source]})" * (self._names[source] > 1)
            self._member(item, replace(file, source=source + again), depth, named=named)

    def _member(self, member: Member, file: File, depth: int, *, named: bool) -> None:
        name = member.name or ""
        check_totals(self.settings, 0, len(self.draft.entries) + len(self.skipped) + 1)
        if named and not self.sources.included(file.source):
            return
        if default_exclusions.VERSION_CONTROL.intersection(name.split("/")):
            reason: str | None = "version control"
        else:
            reason = (
                "excluded"
                if self.sources.excluded(file.source)
                else default_exclusions.by_name(name)
            )
        try:
            if reason:
                raise UnreadableError(reason)
            self._unpack(member.stream, file, name, depth, named=False)
        except (UnreadableError, PluginError) as error:
            self.draft.require_space(error)
            self.skipped.append(
                (file.source, str(error).replace("name the file", "unpack and name the file"))
            )

    def _unpack(self, stream: IO[bytes], file: File, name: str, depth: int, *, named: bool) -> None:
        if depth >= self.settings.max_nesting:
            raise LimitError(
                f"archives are nested more than {self.settings.max_nesting} deep; the limit is "
                "RLM_MAX_NESTING"
            )
        with tempfile.SpooledTemporaryFile(1 << 23, dir=str(file.scratch)) as copy:
            for block in iter(lambda: stream.read(1 << 20), b""):
                self._count_expansion(len(block))
                with self.draft.disk():
                    copy.write(block)
            self.read(replace(file, stream=copy), name, depth + 1, named=named)

    def _count_expansion(self, size: int) -> None:
        check_cancelled()
        self._expanded += size
        check_totals(self.settings, self._expanded, 0)
        # Against the bytes read so far, so that a bomb is refused early however long it is.
        if self._expanded > max(
            FREE_EXPANSION, self.settings.max_expansion * self.outer.stream.tell()
        ):
            raise LimitError(
                f"it expands to over {self.settings.max_expansion} times its size; the limit is "
                "RLM_MAX_EXPANSION"
            )

    def _add(self, entry: Entry, blocks: Iterable[bytes]) -> None:
        def counted() -> Iterator[bytes]:
            for block in blocks:
                check_totals(
                    self.settings, self.draft.size + len(block), len(self.draft.entries) + 1
                )
                yield block

        self.draft.add(entry, counted())


def check_totals(settings: Settings, size: int, files: int) -> None:
    """Refuse a load that passes a limit on its total."""
    if size > settings.max_bytes:
        raise LoadLimitError(
            f"The input has over {settings.max_bytes:,} bytes, the limit for one context. Load "
            "less, with `include` or `exclude`, or raise RLM_MAX_BYTES."
        )
    if files > settings.max_files:
        raise LoadLimitError(
            f"The input has over {settings.max_files:,} files, the limit for one context. Load "
            "less, with `include` or `exclude`, or raise RLM_MAX_FILES."
        )


def _inside(file: File, part: str | None) -> str:
    return file.source if part is None else f"{file.source}!/{printable(part).removeprefix('./')}"


def _lines(pieces: Iterable[str], starts: list[int]) -> Iterator[bytes]:
    """Each piece as whole lines; `starts` gets the number of each one's first."""
    line = 1
    for piece in pieces:
        starts.append(line)
        data = normalise(piece if piece.isascii() else piece.encode(errors="replace").decode())
        data += b"\n" if data and not data.endswith(b"\n") else b""
        line += data.count(b"\n")
        yield data
