"""Waiting for a deferred model without leaving the process."""

import asyncio
import copy
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..errors import NoModelError, UnavailableError
from ..jobs.batch_polling import poll, poll_pauses
from ..jobs.run import Run
from ..models.deferred import RepliesPending

_T = TypeVar("_T")
_SECONDS_BETWEEN_POLLS = 0.1
_STAYS = (
    "Each model call of the cell takes a round of up to 24 hours, and its process must stay. Call "
    "rlm_job with this job_id and `wait`."
)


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
            await (_wait_for_vendor if run.options.tier == "batch" else _wait_for_workers)(run)
        finally:
            shared.reported, deferral = None, shared.deferral
            deferral.queues, deferral.awaited, deferral.over_budget = {}, [], False
            for name in shared.gateways:
                view = copy.copy(run)
                view._model = name
                view._open_queue()


async def _wait_for_workers(run: Run) -> None:
    while (await run.submit())["remaining"]:
        run._attempt.needs_caller = True
        await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
        run.cancellation.check()


async def _wait_for_vendor(run: Run) -> None:
    batches, advice = run.store.batches, {"next": _STAYS}
    for pause in poll_pauses():
        run.report((state := await run.submit()) | advice)
        if not batches.any_open(run.job.id, state["batches"]):
            return
        run._attempt.needs_caller = True
        async with run.cancellation.watching():
            await asyncio.sleep(pause)
            for problem in await poll(run.runtime, batches.of(run.job.id, state["batches"])):
                if not isinstance(problem, UnavailableError | NoModelError):
                    raise problem
