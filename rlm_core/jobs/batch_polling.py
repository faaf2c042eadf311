"""Carrying on, from any process, the jobs whose calls are in vendors' batches."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..cancellation import Cancellation, on_cancel
from ..errors import NoModelError, RLMError, StoppedError, UnavailableError
from ..runtime import Runtime
from ..store import Store
from ..store.batches import COLLECTED, DELETED, OPEN, Batch
from ..store.jobs import ACTIVE, WAITING, JobRecord, JobTakenError
from ..validation import Result
from .engine import ProgressCallback, pauses

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0


def poll_pauses() -> Iterator[float]:
    """The seconds between one look at a vendor and the next."""
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * 1.5, _LONGEST_PAUSE)


async def poll(runtime: Runtime, batches: Sequence[Batch]) -> list[RLMError]:
    """Take each batch as far as it can go now. Gives the errors that held some back."""
    problems: list[RLMError] = []
    batches = [batch for batch in batches if batch.stage != DELETED]
    for name, model in dict.fromkeys((batch.provider, batch.model) for batch in batches):
        own = [batch.id for batch in batches if (batch.provider, batch.model) == (name, model)]
        try:
            async with AsyncExitStack() as stack:
                choice = await runtime.choose(stack, name, model)
                provider: Any = choice.provider
                with choice.component.reporting_faults():
                    problems += await provider.batches().poll(runtime, choice, own)
        except RLMError as error:
            problems.append(error)
    return problems


def batch_progress(store: Store, job_id: str, shared: Sequence[str]) -> Result:
    """How far a job's present round is. It consists of the batches in `shared`, and its open ones."""
    batches = [b for b in store.batches.of(job_id, shared) if b.id in shared or b.stage in OPEN]
    total, waiting = sum(b.count for b in batches), [b for b in batches if b.stage in OPEN]
    remaining = sum(batch.count - batch.done for batch in waiting)
    return {
        "done": total - remaining,
        "total": total,
        "total_of": "calls in this round",
        "remaining": remaining,
        "round": max((batch.round for batch in batches), default=1),
        "batches": {batch.id: batch.vendor_id for batch in batches},
        "usage": store.calls.usage(job_id),
    }


def follow(
    runtime: Runtime,
    job_id: str,
    seconds: float | None,
    resume: Callable[[JobRecord], object],
    watch: ProgressCallback | None,
) -> JobRecord:
    """Poll a job's batches and `resume` it after each round, until it ends or the time is up."""
    store, deadline = runtime.store, time.monotonic() + (math.inf if seconds is None else seconds)
    try:
        for number, pause in enumerate(poll_pauses()):
            problems = _carry_on(runtime, store.jobs.get(job_id), resume)
            record = _as_it_stands(store, store.jobs.get(job_id), problems)
            # A connection that has worked may come back, but a missing key will not.
            passing = (UnavailableError, NoModelError) if number else UnavailableError
            fatal = next((error for error in problems if not isinstance(error, passing)), None)
            if fatal and record.status in (WAITING, "died"):
                fatal.args = (f"{fatal} Job {job_id} still waits for its batches.",)
                raise fatal
            cancelling = any(b.cancelled and b.stage in OPEN for b in store.batches.of(job_id))
            goes_on = record.status in (*ACTIVE, WAITING, "died") or (cancelling and not fatal)
            if not goes_on or (left := deadline - time.monotonic()) <= 0:
                break
            for tick in pauses(min(pause, left)):
                if watch:
                    watch(record.progress)
                time.sleep(tick)
                if store.jobs.get(job_id).status != record.status:
                    break
    except KeyboardInterrupt as interruption:
        if not hasattr(interruption, "__notes__"):
            interruption.add_note(f"The batch goes on: `rlm job {job_id}` collects it.")
        raise
    return record


def clean_up(runtime: Runtime) -> Result:
    """Poll the batches that no job waits for. Gives the key `at_vendor` if any of them stay."""
    batches = runtime.store.batches
    problems = _poll_now(runtime, _unwanted(batches.all()))
    return _left_over(_unwanted(batches.all()), problems)


def _carry_on(
    runtime: Runtime, record: JobRecord, resume: Callable[[JobRecord], object]
) -> list[RLMError]:
    if record.status in ACTIVE:
        return []
    store, shared = runtime.store, record.progress.get("batches", ())
    problems = _poll_now(runtime, store.batches.of(record.id, shared))
    answered = record.status == WAITING and not store.batches.any_open(record.id, shared)
    reachable = all(isinstance(problem, UnavailableError) for problem in problems)
    if reachable and (answered or record.status == "died"):
        with suppress(JobTakenError):
            resume(record)
    return problems


def _as_it_stands(store: Store, record: JobRecord, problems: Sequence[RLMError]) -> JobRecord:
    """A record with the present state of its batches."""
    if record.status in ACTIVE:
        return record
    if record.status not in (WAITING, "died"):
        held = [batch for batch in store.batches.of(record.id) if batch.stage != DELETED]
        left, result = _left_over(held, problems), record.result
        progress = {"usage": store.calls.usage(record.id)} | left
        return replace(record, progress=progress, result=result and result | left)
    live = batch_progress(store, record.id, record.progress.get("batches", ()))
    result = (record.result or {}) | live
    if problems:
        result["problem"] = live["problem"] = problems[0].reply()["message"]
    elif live["remaining"]:  # Whatever went wrong with its submission has been settled.
        result.pop("problem", None)
    return replace(record, progress=record.progress | live, result=result)


def _unwanted(batches: Sequence[Batch]) -> list[Batch]:
    return [b for b in batches if b.stage == COLLECTED or (b.cancelled and b.stage in OPEN)]


def _left_over(batches: Sequence[Batch], problems: Sequence[RLMError]) -> Result:
    note = (
        f"The vendor still holds {len(batches):,} of the batches. Call rlm_job in their project later: it "
        "settles their cost and deletes them once they have ended."
    )
    causes = [problem.reply()["message"] for problem in problems[:1]]
    return {"at_vendor": " ".join([note, *causes])} if batches else {}


def _poll_now(runtime: Runtime, batches: Sequence[Batch]) -> list[RLMError]:
    """`poll`, in a thread of its own, since the caller's may have an event loop."""
    if all(batch.stage == DELETED for batch in batches):
        return []
    cancellation = Cancellation()
    stop = partial(cancellation.cancel, StoppedError("The call was cancelled."))

    async def main() -> list[RLMError]:
        async with cancellation.watching():
            return await poll(runtime, batches)

    with ThreadPoolExecutor(1) as thread, on_cancel(stop):
        try:
            return thread.submit(lambda: asyncio.run(main())).result()
        finally:
            stop()
