"""The text that a job reads."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from ..loading.report import notes
from ..loading.sources import Sources
from ..path_cache import PathCache
from ..runtime import Runtime
from ..store.contexts import StoredContext
from ..store.jobs import JobRecord

_MOST_IN_LAYOUT = 100


@dataclass
class Input:
    """Opens it for as long as `stack` is open. `notes` says what a load could not read."""

    runtime: Runtime
    job: JobRecord
    stack: AsyncExitStack
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def is_implied(self) -> bool:
        """Whether `open` can do without a name or a path: the job is resumed, or text is piped in."""
        return (
            bool(self.runtime.given_sources)
            or self.runtime.access.piped
            or self.runtime.store.contexts.exists(None, self.job.id)
        )

    def open(self, name: str | None, sources: Sources | None = None) -> StoredContext:
        """The context of that name, or else a private one that lasts until the job is done.

        A private one is loaded from `sources`, unless an earlier attempt at the job did that.
        """
        runtime, contexts = self.runtime, self.runtime.store.contexts
        if name:
            return self.stack.enter_context(runtime.open(name))
        while not contexts.exists(None, self.job.id):
            if sources and sources.paths:
                with PathCache(runtime).open(sources) as copy:
                    contexts.share(copy, self.job.id)
            else:
                runtime.load(sources or Sources(), None, self.job.id)
        context = self.stack.enter_context(contexts.open(None, self.job.id))
        self.notes = notes(context.corpus.entries, contexts.omitted(context), 0)
        if skipped := runtime.skipped(context):
            self.notes["skipped"] = skipped[:10]
        return context

    def bind(self, context: StoredContext, *details: str) -> None:
        """Declare what the job reads, so that it cannot be resumed on anything else."""
        store, entries = self.runtime.store, context.corpus.entries
        largest = sorted(entries, key=lambda entry: entry.start - entry.end)[:_MOST_IN_LAYOUT]
        layout = {"size": context.corpus.whole.end, "documents": [entry[:3] for entry in largest]}
        name = None if context.is_cache else context.name  # The job must outlast a cached copy.
        store.jobs.bind(self.job.id, name, " ".join([context.hash, *details]), layout)
        self.bind_others([context])

    def bind_others(
        self, contexts: Iterable[StoredContext] = (), results: Iterable[str] = ()
    ) -> None:
        """Declare further contexts that the job reads, and the names of stored results."""
        store = self.runtime.store
        for context in contexts:
            if context.name and not context.is_cache:
                store.jobs.bind_input(self.job.id, "context", context.name, context.hash)
        for name in results:
            store.jobs.bind_input(self.job.id, "results", name, str(store.results.version(name)))
