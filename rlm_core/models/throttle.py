"""How many calls are in flight."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    """Lets `limit` calls run at once. A rate limit halves that, and successes restore it."""

    def __init__(self, start: int, most: int) -> None:
        self.most = most
        self._limit = float(start)
        self._running = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._slowed = 0.0

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait for a turn."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if turn.done() and not turn.cancelled():
                self._running -= 1
            self._admit()

    def succeeded(self) -> None:
        """A call went well."""
        self._limit = min(self.most, self._limit + 1 / self._limit)

    def refused(self, started: float) -> None:
        """A call met a rate limit. Those sent before the last slow-down tell nothing new."""
        if started > self._slowed:
            self._limit, self._slowed = max(1.0, self._limit / 2), time.monotonic()

    def _admit(self) -> None:
        while self._waiting and self._running < int(self._limit):
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                self._running += 1
