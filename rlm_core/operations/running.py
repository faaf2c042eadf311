"""Running an operation as a job, and what its caller is told."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from ..components import Component
from ..errors import InputError
from ..jobs.engine import Work
from ..jobs.run import Quoted, Run, RunOptions
from ..models.estimate import Quote
from ..models.ledger import Charge
from ..store.jobs import ACTIVE, WAITING, JobRecord
from .declaration import Operation, Result
from .paging import Page

if TYPE_CHECKING:
    from .call import Call

_SHARED = {field.name for field in fields(RunOptions)}


def start_job(call: "Call", component: Component, arguments: dict[str, Any]) -> Result:
    """Record a job and run it, unless the operation's `quick` form can do without one."""
    records, declared = call.runtime.store.jobs, cast("Operation", component.function)
    if call.cursor:  # Another page of a finished job; nothing is asked again.
        job_id, dash, _ = call.cursor.partition("-")
        if not dash:
            raise InputError("That cursor is not from a job's reply. Call without it.")
        return job_reply(call, records.get(job_id))
    with ExitStack() as stack:
        begun = None
        if declared.quick and not arguments.get("dry_run"):
            with component.blamed():
                begun = declared.quick(call, stack, **_own(declared, arguments))
            if isinstance(begun, dict):
                return begun
        # Inline text goes to the store, so the record only says that there was some.
        kept = arguments | ({"content": None} if "content" in arguments else {})
        record = records.get(records.create(component.name, kept))
        work = partial(_go_on, begun, stack.pop_all()) if begun else None
    return run_job(call, record, arguments, work)


def run_job(
    call: "Call", record: JobRecord, arguments: Mapping[str, Any], begun: Work | None = None
) -> Result:
    """Run a recorded job, for the first time or again."""
    component = call.runtime.registry.get("operations", record.operation)
    declared = cast("Operation", component.function)
    own = _own(declared, arguments)
    options = RunOptions(**{key: value for key, value in arguments.items() if key not in own})
    if declared.slow:
        work = partial(_without_a_model, call, component, own)
    else:
        work = partial(_with_a_model, component, begun or partial(declared, **own))
    run = Run(call.runtime, record, options)
    return job_reply(call, call.jobs.run(run, work, call.wait, call.watch))


def job_reply(call: "Call", record: JobRecord) -> Result:
    """A job's result, or how far it is."""
    if not (record.has_result and record.result):
        return job_progress(record)
    stopped = {"stopped": record.status} if record.status in ("cancelled", "interrupted") else {}
    page = Page(call.limit, call.cursor, record.result.get("usage"), f"{record.id}-")
    return page.any(record.result | stopped)


def job_progress(record: JobRecord) -> Result:
    """The state of a job that has no result to show."""
    reply = {"status": record.status, "job_id": record.id} | record.progress
    if record.status in ACTIVE:
        return reply | {"next": "Call rlm_job with this job_id and `wait`."}
    if record.status == WAITING:
        return record.result or reply
    if record.status == "died":
        return reply | {"note": "Its process died. rlm_job with the action resume carries on."}
    failed = record.result and "error" in record.result
    return reply | ({"failure": record.result} if failed else {})


def checked(component: Component, reply: Any) -> Result:
    """An operation's reply, which must be a dict."""
    if not isinstance(reply, dict):
        raise component.fault(f"returned {type(reply).__name__}, not a dict")
    return reply


def _own(declared: Operation, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of the operation itself, without those that every model-backed one has."""
    return {key: value for key, value in arguments.items() if declared.slow or key not in _SHARED}


async def _go_on(begun: Work, held: ExitStack, run: Run) -> Result:
    run.stack.enter_context(held)
    return await begun(run)


async def _without_a_model(
    call: "Call", component: Component, arguments: dict[str, Any], run: Run
) -> Result:
    with component.blamed():
        reporting = replace(call, watch=run.report)
        reply = await asyncio.to_thread(component.function, reporting, **arguments)
    return {"status": "completed"} | checked(component, reply) | {"job_id": run.job.id}


async def _with_a_model(component: Component, work: Work, run: Run) -> Result:
    try:
        with component.blamed():
            reply = checked(component, await work(run))
    except Quoted as quoted:
        return _quote_reply(run, quoted.quote)
    if run.options.dry_run and reply.get("status") != "evidence":  # All of it was cached.
        return _quote_reply(run, Quote(Charge(), 0, 0, run.ledger.usage["cache_hits"], timed=True))
    status = {"status": "partial" if run.failure else reply.get("status", "completed")}
    if reply.get("status") == "running":  # It waits for agents, and has spent nothing.
        return reply | {"job_id": run.job.id}
    return status | reply | status | run.provenance()


def _quote_reply(run: Run, quote: Quote) -> Result:
    who = {key: value for key, value in run.provenance().items() if key not in ("usage", "job_id")}
    refusal = run.refusal(quote) if quote.charge.calls else None
    reply = {"status": "dry_run"} | quote.reply() | who | {"within_budget": not refusal}
    reply |= {"note": f"It would be refused: {refusal}."} if refusal else {}
    return reply | ({"scope": run.quote_note} if run.quote_note else {})
