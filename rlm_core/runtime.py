"""What every operation works with: the settings, the plugins and the store."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar, cast

from .errors import InputError, NotFoundError, StoreError
from .installers import System
from .loading.allowed_paths import AllowedPaths
from .loading.load import Load
from .loading.ocr_cache import CachedOcr
from .loading.report import notes, skipped_rows
from .loading.sources import STDIN, Sources
from .loading.staleness import StalenessCheck
from .models.provider_choice import Choice, choose
from .registry import Registry
from .settings import Settings
from .store import Store
from .store.contexts import StoredContext
from .store.draft import Draft
from .store.spending import Spending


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
    access: AllowedPaths
    spending: Spending
    given_sources: Sources | None = None
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    conversation: str | None = None
    earlier: str = ""
    system: System | None = None
    in_flight: dict[str, Future[None]] = field(default_factory=dict)
    services: dict[object, Any] = field(default_factory=dict)
    _freshness: StalenessCheck = field(default_factory=StalenessCheck)

    def load(self, sources: Sources, name: str | None, job_id: str | None = None) -> dict[str, Any]:
        """Store some input as a context. Until it is whole, the name keeps its old text.

        Gives what the caller should know of how it was read.
        """
        if not (sources.documents or sources.paths):
            sources = self.given_sources or replace(sources, paths=[STDIN] * self.access.piped)
        if bool(sources.documents) == bool(sources.paths):
            raise InputError("Give exactly one of `path` and `content`.")
        contexts, loaders = self.store.contexts, list(self.registry.all("loaders").values())
        engines = list(self.registry.all("ocr_engines").values())[:1]
        with ExitStack() as stack:
            draft, old = stack.enter_context(contexts.draft()), None
            # Other settings, loaders or versions may read the same file differently.
            versions = self.registry.versions([*loaders, *engines])
            draft.recipe = repr((replace(sources, documents=()), versions))
            with suppress(NotFoundError, StoreError):
                old = stack.enter_context(contexts.open(name)) if sources.paths and name else None
            old = old if old and old.recipe == draft.recipe else None
            omitted = contexts.omitted(old) if old else []
            owner, version = (
                f"context {name}" if name else f"job {job_id}",
                self.registry.versions(engines),
            )
            ocr = CachedOcr(engines[0], version[0], self.store.calls, owner) if engines else None
            load = Load(draft, sources, self.access, self.settings, loaders, ocr)
            if load.run(self.store.folder, old, omitted) or not old:
                self.save(draft, name, job_id)
                return notes(draft.entries, draft.omitted, load.reused)
            return notes(old.corpus.entries, omitted, load.reused)

    def skipped(self, context: StoredContext) -> list[dict[str, str]]:
        """The `source` and `reason` of everything that a context's load left out."""
        return skipped_rows(self.store.contexts.omitted(context))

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

    def staleness(self, context: StoredContext) -> dict[str, bool]:
        """`stale: true` if a file has changed since the context was read from it."""
        return {"stale": True} if self._freshness.is_stale(context.id, context.watched) else {}

    def save(self, draft: Draft, name: str | None, job_id: str | None = None) -> dict[str, Any]:
        """Give a draft its name, and let go of the text that had it. Gives its summary."""
        summary = self.store.contexts.save(draft, name, job_id)
        self.release(name, but=summary["hash"])
        return summary
