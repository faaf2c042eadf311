"""The operation that looks after jobs."""

from functools import partial
from typing import Annotated, Literal

from ..budget import BudgetArgument
from ..errors import InputError, RLMError
from ..jobs.engine import Job
from ..store.jobs import WAITING, JobRecord
from ..validation import Result, about
from .call import Call
from .declaration import CommandLine, Wait, operation
from .job_replies import job_progress, job_reply

_FOR_VIEWS = ("read", "at", "model")
_FIRST_RESULTS, _MORE_ROWS = 3, 500


@operation(effect="add", paged=True)
def job(
    call: Call,
    /,
    job_id: Annotated[
        str | None, about("The job; without it, the jobs are listed"), CommandLine(positional=True)
    ] = None,
    action: Literal["status", "cancel", "resume", "trace", "delete"] = "status",
    wait: Wait = None,
    budget: BudgetArgument = None,
) -> Result:
    """Get a job's result or progress, waiting up to `wait` seconds, or list the jobs.
    Resuming repeats no finished call, and takes a new `budget`.
    """
    records = call.store.jobs
    if budget is not None and action != "resume":
        raise InputError("`budget` goes with the action resume.")
    if job_id is None:
        if action != "status":
            raise InputError(f"Give the `job_id` to {action}.")
        left, rows, page = call.clean_up_batches(), records.list(), call.page()
        return page.rows({"total": len(rows)} | left, "jobs", rows[page.start :], len(rows))
    record = records.get(job_id)
    if action == "delete":
        call.store.delete(partial(records.delete, job_id))
        return {"status": "deleted", "job_id": job_id} | call.clean_up_batches()
    if action == "trace":
        return _with_calls(call, {"status": record.status, "job_id": job_id}, "calls")
    if action == "resume" and not record.is_done and not call.cursor:
        if isinstance(budget, dict):
            record = records.amend(job_id, budget=record.arguments.get("budget", {}) | budget)
        again = Job(call.store, record.operation, record.arguments, record)
        return call._run_job(again, call.wait if wait is None else wait)
    if action == "cancel":
        records.cancel(job_id)
        wait = 5 if wait is None else wait
    return _status(call, _awaited(call, record, wait or 0))


def _awaited(call: Call, record: JobRecord, seconds: float) -> JobRecord:
    if not record.is_batch:
        return call.jobs.wait(record.id, seconds, call.watch)
    try:
        return call._follow(record.id, seconds)
    except RLMError:
        if (record := call.store.jobs.get(record.id)).status != "failed":
            raise
        return record  # It holds the error.


def _status(call: Call, record: JobRecord) -> Result:
    if record.status == WAITING:
        return job_progress(record)
    if record.has_result and not (call.cursor and "-" not in call.cursor):
        return job_reply(record, call.limit, call.cursor)
    return _with_calls(call, job_progress(record), "results")


def _with_calls(call: Call, reply: Result, key: str) -> Result:
    page, replies = call.page(reply["job_id"], key), key == "results"
    most = _FIRST_RESULTS if replies and not call.cursor else _MORE_ROWS
    calls = call.store.calls
    total, rows = calls.trace(
        reply["job_id"], page.start, most if call.limit else -1, replies=replies
    )
    rows = [{name: value for name, value in row.items() if name not in _FOR_VIEWS} for row in rows]
    return page.rows(reply | {f"{key}_total": total}, key, rows, total)
