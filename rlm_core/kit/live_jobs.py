"""Waiting for a deferred model without leaving the process."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..jobs.run import Run
from ..models.deferred import RepliesPending

_T = TypeVar("_T")
_SECONDS_BETWEEN_POLLS = 0.1


async def staying_alive(run: Run, work: Callable[[], Awaitable[_T]]) -> _T:
    """For a job that cannot be run again: await `work`, and repeat only that after a wait."""
    shared = run._shared
    while True:
        before = shared.children, shared.done, shared.total
        try:
            return await work()
        except RepliesPending:
            shared.children, shared.done, shared.total = before
        try:
            while run.submit()["remaining"]:
                run._attempt.needs_caller = True
                await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
                run.cancellation.check()
        finally:
            shared.reported = None
            run._take_replies()
