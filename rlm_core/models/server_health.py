"""Which of several servers takes the next call."""

import asyncio
import time
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, replace

from ..errors import BadReplyError, UnavailableError
from .provider import Reply

_FIRST_REST, _LONGEST_REST = 0.5, 30.0


@dataclass
class Standing:
    """How busy one server is, and whether it has been failing. The lowest `rank` gets the call."""

    running: int = 0
    failures: int = 0
    rests_until: float = 0.0
    last_call: float = 0.0

    def rank(self, concurrency: int, now: float) -> tuple[float, ...]:
        """One that has failed gets a single call until it has answered. Equals take turns."""
        on_trial = bool(self.running and self.failures)
        return max(self.rests_until, now), on_trial, self.running / concurrency, self.last_call

    async def call(self, attempt: Awaitable[Reply], everyone: Iterable["Standing"]) -> Reply:
        """Make one call. After a passing fault, a bad reply or a time-out, the next goes elsewhere."""
        started = self.last_call = time.monotonic()

        def failed(asked: float | None = None) -> None:
            if started >= self.rests_until:  # Calls that were under way together count as one.
                self.rest(asked)

        self.running += 1
        try:
            reply = await attempt
        except UnavailableError as error:
            failed(error.retry_after)
            if any(other.rests_until <= time.monotonic() for other in everyone):
                error.retry_after = None  # Only this server asked for the wait.
            raise
        except (BadReplyError, asyncio.CancelledError):
            failed()
            raise
        finally:
            self.running -= 1
        self.failures = 0
        return replace(reply, on_rejected=failed)

    def rest(self, asked: float | None = None) -> float:
        """Or a server that is down, and so fails fastest, would draw every call. Gives the seconds."""
        pause = min(max(asked or 0, _FIRST_REST * 2.0**self.failures), _LONGEST_REST)
        self.rests_until, self.failures = time.monotonic() + pause, min(self.failures + 1, 10)
        return pause
