"""How many calls are in flight."""

import asyncio
import statistics
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# Twice the calls have helped if each takes less than this many times as long.
_HELPED = 1.5
_FEWEST_SAMPLES = 6
_ROUNDS_BETWEEN_TRIALS = 10


class ConcurrencyLimit:
    """Lets `limit` calls run at once, at most `most`.

    After each round of calls it tries twice as many, and goes back if they only queue at the
    server. A rate limit halves the number, which from then on rises by one a round.
    """

    def __init__(self, start: int, most: int) -> None:
        self.most = most
        self.limit = start
        self.running = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._changed = 0.0
        self._paces: list[float] = []
        self._before: tuple[int, float] | None = None
        self._rest = 0
        self._refused = False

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
                self.running -= 1
            self._admit()

    def succeeded(self, started: float, work: float) -> None:
        """A call went well. Those sent before the last change tell nothing of the present limit."""
        if started < self._changed or not self._waiting:
            return
        self._paces.append((time.monotonic() - started) / max(work, 1))
        if len(self._paces) < max(self.limit, _FEWEST_SAMPLES):
            return
        pace, self._paces = statistics.median(self._paces), []
        before, self._before = self._before, None
        if self._refused:
            self._change(self.limit + 1)
        elif before and pace > before[1] * _HELPED:
            self._rest = _ROUNDS_BETWEEN_TRIALS
            self._change(before[0])
        elif self._rest:
            self._rest -= 1
        else:
            self._before = self.limit, pace
            self._change(self.limit * 2)

    def refused(self, started: float) -> None:
        """A call met a rate limit."""
        if started >= self._changed:
            self._refused, self._before, self._paces = True, None, []
            self._change(self.limit // 2)

    def _change(self, limit: int) -> None:
        if (limit := max(1, min(limit, self.most))) != self.limit:
            self.limit, self._changed = limit, time.monotonic()
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self.running < self.limit:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                self.running += 1
