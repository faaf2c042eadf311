"""What the caller of a job is told."""

from ..store.jobs import ACTIVE, WAITING, JobRecord
from ..validation import Result
from .paging import Page


def job_reply(record: JobRecord, limit: int | None, cursor: str | None) -> Result:
    """One page of a job's result, or how far it is."""
    if not (record.has_result and record.result):
        return job_progress(record)
    stopped = {"stopped": record.status} if record.status in ("cancelled", "interrupted") else {}
    page = Page(limit, cursor, record.result.get("usage"), f"{record.id}-")
    return page.whole_reply(record.result | stopped)


def job_progress(record: JobRecord) -> Result:
    """The state of a job that has no result to show."""
    reply = {"status": record.status, "job_id": record.id} | record.progress
    if record.status in ACTIVE:
        return reply | {"next": reply.get("next", "Call rlm_job with this job_id and `wait`.")}
    if record.status == WAITING:
        return record.result or reply
    if record.status == "died":
        return reply | {"note": "Its process died. rlm_job with the action resume carries on."}
    failed = record.result and "error" in record.result
    return reply | ({"failure": record.result} if failed else {})
