"""One load: every file is read, reused or reported."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from ..cancellation import check_cancelled
from ..errors import InputError, LimitError, PluginError, UnreadableError
from ..settings import Settings
from ..store.contexts import StoredContext
from ..store.draft import Draft, SkippedItem
from ..store.staleness import companion_stamp, is_plain_file
from ..text.corpus import Entry
from ..text.decoding import is_normalised, normalise
from ..text.languages import is_source_tree
from . import default_exclusions
from .allowed_paths import AllowedPaths
from .appends import add_tail
from .directory_walk import FoundFile, printable
from .file_reader import (
    FREE_EXPANSION,
    HEAD,
    FileReader,
    LoaderChoice,
    LoadLimitError,
    check_totals,
)
from .loader import File
from .snapshot import FileSnapshot, read_if_small
from .sources import STDIN, Sources

_TRIES = 4
_UNREAD = (OSError, UnreadableError, LimitError, PluginError)
_LISTING = "listing"

# Each file's documents, with their numbers, and omissions.
_Known = dict[str | None, list[tuple[int, Entry | SkippedItem]]]
# A file to read, something left out, or the numbers of some documents to reuse.
_Step = FoundFile | SkippedItem | range


class EmptyPipeError(InputError):
    """Nothing was piped in."""


class _Listing(NamedTuple):
    files: list[FoundFile]
    among_code: bool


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
    loaders: LoaderChoice
    ocr: Callable[[bytes], Sequence[str]] | None
    reused: int = 0
    _among_code: bool = False
    _grown: dict[str | None, Entry] = field(default_factory=dict)

    def run(
        self,
        store: Path,
        old: StoredContext | None,
        omitted: Sequence[SkippedItem],
        changed: Set[str],
    ) -> bool:
        """Read everything, reusing what `old` has of the files that have not `changed`.

        Tells whether the result differs from `old`. If it does not, the draft is left empty.
        """
        for source, text in self.sources.documents:
            data = normalise(text)
            check_totals(self.settings, self.draft.size + len(data), len(self.sources.documents))
            self.draft.add(Entry(printable(source)), [data])
        if self.sources.documents:
            return True
        listing = self.draft.memory[_LISTING] = self._list(store, old, changed)
        self._among_code = listing.among_code
        plan = self._plan(listing.files, self._reusable(old, omitted, changed))
        is_as_before = old and not changed and self.draft.watched == old.watched
        if old and is_as_before and _is_all(plan, old, omitted):
            return False
        for step in plan:
            if isinstance(step, FoundFile):
                self.draft.omitted += () if self._add_if_plain(step) else self._read(step)
            elif isinstance(step, SkippedItem):
                self.draft.omitted.append(step)
            elif old:
                self.draft.reuse(old.corpus, step.start, step.stop)
        check_totals(self.settings, self.draft.size, len(self.draft.entries))
        self._require_text()
        return True

    def _list(self, store: Path, old: StoredContext | None, changed: Set[str]) -> _Listing:
        """The files to load. If only the content of some has changed, they are the same as before."""
        known: _Listing | None = old.memory.get(_LISTING) if old else None
        if old and known and all(is_plain_file(path, old.watched[path]) for path in changed):
            self.draft.watched |= old.watched
            for path in changed:
                del self.draft.watched[path]
            return known
        files: dict[str, FoundFile] = {}
        for found in self.sources.find(self.access, store, self.draft.watched):
            check_cancelled()
            if found.named or found.path not in files:
                files[found.path] = found
            check_totals(self.settings, 0, len(files))
        return _Listing(
            list(files.values()), is_source_tree(p for p in files if not files[p].reason)
        )

    def _reusable(
        self, old: StoredContext | None, omitted: Sequence[SkippedItem], changed: Set[str]
    ) -> _Known:
        known: _Known = defaultdict(list)
        if old:
            entries, listing = old.corpus.entries, old.memory.get(_LISTING)
            items: list[Entry | SkippedItem] = [*entries, *omitted]
            files = {item.file for item in items if item.file} if not listing else ()
            if self._among_code != (listing.among_code if listing else is_source_tree(files)):
                return known
            for number, item in enumerate(items):
                if item.stamp and item.file not in changed:
                    known[item.file].append((number, item))
                elif isinstance(item, Entry) and item.stamp and not item.loader:
                    self._grown[item.file] = item
        return known

    def _plan(self, files: list[FoundFile], known: _Known) -> list[_Step]:
        """What to read, reuse and leave out, in order. Limits are checked before anything is read."""
        plan: list[_Step] = []
        size, latest = 0, range(0)
        for found in files:
            items = known.get(found.path, ())
            if found.reason:
                plan.append(SkippedItem(found.source, found.reason))
            elif items and items[0][1].source.partition("!/")[0] == found.source:
                for number, item in items:
                    if isinstance(item, SkippedItem):
                        plan.append(item)
                        continue
                    follows = plan and plan[-1] is latest and latest.stop == number
                    latest = range(latest.start if follows else number, number + 1)
                    plan[len(plan) - bool(follows) :] = [latest]
                    self.reused += 1
                self.draft.watched[found.path] = str(items[0][1].stamp)
            else:
                size += _size_of(found.path) if found.path != STDIN else 0
                check_totals(self.settings, size, 0)
                plan.append(found)
        return plan

    def _add_if_plain(self, found: FoundFile) -> bool:
        """Add a small file that is stored just as it is, as most in a tree are. Tells whether it was."""
        if found.named or self.sources.encoding or not (read := read_if_small(found.path)):
            return False
        data, stamp = read
        head = data[:HEAD]
        if not is_normalised(data) or self.loaders.choose(found.source.lower(), head):
            return False
        if default_exclusions.by_content(found.path.replace(os.sep, "/"), head):
            return False
        self.draft.add(Entry(found.source, file=found.path, stamp=stamp), [data])
        self.draft.watched[found.path] = stamp
        check_totals(self.settings, self.draft.size, len(self.draft.entries))
        return True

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
            reason = str(error)
            if isinstance(error, OSError):
                reason = f"unreadable: {error.strerror or error}"
            alone = len(self.sources.paths) == 1 and len(self.draft.entries) == before
            if found.named and (alone or isinstance(error, LimitError)):
                kind = LimitError if isinstance(error, LimitError) else UnreadableError
                raise kind(f"Cannot load {found.source}: {reason.rstrip('.')}.") from None
            outcome.skipped.append((found.source, reason))
            self.draft.watched.setdefault(found.path, companion_stamp(found.path))
            outcome.reusable &= isinstance(error, UnreadableError)  # Others may pass.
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
                    earlier = self._grown.get(found.path)
                    if not (earlier and add_tail(self.draft, earlier, outcome.origin, version)):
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
        """Whether an archive is a source tree shows only once it has been read."""
        mark = self.draft.mark()
        for among_code in dict.fromkeys([self._among_code, True]):
            if self.draft.mark() != mark:
                self.draft.rewind(mark)
            reader = self._reader(found, stream, outcome, among_code)
            outcome.skipped = reader.skipped
            reader.read(reader.outer, found.source, named=found.named)
            members = self.draft.entries[mark.documents :]
            if not (any(e.loader for e in members) and is_source_tree(e.source for e in members)):
                return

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
            raise EmptyPipeError(f"{found.source} was empty. Give a path, or pipe some text in.")
        return copy

    def _reader(
        self, found: FoundFile, stream: IO[bytes], outcome: _Outcome, among_code: bool
    ) -> FileReader:
        origin = outcome.origin
        most = max(FREE_EXPANSION, stream.seek(0, os.SEEK_END) * self.settings.max_expansion)
        path, sources = Path(origin.file) if origin.file else None, self.sources

        def expect(files: int) -> None:
            if not sources.include:  # Otherwise only some of them count.
                check_totals(self.settings, 0, len(self.draft.entries) + files)

        def watch(other: Path) -> None:
            self.draft.watched[str(other)] = companion_stamp(str(other))
            outcome.reusable = False

        how = sources.raw, sources.encoding, most, self.draft.folder, expect, watch, self.ocr
        file = File(found.source, stream, path, *how, among_code)
        return FileReader(self.draft, self.loaders, self.settings, sources, origin, file)

    def _require_text(self) -> None:
        if not self.draft.entries:
            reasons = Counter(omission.reason for omission in self.draft.omitted).most_common(5)
            why = "; ".join(f"{count:,}: {reason}" for reason, count in reasons) or "no files"
            raise UnreadableError(
                f"Nothing could be loaded from {', '.join(self.sources.paths)} ({why})."
            )


def _is_all(plan: list[_Step], old: StoredContext, omitted: Sequence[SkippedItem]) -> bool:
    """Whether a plan reuses all of a context, in order, and does nothing else."""
    numbers = [number for step in plan if isinstance(step, range) for number in step]
    others = [step for step in plan if not isinstance(step, range)]
    return numbers == list(range(len(old.corpus.entries))) and others == omitted


def _size_of(path: str) -> int:
    with suppress(OSError):
        return os.path.getsize(path)  # noqa: PTH202
    return 0
