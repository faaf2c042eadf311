"""Stopping a whole run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from .errors import ModelError, ProviderError, RLMError


@dataclass
class Brake:
    """Stops every call of a run at once. `reason` is raised to whoever is waiting or calls next."""

    reason: RLMError | None = None
    _timers: set[asyncio.Timeout] = field(default_factory=set)

    def pull(self, reason: RLMError) -> None:
        """Stop. The first reason stays."""
        self.reason = self.reason or reason
        for timer in self._timers:
            if not timer.expired():
                timer.reschedule(0)

    def pull_if_fatal(self, error: RLMError) -> bool:
        """Stop for a failure that every other call would meet too. Tells whether it was one."""
        fatal = isinstance(error, ProviderError) or not isinstance(error, ModelError)
        if fatal:
            self.pull(error)
        return fatal

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Run a block unless, and until, the brake is pulled."""
        if self.reason:
            raise self.reason.with_traceback(None)
        timer = asyncio.timeout(None)
        try:
            async with timer:
                self._timers.add(timer)
                yield
        except TimeoutError:
            if self.reason is None:
                raise
            raise self.reason.with_traceback(None) from None
        finally:
            self._timers.discard(timer)


def check_cancelled() -> None:
    """Raise if the current call has been cancelled."""
