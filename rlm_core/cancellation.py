"""Stopping a call that the user has cancelled, or a run that cannot go on."""

import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from contextvars import ContextVar

from .errors import RLMError, StoppedError

_current: ContextVar["Cancellation | None"] = ContextVar("rlm_cancellation", default=None)


class Cancellation:
    """Tells the work of one call, in all its threads, to stop. `reason` is what it should raise.

    Once a run has model replies to show, the thread in `finishing_thread` may still put them
    together after a stop, so that they reach the user as a partial result.
    """

    def __init__(self) -> None:
        self.reason: RLMError | None = None
        self.finishing_thread: int | None = None
        self._callbacks: set[Callable[[], object]] = set()

    def cancel(self, reason: RLMError) -> None:
        """Stop the work, from any thread. The first reason stays."""
        self.reason = self.reason or reason
        for callback in self._callbacks.copy():
            callback()

    def check(self) -> None:
        """Raise the reason, if there is one."""
        if self.reason:
            raise self.reason.with_traceback(None) from None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the one that `check_cancelled` and `on_cancel` see, inside the block."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Have `callback` called if the work is stopped during the block."""
        self._callbacks.add(callback)
        try:
            self.check()
            yield
        finally:
            self._callbacks.discard(callback)

    def following(self, other: "Cancellation") -> AbstractContextManager[None]:
        """A block in which this is cancelled if the other is, for the same reason."""
        return other.calling(lambda: self.cancel(other.reason) if other.reason else None)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Run an asynchronous block unless, and until, the work is stopped."""
        import asyncio  # noqa: PLC0415

        loop, thread = asyncio.get_running_loop(), threading.get_ident()

        def expire() -> None:
            if threading.get_ident() != thread:
                with suppress(RuntimeError):  # The loop has just closed.
                    loop.call_soon_threadsafe(expire)
            elif expire in self._callbacks and not timer.expired():
                timer.reschedule(0)

        try:
            async with asyncio.timeout(None) as timer:
                with self.calling(expire):
                    yield
        except TimeoutError:
            self.check()
            raise


def check_cancelled() -> None:
    """Raise if the current call has been stopped. Call it now and then in a long loop."""
    current = _current.get()
    if current and current.reason and current.finishing_thread != threading.get_ident():
        current.check()


def on_cancel(callback: Callable[[], object]) -> AbstractContextManager[None]:
    """A block in which a stop calls `callback`, from another thread, to end work that blocks."""
    current = _current.get()
    return current.calling(callback) if current else nullcontext()


def refuse_change_if_cancelled() -> None:
    """The last check before a change to the user's data: a cancelled call changes nothing."""
    if (current := _current.get()) and isinstance(current.reason, StoppedError):
        current.check()
