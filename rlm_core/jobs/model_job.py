"""Running the part of a job that calls a model, and adding what every such reply says."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields

from ..errors import BudgetError
from ..models.deferred import RepliesPending
from ..models.estimate import CostEstimate
from ..runtime import Runtime
from ..validation import Result
from .engine import Job
from .run import DryRunEnded, Run, RunOptions

_OPTIONS = {field.name for field in fields(RunOptions)}


def split_options(arguments: Result) -> tuple[Result, RunOptions]:
    """An operation's own arguments, and those that every model-backed operation has."""
    own = {key: value for key, value in arguments.items() if key not in _OPTIONS}
    return own, RunOptions(**{key: arguments[key] for key in arguments.keys() & _OPTIONS})


def run_with_model(runtime: Runtime, job: Job, work: Callable[[Run], Awaitable[Result]]) -> Result:
    """Save the job, and run `work` on an event loop in this thread."""
    job.save()
    run = Run(runtime, job, split_options(job.arguments)[1])

    async def main() -> Result:
        async with run.stack:
            try:
                return await work(run)
            except* RepliesPending:  # A task group passes it on in a group.
                state = await run.submit()
            job.cancellation.check()
            run.report({key: value for key, value in run.progress().items() if key != "next"})
            return {"status": "running"} | state

    try:
        with _time_limit(job, run.time_limit):
            reply = asyncio.run(main())
    except DryRunEnded as ended:
        return _dry_run_reply(run, ended.estimate)
    if run.options.dry_run and (reply.get("status") != "evidence" or run.side_estimates):
        return _dry_run_reply(run, CostEstimate(cached=run.progress()["usage"]["cache_hits"]))
    if reply.get("status") == "running":  # It waits for outside workers.
        return reply
    status = {"status": "partial" if run.failure else reply.get("status", "completed")}
    return status | reply | status | run.provenance()


@contextmanager
def _time_limit(job: Job, seconds: float | None) -> Iterator[None]:
    """A thread keeps the time, so that the limit holds while the event loop is busy."""
    if seconds is None:
        yield
        return
    advice = f"To go on, resume job {job.id} with `--budget seconds={2 * seconds + 60:g}`."
    error = BudgetError(f"The run used its {seconds:g} seconds. {advice}")
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), job.cancellation.cancel, [error])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _dry_run_reply(run: Run, estimate: CostEstimate) -> Result:
    estimate = sum(run.side_estimates, estimate)
    who = {key: value for key, value in run.provenance().items() if key not in ("usage", "job_id")}
    refusal = run.refusal(estimate) if estimate.charge.calls else None
    reply = {"status": "dry_run"} | estimate.reply() | who | {"within_budget": not refusal}
    reply |= {"note": f"It would be refused: {refusal}."} if refusal else {}
    return reply | ({"scope": run.estimate_note} if run.estimate_note else {})
