"""The operation that looks after jobs."""

from typing import Literal

from ..errors import InputError
from .call import Call
from .declaration import Result, Wait, operation


@operation(effect="replace", paged=True, positional=["job_id"])
def job(
    call: Call,
    /,
    job_id: str | None = None,
    action: Literal["status", "cancel", "resume", "delete"] = "status",
    wait: Wait = None,
) -> Result:
    """A job's result or progress, after up to `wait` seconds. With no id, the jobs."""
    records = call.runtime.store.jobs
    if job_id is None:
        if action != "status":
            raise InputError(f"Give the `job_id` to {action}.")
        rows, page = records.list(), call.page()
        return page.rows({"total": len(rows)}, "jobs", rows[page.start :], len(rows))
    record = records.get(job_id)
    if action == "delete":
        call.jobs.delete(job_id)
        return {"status": "deleted", "job_id": job_id}
    if action == "resume" and record.status != "completed" and not call.cursor:
        return call.run_job(record, record.arguments, wait)
    if action == "cancel":
        records.cancel(job_id)
        wait = 5 if wait is None else wait
    return call.job_reply(call.jobs.wait(job_id, wait or 0, call.watch))
