"""A provider's embedding model, for code that runs in a thread beside the run's event loop."""

import asyncio
from collections.abc import Sequence

from rlm_core import EmbeddingRun, ModelError, TooLongError

from .embedder import Keep, Vectors, batches, halves, parts, pooled, unit
from .model_files import family_of

_SURELY_FITS = 32


class ProviderModel:
    """Make it on the run's event loop, and use it from another thread."""

    def __init__(self, calls: EmbeddingRun) -> None:
        self.name, self.identity = calls.run.model.name, calls.identity
        self.family = family_of(self.name)
        self._calls, self._loop = calls, asyncio.get_running_loop()

    def embed(self, texts: Sequence[str], prefix: str, keep: Keep) -> None:
        """See `Embedder`. Work that would pass the budget is refused before it starts."""
        room = self._calls.most_bytes - len(prefix.encode())
        work = [{text: parts(text, room) for text in batch} for batch in batches(texts)]
        self._calls.plan([[prefix + p for p in call] for batch in work for call in _calls(batch)])
        asyncio.run_coroutine_threadsafe(self._embed(work, prefix, keep), self._loop).result()

    async def _embed(self, work: list[dict[str, list[str]]], prefix: str, keep: Keep) -> None:
        run, errors = self._calls.run, list[ModelError]()

        async def ask(batch: dict[str, list[str]]) -> None:
            made: dict[str, Vectors] = {}
            for call in _calls(batch):
                made |= zip(call, await self._vectors(call, prefix), strict=True)
            keep(list(batch), [pooled(own, [made[p] for p in own]) for own in batch.values()])

        await run.fan_out(work, ask, lambda _, error: errors.append(error))
        run.cancellation.check()
        if errors:
            raise errors[0]

    async def _vectors(self, texts: list[str], prefix: str) -> list[Vectors]:
        """One text that is too long fails its whole call, so it is looked for by halving."""
        try:
            return list(unit(await self._calls.embed([prefix + text for text in texts])))
        except TooLongError:
            if middle := len(texts) // 2:
                first = await self._vectors(texts[:middle], prefix)
                return first + await self._vectors(texts[middle:], prefix)
            if len(texts[0]) <= _SURELY_FITS:
                raise
        shorter = halves(texts[0])
        return [pooled(shorter, await self._vectors(shorter, prefix))]


def _calls(batch: dict[str, list[str]]) -> list[list[str]]:
    """The distinct parts of some texts, as they are sent."""
    return list(batches(dict.fromkeys(part for own in batch.values() for part in own)))
