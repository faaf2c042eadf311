"""What every operation works with: the settings, the plugins and the store."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, Protocol, TypeVar, cast

from .errors import InputError, NotFoundError, StoreError
from .installers import System
from .loading.allowed_paths import Access
from .loading.file_reader import check_totals
from .loading.load import Load
from .loading.report import notes, skipped_rows
from .loading.sources import STDIN, Sources
from .loading.staleness import Freshness
from .models.provider_choice import Choice, choose
from .registry import Registry
from .settings import Settings
from .store import Store
from .store.contexts import Stored
from .store.draft import Draft, Packed
from .store.spending import Spending
from .text.chunking import Chunk, ContractError, checked_chunks
from .text.corpus import Corpus, Entry
from .text.lines import Lines
from .text.matching import Matches


class Service(Protocol):
    """Something that a plugin keeps between calls, such as interpreters; see `Runtime.service`."""

    def release(self, name: str | None, but: str | None) -> None:
        """Let go of what is held for a context that is gone, or whose hash is no longer `but`."""

    def close(self) -> None:
        """Let go of everything."""


_S = TypeVar("_S", bound=Service)


@dataclass(frozen=True)
class Runtime:
    """One store, seen with one caller's rights.

    A Python caller may add text in memory as `given_sources`, `functions` for confined code, and the
    id of a `conversation` whose variables last from question to question, with its `earlier`
    questions and answers. A `system` stands in for this machine when installers plan.
    """

    settings: Settings
    registry: Registry
    store: Store
    access: Access
    spending: Spending
    given_sources: Sources | None = None
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    conversation: str | None = None
    earlier: str = ""
    system: System | None = None
    in_flight: dict[str, Future[None]] = field(default_factory=dict)
    services: dict[object, Any] = field(default_factory=dict)
    _freshness: Freshness = field(default_factory=Freshness)

    def load(self, sources: Sources, name: str | None, job_id: str | None = None) -> dict[str, Any]:
        """Store some input as a context. Until it is whole, the name keeps its old text.

        Gives what the caller should know of how it was read.
        """
        if not (sources.documents or sources.paths):
            sources = self.given_sources or replace(sources, paths=[STDIN] * self.access.piped)
        if bool(sources.documents) == bool(sources.paths):
            raise InputError("Give exactly one of `path` and `content`.")
        contexts, loaders = self.store.contexts, list(self.registry.all("loaders").values())
        with ExitStack() as stack:
            draft, old = stack.enter_context(contexts.draft()), None
            # Other settings, loaders or versions may read the same file differently.
            versions = self.registry.versions(loaders)
            draft.recipe = repr((replace(sources, documents=()), versions))
            with suppress(NotFoundError, StoreError):
                old = stack.enter_context(contexts.open(name)) if sources.paths and name else None
            old = old if old and old.recipe == draft.recipe else None
            omitted = contexts.omitted(old) if old else []
            load = Load(draft, sources, self.access, self.settings, loaders)
            if load.run(self.store.folder, old, omitted) or not old:
                self._save(draft, name, job_id)
                return notes(draft.entries, draft.omitted, load.reused)
            return notes(old.corpus.entries, omitted, load.reused)

    def skipped(self, context: Stored) -> list[dict[str, str]]:
        """The `source` and `reason` of everything that a context's load left out."""
        return skipped_rows(self.store.contexts.omitted(context))

    def derive(
        self, context: Stored, name: str, lines: Iterable[tuple[Entry, Packed]]
    ) -> dict[str, Any]:
        """Store lines that were made from a context as a new one, and give its summary.

        Each run of lines comes with the entry of its document.
        """
        with self.store.contexts.draft() as draft:
            for entry, group in groupby(lines, itemgetter(0)):
                draft.add_lines(entry, map(itemgetter(1), group))
                check_totals(self.settings, draft.size, len(draft.entries))
            draft.watched = context.watched
            return self._save(draft, name)

    async def choose(self, stack: AsyncExitStack, provider: str, model: str | None) -> Choice:
        """A provider and its model, by the rules of consent; `stack` closes it."""
        return await choose(self.registry, self.settings, stack, provider, model)

    def service(self, make: Callable[["Runtime"], _S]) -> _S:
        """The workspace's one instance of a `Service`, which is made at first use."""
        if make not in self.services:
            self.services.setdefault(make, make(self))
        return cast("_S", self.services[make])

    def release(self, name: str | None, but: str | None = None) -> None:
        """Tell the services that a context is gone, or that its hash is now `but`."""
        for service in list(self.services.values()):
            service.release(name, but)

    def staleness(self, context: Stored) -> dict[str, bool]:
        """`stale: true` if a file has changed since the context was read from it."""
        return {"stale": True} if self._freshness.is_stale(context.id, context.watched) else {}

    def transform(self, corpus: Corpus, name: str, options: Mapping[str, Any]) -> Iterator[Lines]:
        """A transform's output."""
        component = self.registry.get("transforms", name)
        with component.blamed():
            for lines in component.call(corpus, options=options):
                if not isinstance(lines, Lines):
                    raise component.fault(f"yielded {type(lines).__name__}, not Lines")
                if lines.texts:
                    yield lines

    def chunk(self, corpus: Corpus, chunker: str, options: Mapping[str, Any]) -> Iterator[Chunk]:
        """The chunks of every document, checked."""
        component = self.registry.get("chunkers", chunker)
        with component.blamed():
            valid = component.options.validate(options)
            try:
                for document in corpus.documents():
                    yield from checked_chunks(document, component.function(document, **valid))
            except ContractError as error:
                raise component.fault(str(error)) from None

    @contextmanager
    def match(
        self, corpus: Corpus, filter: str, query: str, options: Mapping[str, Any]
    ) -> Iterator[Matches]:
        """A filter's matches. They are lazy, so use them inside the block."""
        component = self.registry.get("filters", filter)
        with component.blamed():
            yield component.call(corpus, query, options=options)

    def _save(self, draft: Draft, name: str | None, job_id: str | None = None) -> dict[str, Any]:
        summary = self.store.contexts.save(draft, name, job_id)
        self.release(name, but=summary["hash"])
        return summary
