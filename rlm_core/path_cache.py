"""Reading paths without a load step, through copies that are brought up to date before each use."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import xxhash

from .cancellation import check_cancelled
from .errors import AccessError, NotFoundError, StoreError, UnreadableError
from .loading.sources import Sources
from .runtime import Runtime
from .store.block_hashes import with_hashes
from .store.contexts import CACHE, StoredContext
from .store.files import disk_usage
from .store.staleness import changed_paths
from .text.corpus import Corpus

_UNUSED_SECONDS, _MOST_COPIES = 7 * 86_400, 200


@dataclass(frozen=True)
class PathCache:
    """The copies in one store. Each is a context whose name stands for its paths and the caller's rights."""

    runtime: Runtime

    @contextmanager
    def open(self, sources: Sources, *, as_before: bool = False) -> Iterator[StoredContext]:
        """The text that some paths have now, or `as_before`, that which the last call saw."""
        is_private = sources.has_pipe(self.runtime.access)  # Each caller has a pipe of its own.
        key = uuid.uuid4().hex if is_private else self.runtime.recipe(sources).dump()
        name = CACHE + xxhash.xxh3_128_hexdigest(key.encode())
        with ExitStack() as stack:
            with self._turn(name):
                context = self._current(stack, sources, name, as_before)
            try:
                yield context
            finally:
                if is_private or _is_volatile(context):
                    self._forget(name)

    def _current(
        self, stack: ExitStack, sources: Sources, name: str, as_before: bool
    ) -> StoredContext:
        contexts = self.runtime.store.contexts
        while True:  # Another process may replace or remove the copy at any moment.
            check_cancelled()
            with ExitStack() as attempt:
                old = self._intact(attempt, name)
                old = None if old and _is_volatile(old) else old
                changed = set(changed_paths(old.watched)) if old and not as_before else set()
                if old and not changed:
                    stack.enter_context(attempt.pop_all())
                    return old
                saved = self._update(sources, name, old, changed)
            with suppress(NotFoundError), ExitStack() as attempt:
                if (context := attempt.enter_context(contexts.open(name))).hash == saved:
                    stack.enter_context(attempt.pop_all())
                    return context

    def _update(
        self, sources: Sources, name: str, old: StoredContext | None, changed: set[str]
    ) -> str:
        runtime = self.runtime
        try:
            saved, _ = runtime.read(runtime.recipe(sources), name, old=old, changed=changed)
        except (NotFoundError, UnreadableError, AccessError):
            self._forget(name)  # Its text is gone from the files, so nothing would ever use it.
            raise
        if not old or saved["length"] > old.summary["length"] + runtime.settings.cache_bytes // 100:
            self._evict(name)
        return str(saved["hash"])

    def _intact(self, stack: ExitStack, name: str) -> StoredContext | None:
        """A copy is not synced to disk, so one from before the machine last started is checked."""
        contexts = self.runtime.store.contexts
        try:
            context = stack.enter_context(contexts.open(name))
        except NotFoundError:
            return None
        except StoreError:
            self._forget(name)
            return None
        if context.created < time.time() - time.monotonic():
            data, entries = context.corpus.data, context.corpus.entries
            if any(with_hashes(entry._replace(hashes=""), data) != entry for entry in entries):
                stack.close()
                self._forget(name)
                return None
            contexts.amend(context, recipe=context.recipe, created=time.time())
        return context

    def _evict(self, keep: str) -> None:
        """Remove copies that have long lain unused, and the least recently used beyond the limit."""
        store, room = self.runtime.store, self.runtime.settings.cache_bytes
        copies = [(disk_usage(folder), name) for name, folder in store.contexts.caches()]
        copies.sort(key=lambda copy: (copy[1] == keep, copy[0]), reverse=True)
        for number, ((used, size), name) in enumerate(copies):
            room -= size
            if number and (
                room < 0 or number >= _MOST_COPIES or used < time.time() - _UNUSED_SECONDS
            ):
                self._forget(name)

    def _forget(self, name: str) -> None:
        store = self.runtime.store
        with suppress(NotFoundError):
            store.delete(partial(store.contexts.forget, name))

    @contextmanager
    def _turn(self, name: str) -> Iterator[None]:
        """Calls that come together share one load."""
        lock = self.runtime.loading.setdefault(name, threading.Lock())
        while not lock.acquire(timeout=0.05):
            check_cancelled()
        try:
            yield
        finally:
            lock.release()


def _is_volatile(context: StoredContext) -> bool:
    """Whether no stamp tells of a change, as for a file of the kernel that has no size."""

    def has_any(corpus: Corpus) -> bool:
        unsized = {path for path, stamp in context.watched.items() if stamp[0] == "0"}
        return any(entry.end > entry.start for entry in corpus.entries if entry.file in unsized)

    return context.cached("volatile", has_any)
