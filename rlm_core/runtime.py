"""What every operation works with: the settings, the plugins and the store."""

import threading
from collections.abc import Callable, Mapping, Set
from concurrent.futures import Future
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from .errors import AccessError, InputError, LimitError, NotFoundError, StoreError, UnreadableError
from .installers import System
from .loading.allowed_paths import AllowedPaths
from .loading.file_reader import LoaderChoice
from .loading.load import EmptyPipeError, Load
from .loading.ocr_cache import CachedOcr
from .loading.recipes import Recipe
from .loading.report import notes, skipped_rows
from .loading.sources import STDIN, Sources
from .registry import Registry
from .settings import Settings
from .store import Store
from .store.contexts import StoredContext
from .store.draft import Draft
from .store.job_inputs import InUseError
from .store.spending import Spending
from .store.staleness import changed_paths
from .version import __version__

if TYPE_CHECKING:
    from .models.provider_choice import Choice


class Service(Protocol):
    """Something that a plugin keeps between calls, such as interpreters; see `Runtime.service`."""

    def release(self, name: str | None, but: str | None) -> None:
        """Let go of what is held for a context that is gone, or whose hash is no longer `but`."""

    def close(self) -> None:
        """Let go of everything."""


_ONE_INPUT = "Give exactly one of `path` and `content`."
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
    loading: dict[str, threading.Lock] = field(default_factory=dict)

    def load(
        self, sources: Sources, name: str | None, job_id: str | None = None, *, follow: bool = False
    ) -> dict[str, Any]:
        """Store some input as a context. Until it is whole, the name keeps its old text.

        With no input, the context is read again from where it came. With `follow`, that also
        happens before each use. Gives what the caller should know of how it was read.
        """
        if sources.documents and sources.paths:
            raise InputError(_ONE_INPUT)
        with ExitStack() as stack:
            old = None
            with suppress(NotFoundError, StoreError):
                old = stack.enter_context(self.store.contexts.open(name)) if name else None
            given = sources if sources.documents or sources.paths else self.given_sources
            again = None if given else self._recipe_of(old)
            pipe = self.access.stdin if self.access.piped and not given else None
            if pipe and not (again and follow and not pipe.read(1)):  # Its text cannot be followed.
                with suppress(*[EmptyPipeError] * bool(again)):
                    return self._load(
                        self.recipe(replace(sources, paths=[STDIN])), name, job_id, old, follow
                    )
            if again and sources.has_options:
                raise InputError(
                    "A refresh keeps the earlier options. To change them, give `path`."
                )
            if recipe := self.recipe(given) if given else again:
                return self._load(recipe, name, job_id, old, follow or recipe.follow)
            raise InputError(
                _ONE_INPUT + f" '{name}' has no record of paths to read again." * bool(old)
            )

    def _load(
        self,
        recipe: Recipe,
        name: str | None,
        job_id: str | None,
        old: StoredContext | None,
        follow: bool,
    ) -> dict[str, Any]:
        if follow and (recipe.sources.documents or recipe.sources.has_pipe(self.access)):
            raise InputError("Only files can be followed. Give `path`, or leave out `follow`.")
        return self.read(replace(recipe, follow=follow), name, job_id, old)[1]()

    def _recipe_of(self, context: StoredContext | None) -> Recipe | None:
        """How to read a context's files again, with today's loaders."""
        known = Recipe.parse(context.recipe) if context else None
        if not known or STDIN in known.sources.paths:
            return None
        return replace(known, versions=self.recipe(known.sources).versions)

    def recipe(self, sources: Sources) -> Recipe:
        """How this caller would load some sources now."""
        readers = [
            *self.registry.all("loaders").values(),
            *self.registry.all("ocr_engines").values(),
        ]
        versions = [__version__, *self.registry.versions(readers)]
        allowed = None if self.access.allowed is None else list(map(str, self.access.allowed))
        return Recipe(sources, str(self.access.base or Path.cwd()), versions, allowed)

    def read(
        self,
        recipe: Recipe,
        name: str | None,
        job_id: str | None = None,
        old: StoredContext | None = None,
        changed: Set[str] | None = None,
    ) -> tuple[dict[str, Any], Callable[[], dict[str, Any]]]:
        """Carry out a recipe, reusing what it can of `old`. Gives the summary, and a maker of notes."""
        contexts, loaders = self.store.contexts, LoaderChoice(self.registry.all("loaders").values())
        only_over = old.id if old and changed is not None and recipe.follow else None
        old = old if old and recipe.reads_like(old.recipe) else None
        omitted = contexts.omitted(old) if old else []
        if changed is None:
            changed = set(changed_paths(old.watched if old else {}))
        ocr, owner = None, f"context {name}" if name else f"job {job_id}"
        for engine in list(self.registry.all("ocr_engines").values())[:1]:
            ocr = CachedOcr(engine, self.registry.versions([engine])[0], self.store.calls, owner)
        access = replace(self.access, base=Path(recipe.base))
        if access.allowed is None and recipe.allowed is not None:  # Its author will read the text.
            access = replace(access, allowed=tuple(map(Path, recipe.allowed)))
        with contexts.draft() as draft:
            draft.recipe, draft.only_over = recipe.dump(), only_over
            load = Load(draft, recipe.sources, access, self.settings, loaders, ocr)
            if load.run(self.store.folder, old, omitted, changed) or not old:
                summary = self.save(draft, name, job_id, old)
                return summary, partial(notes, draft.entries, draft.omitted, load.reused)
            if old.recipe != draft.recipe:
                contexts.amend(old, recipe=draft.recipe, created=old.created)
            old.memory.update(draft.memory)
            return old.summary, partial(notes, old.corpus.entries, omitted, load.reused)

    def open(self, name: str) -> AbstractContextManager[StoredContext]:
        """Open a named context, after bringing it up to date if it follows its files.

        If they cannot be read or stored now, or a job that is waiting needs this text, it stays as it is.
        """
        if self.store.contexts.is_followed(name):
            with (
                self.store.contexts.open(name) as old,
                suppress(NotFoundError, UnreadableError, AccessError, LimitError, StoreError),
                suppress(InUseError),
            ):
                if (changed := set(changed_paths(old.watched))) and (
                    recipe := self._recipe_of(old)
                ):
                    self.read(recipe, name, old=old, changed=changed)
        return self.store.contexts.open(name)

    def skipped(self, context: StoredContext) -> list[dict[str, str]]:
        """The `source` and `reason` of everything that a context's load left out."""
        return skipped_rows(self.store.contexts.omitted(context))

    async def choose(self, stack: AsyncExitStack, provider: str, model: str | None) -> "Choice":
        """A provider and its model, by the rules of consent; `stack` closes it."""
        from .models.provider_choice import choose  # noqa: PLC0415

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
        return {"stale": True} if any(changed_paths(context.watched)) else {}

    def save(
        self,
        draft: Draft,
        name: str | None,
        job_id: str | None = None,
        old: StoredContext | None = None,
    ) -> dict[str, Any]:
        """Give a draft its name, and let go of the text that had it. Gives its summary."""
        summary = self.store.contexts.save(draft, name, job_id, old)
        self.release(name, but=summary["hash"])
        return summary
