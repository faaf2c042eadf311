"""Vectors by the content of their text. They are kept like a model's replies, and freed with them."""

import asyncio
import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import xxhash

from rlm_core import Corpus, EmbeddingRun, NotFoundError, Result, Run, Runtime, check_cancelled

from .embedder import Embedder, Role, Vectors, batches, prefix_for, unit
from .local_model import LoadedModel
from .provider_model import ProviderModel

_T = TypeVar("_T")
_TURN, _MODEL = f"{__name__} turn", f"{__name__} model"


@dataclass(frozen=True)
class VectorCache:
    """One model's vectors. They belong to the contexts that have `corpus`, or else to the job."""

    runtime: Runtime
    embedder: Embedder
    corpus: Corpus | None = None
    job_id: str = ""
    watch: Callable[[Result], None] | None = None

    @classmethod
    def local(cls, runtime: Runtime, **rest: Any) -> Self:
        """That of the local model."""
        return cls(runtime, runtime.service(LoadedModel).get(), **rest)

    def key(self, text: str, role: Role) -> str:
        """A hash of all that shapes a text's vector."""
        prefix = prefix_for(role, self.embedder, self.runtime.settings)
        shape = f"{self.embedder.identity}\0{prefix}\0{_clean(text)}"
        return f"vector {xxhash.xxh3_128_hexdigest(shape.encode())}"

    def missing(self, texts: Iterable[str], role: Role) -> Iterable[str]:
        """Those that have no vector yet, once each. The others' are claimed, so that they stay."""
        seen = set[str]()
        for batch in batches(texts):
            check_cancelled()
            new = {key: text for text in batch if (key := self.key(text, role)) not in seen}
            seen.update(new)
            with self.runtime.store.transaction():
                found: dict[str, Any] = {key: None for key in new if self._entry(key)}
                self._put(found)
            yield from (_clean(text) for key, text in new.items() if key not in found)

    def fill(self, missing: Sequence[str], role: Role) -> None:
        """Make and keep some vectors. If it is stopped, the finished batches stay."""
        done = 0

        def keep(texts: Sequence[str], vectors: Sequence[Vectors]) -> None:
            nonlocal done
            codes = (base64.b64encode(vector.astype("<f2").data).decode() for vector in vectors)
            self._put({self.key(t, role): {"vector": c} for t, c in zip(texts, codes, strict=True)})
            done += len(texts)
            if self.watch:
                self.watch({"doing": "Making embeddings", "done": done, "total": len(missing)})

        if missing:
            self.embedder.embed(
                missing, prefix_for(role, self.embedder, self.runtime.settings), keep
            )

    def stored(self, text: str, role: Role) -> Vectors:
        """The vector of a text that has one."""
        if not (entry := self._entry(self.key(text, role))):
            raise NotFoundError("The context was deleted or replaced while it was being embedded.")
        return unit(np.frombuffer(base64.b64decode(entry["vector"]), "<f2"))

    def get(self, texts: Sequence[str], role: Role) -> list[Vectors]:
        """Each text's unit vector."""
        self.fill(list(self.missing(texts, role)), role)
        return [self.stored(text, role) for text in texts]

    def _entry(self, key: str) -> dict[str, Any] | None:
        return self.runtime.store.calls.cached(key, 0)

    def _put(self, entries: Mapping[str, Any]) -> None:
        store = self.runtime.store
        with store.transaction():
            holders = store.contexts.holders(self.corpus) if self.corpus else []
            for name, job_id in holders or [(None, self.job_id)]:
                if name:
                    store.calls.keep_for(f"context {name}", entries)
                else:
                    store.calls.keep(job_id or "", entries)


async def with_cache(run: Run, corpus: Corpus | None, work: Callable[[VectorCache], _T]) -> _T:
    """Do some work with vectors in a thread, with the run's budget and as its progress."""
    runtime, settings = run.runtime, run.runtime.settings

    def watch(progress: Result) -> None:
        run.report({})
        run.report({k: v for k, v in run.progress().items() if k != "seconds_left"} | progress)

    rest: dict[str, Any] = {"corpus": corpus, "job_id": run.job.id, "watch": watch}
    # One at a time, so that no text is embedded twice and waiting threads do not use up the pool.
    async with run.scratch.setdefault(_TURN, asyncio.Lock()):
        if provider := settings.embedding_provider:
            if _MODEL not in run.scratch:
                calls = await EmbeddingRun.connect(run, provider, settings.embedding_model)
                run.scratch[_MODEL] = ProviderModel(calls)
            cache = VectorCache(runtime, run.scratch[_MODEL], **rest)
        else:
            cache = await asyncio.to_thread(VectorCache.local, runtime, **rest)
        try:
            return await asyncio.to_thread(work, cache)
        finally:
            run.report({})


def _clean(text: str) -> str:
    """Providers refuse an empty text, and half of a surrogate pair."""
    return text.encode(errors="replace").decode().strip() or "(empty)"
