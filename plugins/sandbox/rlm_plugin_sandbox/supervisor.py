"""An interpreter made of one worker process after another."""

import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from rlm_core import Execution, HostCall, InputError, Step

_CLOSED = Execution(stderr="The interpreter was closed.\n", failed=True, state_lost=True)


class Worker(Protocol):
    """One process that runs cells. It is of no more use after an `Execution` with `state_lost`."""

    def run(self, code: str, seconds: float) -> Step:
        """Start a cell."""

    def resume(self, reply: dict[str, Any], seconds: float) -> Step:
        """Give the waiting call a `value` or an `error`; with no time left, time the cell out."""

    def kill(self) -> None:
        """End the process. Any thread may call this at any time."""

    def release(self) -> None:
        """End the process and free what it held. No other call but `kill` may be under way."""


class Supervisor:
    """Runs cells in a worker, and starts another when that one is lost."""

    def __init__(self, start: Callable[[], Worker]) -> None:
        self._start = start
        self._busy = threading.Lock()
        self._closed = self._waiting = False
        self._replace()

    def run(self, code: str, seconds: float) -> Step:
        """Start a cell. One that still waits for the host is timed out first."""
        if self._waiting:
            self.refuse("", 0)
        return self._step(lambda: self._worker.run(code, seconds))

    def answer(self, value: Any, seconds: float) -> Step:
        """Make the waiting call return plain data."""
        return self._resume({"value": value}, seconds)

    def refuse(self, message: str, seconds: float) -> Step:
        """Make the waiting call raise `RuntimeError`."""
        return self._resume({"error": message}, seconds)

    def close(self) -> None:
        """End it for good, from any thread, even while a cell runs."""
        self._closed = True
        self._worker.kill()
        with self._busy:
            self._release()

    def _replace(self) -> None:
        self._worker = self._start()
        self._release = weakref.finalize(self, self._worker.release)
        # At exit a daemon thread may still be inside a cell, so that is left to the watchdog.
        self._release.atexit = False

    def _resume(self, reply: dict[str, Any], seconds: float) -> Step:
        if not (self._waiting or self._closed):
            raise InputError("No call is waiting for a reply. Reply only to a HostCall.")
        return self._step(lambda: self._worker.resume(reply, seconds))

    def _step(self, advance: Callable[[], Step]) -> Step:
        with self._busy:
            if not (self._closed or self._release.alive):
                self._replace()
            step: Step = _CLOSED
            try:
                if not self._closed:
                    step = advance()
            finally:
                self._waiting = isinstance(step, HostCall)
                if isinstance(step, Execution) and step.state_lost:
                    self._release()
            return step
