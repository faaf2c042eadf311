"""One load: every file is read, reused or reported."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ..cancellation import check_cancelled
from ..components import Component
from ..errors import InputError, LimitError, PluginError, UnreadableError
from ..settings import Settings
from ..store.contexts import StoredContext
from ..store.draft import Draft, SkippedItem
from ..text.corpus import Entry, Span
from ..text.decoding import normalise
from ..text.languages import is_source_tree
from .allowed_paths import AllowedPaths
from .directory_walk import FoundFile, printable
from .file_reader import FREE_EXPANSION, FileReader, LoadLimitError, check_totals
from .loader import File
from .snapshot import FileSnapshot
from .sources import STDIN, Sources
from .staleness import companion_stamp, stamp_of

_TRIES = 4
_UNREAD = (OSError, UnreadableError, LimitError, PluginError)


@dataclass
class _Outcome:
    """The file and stamp that were read, and what was left out, with the reasons."""

    origin: Entry
    skipped: list[tuple[str, str]] = field(default_factory=list)
    reusable: bool = True


@dataclass
class Load:
    """Fills a draft from the caller's sources."""

    draft: Draft
    sources: Sources
    access: AllowedPaths
    settings: Settings
    loaders: Sequence[Component]
    ocr: Callable[[bytes], Sequence[str]] | None
    reused: int = 0
    _among_code: bool = False
    _known: dict[tuple[str | None, str | None], list[Entry | SkippedItem]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def run(self, store: Path, old: StoredContext | None, omitted: Sequence[SkippedItem]) -> bool:
        """Read everything, reusing what `old` has of files that have not changed.

        Tells whether the result differs from `old`. If it does not, the draft is left empty.
        """
        for source, text in self.sources.documents:
            data = normalise(text)
            check_totals(self.settings, self.draft.size + len(data), len(self.sources.documents))
            self.draft.add(Entry(printable(source)), [data])
        if self.sources.documents:
            return True
        earlier: list[Entry | SkippedItem] = [*old.corpus.entries, *omitted] if old else []
        files = self._find(store)
        self._among_code = is_source_tree(found.path for found in files if not found.reason)
        if self._among_code == is_source_tree({item.file for item in earlier if item.file}):
            for item in earlier:
                self._known[item.file, item.stamp].append(item)
        plan = self._plan(files)
        kept = [item for _, items in plan for item in items or ()]
        entries = [item for item in kept if isinstance(item, Entry)]
        self.reused = len(entries)
        self.draft.watched |= {item.file: item.stamp for item in kept if item.file and item.stamp}
        same = (
            old
            and self.draft.watched == old.watched
            and entries == old.corpus.entries
            and all(items for _, items in plan)
        )
        if same and [item for item in kept if isinstance(item, SkippedItem)] == omitted:
            return False
        for found, items in plan:
            for item in items or self._read(found):
                if isinstance(item, SkippedItem):
                    self.draft.omitted.append(item)
                elif old:
                    self.draft.add(item, [Span(old.corpus, item.start, item.end).view])
        self._require_text()
        return True

    def _find(self, store: Path) -> list[FoundFile]:
        files: dict[str, FoundFile] = {}
        for found in self.sources.find(self.access, store, self.draft.watched):
            check_cancelled()
            if found.named or found.path not in files:
                files[found.path] = found
            check_totals(self.settings, 0, len(files))
        return list(files.values())

    def _plan(
        self, files: list[FoundFile]
    ) -> list[tuple[FoundFile, Sequence[Entry | SkippedItem]]]:
        """Each file with what is known of it already. Limits are checked before anything is read."""
        plan: list[tuple[FoundFile, Sequence[Entry | SkippedItem]]] = []
        size = 0
        for found in files:
            known: Sequence[Entry | SkippedItem] = ()
            if found.reason:
                known = [SkippedItem(found.source, found.reason)]
            elif found.path != STDIN and (stat := _stat(found.path)):
                check_totals(self.settings, size := size + stat.st_size, 0)
                known = self._known.get((found.path, stamp_of(stat)), ())
                if not all(item.source.partition("!/")[0] == found.source for item in known):
                    known = ()
            plan.append((found, known))
        return plan

    def _read(self, found: FoundFile) -> list[SkippedItem]:
        """Add one file. In a folder, one that cannot be read is only reported."""
        before, outcome = len(self.draft.entries), _Outcome(Entry(found.source))
        try:
            if found.path != STDIN and os.path.isfile(found.path):  # noqa: PTH113
                self._read_file(found, outcome)
            else:
                with ExitStack() as stack:
                    self._read_stream(found, self._spooled(found, stack), outcome)
        except LoadLimitError:
            raise
        except _UNREAD as error:
            self.draft.require_space(error)
            reason = (
                f"unreadable: {error.strerror or error}"
                if isinstance(error, OSError)
                else str(error)
            )
            alone = len(self.sources.paths) == 1 and len(self.draft.entries) == before
            if found.named and (alone or isinstance(error, LimitError)):
                kind = LimitError if isinstance(error, LimitError) else UnreadableError
                raise kind(f"Cannot load {found.source}: {reason.rstrip('.')}.") from None
            outcome.skipped.append((found.source, reason))
            outcome.reusable &= isinstance(
                error, UnreadableError
            )  # Else it may go better next time.
        if not outcome.reusable:
            self.draft.forget_stamps(before)
            outcome.origin = Entry(found.source)
        file, stamp = outcome.origin.file, outcome.origin.stamp
        return [SkippedItem(source, why[:300], file, stamp) for source, why in outcome.skipped]

    def _read_file(self, found: FoundFile, outcome: _Outcome) -> None:
        """Add one version of a file, even if it is renamed, removed or appended to meanwhile."""
        mark = self.draft.mark()
        with open(found.path, "rb", buffering=0) as file:  # noqa: PTH123
            for attempt in range(_TRIES):
                version = FileSnapshot(file, suspect=attempt > 0)
                outcome.origin = Entry(found.source, file=found.path, stamp=version.stamp)
                self.draft.watched[found.path] = version.stamp
                try:
                    self._read_stream(found, version.stream(), outcome)
                except _UNREAD:
                    if version.is_consistent():  # Otherwise the change may be all that was wrong.
                        raise
                else:
                    if version.is_consistent():
                        grew = f"what was added during the load, after byte {version.size:,}"
                        outcome.skipped += [(found.source, grew)] * version.grew
                        return
                self.draft.rewind(mark)
                outcome.origin, outcome.skipped = Entry(found.source), []
                version.await_writer()
        raise UnreadableError(
            "it kept being rewritten during the load; wait for that, or load a copy"
        )

    def _read_stream(self, found: FoundFile, stream: IO[bytes], outcome: _Outcome) -> None:
        reader = self._reader(found, stream, outcome)
        outcome.skipped = reader.skipped
        reader.read(reader.outer, found.source, named=found.named)

    def _spooled(self, found: FoundFile, stack: ExitStack) -> IO[bytes]:
        """A seekable copy of a pipe."""
        if found.path == STDIN and self.access.stdin:
            stream = self.access.stdin
        elif not os.path.lexists(found.path):
            raise UnreadableError("it vanished during the load")
        elif self.access.allowed is None and found.named:  # Such as `<(command)` in a shell.
            stream = stack.enter_context(open(found.path, "rb"))  # noqa: PTH123, SIM115
        else:
            raise UnreadableError("it is not a regular file")
        with self.draft.disk():
            copy = stack.enter_context(tempfile.TemporaryFile(dir=self.draft.folder))  # noqa: SIM115
            while block := stream.read(1 << 20):
                check_totals(self.settings, copy.tell() + len(block), 0)
                copy.write(block)
        if not copy.tell():
            raise InputError(f"{found.source} was empty. Give a path, or pipe some text in.")
        return copy

    def _reader(self, found: FoundFile, stream: IO[bytes], outcome: _Outcome) -> FileReader:
        origin = outcome.origin
        most = max(FREE_EXPANSION, stream.seek(0, os.SEEK_END) * self.settings.max_expansion)
        path, sources = Path(origin.file) if origin.file else None, self.sources

        def expect(files: int) -> None:
            if not sources.include:  # Otherwise only some of them count.
                check_totals(self.settings, 0, len(self.draft.entries) + files)

        def watch(other: Path) -> None:
            self.draft.watched[str(other)] = companion_stamp(str(other))
            outcome.reusable = False

        how = (
            sources.raw,
            sources.encoding,
            most,
            self.draft.folder,
            expect,
            watch,
            self.ocr,
            self._among_code,
        )
        file = File(found.source, stream, path, *how)
        return FileReader(self.draft, self.loaders, self.settings, sources, origin, file)

    def _require_text(self) -> None:
        if not self.draft.entries:
            reasons = Counter(omission.reason for omission in self.draft.omitted).most_common(5)
            why = "; ".join(f"{count:,}: {reason}" for reason, count in reasons) or "no files"
            raise UnreadableError(
                f"Nothing could be loaded from {', '.join(self.sources.paths)} ({why})."
            )


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError:
        return None
