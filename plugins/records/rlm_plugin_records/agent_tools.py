"""`provider="agent"`: the caller's own agents do a job's batches, of records or of prompts.

Such a job needs no process while it waits. Whoever completes the last batch runs it again, and
it then finds every value in the cache.
"""

import json
import time
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rlm_core import (
    BatchQueue,
    Call,
    CommandLine,
    InputError,
    InToolList,
    JobRecord,
    Result,
    RLMError,
    about,
    check_cancelled,
    operation,
    to_json,
)

from .agent_batches import AGENT, ids_in, progress, show_records, take_values
from .agent_prompts import show_prompts, take_replies

_JobId = Annotated[str, about("The job that waits for agents")]
_Lease = Annotated[
    float, Field(gt=0, description="Seconds to keep a claimed batch"), InToolList(shown=False)
]

_SECONDS_FOR_A_RUNNING_JOB = 30
_OPEN = ("waiting", "running", "died")
_REDO = "to change any, make the call again with refresh=true"
_SHAPES = 'give {"ID": value, ...}, or a list of {"id": "ID", "value": value}'
_AT_THE_END = (
    "name",
    "counts",
    "themes",
    "columns",
    "renamed",
    "estimated",
    "table_notes",
    "kept",
    "failure",
)


@operation(effect="add")
def map_claim(call: Call, /, job_id: _JobId, lease: _Lease = 600) -> Result:
    """Take a batch of any job with provider="agent". `items` is empty if none is free."""
    none: Result = {"batch_id": None, "instruction": None, "items": []}
    return _claim(call, job_id, lease) or _with_state(call, job_id, none)


def _claim(call: Call, job_id: str, lease: float) -> Result | None:
    is_open = _job(call, job_id).status in _OPEN and not _outdated(call, job_id)
    if not is_open or (claimed := BatchQueue(call.store).claim(job_id, lease)) is None:
        return None
    batch_id, payload = claimed
    return {"batch_id": batch_id} | (show_records if "task" in payload else show_prompts)(payload)


def _rows(given: Any) -> list[Result]:
    """Either shape, as a list. From the command line it comes as JSON text."""
    if isinstance(given, str):
        try:
            return _rows(json.loads(given))
        except json.JSONDecodeError:
            raise ValueError(f"it is not JSON; {_SHAPES}") from None
    if isinstance(given, dict) and given.keys().isdisjoint(("id", "value")):  # Neither is an id.
        return [{"id": name, "value": value} for name, value in given.items()]
    if isinstance(given, dict) and given.keys() >= {"id", "value"}:
        return [given]
    if isinstance(given, list):
        return [row for part in given for row in _rows(part)]
    raise ValueError(_SHAPES)


@operation(effect="add")
def map_complete(  # noqa: PLR0913
    call: Call,
    /,
    job_id: _JobId,
    batch_id: Annotated[int, about("The batch that was claimed")],
    results: Annotated[
        list[Result],
        BeforeValidator(_rows, json_schema_input_type=Result | list[Result]),
        about('JSON: {"ID": value, ...}, or [{"id": "ID", "value": value}, ...]'),
        CommandLine(stdin=True),
    ],
    claim_next: Annotated[bool, about("Also claim another batch")] = False,
    lease: _Lease = 600,
) -> Result:
    """Give a batch's values as {id: value} or [{id, value}]. What is missing or rejected is offered
    again. claim_next gives your next batch.
    """
    reply = _with_state(call, job_id, _accept(call, job_id, batch_id, results))
    if claim_next and reply["status"] == "running":
        reply |= _claim(call, job_id, lease) or {"batch_id": None, "items": []}
    while reply["rejected"] and not call.fits(reply):  # A batch that is leased must arrive.
        reply["rejected"].pop()
    return reply


def _accept(call: Call, job_id: str, batch_id: int, results: list[Result]) -> Result:
    store = call.store
    if (status := _job(call, job_id).status) not in _OPEN:
        how = _REDO if status == "completed" else "rlm_job can resume it"
        reason = f"the job is {status} and takes no more values; {how}"
        return {"accepted": 0, "rejected": [{"id": "*", "reason": reason}] if results else []}
    with BatchQueue(store).changing(job_id, batch_id) as (payload, claimed):
        _require_own(call, job_id, payload, results)
        take = take_values if "task" in payload else take_replies
        taken = take(store, _job(call, job_id), payload, results, claimed=claimed)
    return taken | {"rejected": taken["rejected"][:50]}


def _require_own(call: Call, job_id: str, payload: Result, results: list[Result]) -> None:
    """Refuse results that were meant for another batch. The error leaves this one's lease alone."""
    given = {str(row["id"]) for row in results}
    if not (unknown := given - ids_in([payload])):
        return
    if foreign := unknown & ids_in(BatchQueue(call.store).payloads(job_id)):
        raise InputError(
            f"Nothing was taken: {len(foreign):,} of the {len(given):,} ids, such as "
            f"'{min(foreign)}', belong to another batch. Send each batch's results with the "
            "`batch_id` that came with its items."
        )
    if unknown == given:
        raise InputError(
            "Nothing was taken: this batch has none of these ids. Use the `job_id`, `batch_id` "
            "and item ids of one claim."
        )


def _job(call: Call, job_id: str) -> JobRecord:
    job = call.store.jobs.get(job_id)
    if job.model != f"{AGENT} {AGENT}":
        raise InputError(f'Job {job_id} was not started with provider="agent".')
    return job


def _outdated(call: Call, job_id: str) -> bool:
    """Whether what the job reads has changed, so that more work would be wasted."""
    if _job(call, job_id).status == "running":  # It has its input open.
        return False

    def version(kind: str, name: str) -> str:
        if kind == "results":
            return str(call.store.results.version(name))
        with call.open(name) as context:
            return context.hash

    return any(version(*each) != first for each, first in call.store.jobs.inputs(job_id).items())


def _move_on(call: Call, job_id: str) -> None:
    """If no batch is open, bring the job to its end, or to its next batches."""
    job, work = _job(call, job_id), BatchQueue(call.store)
    is_map, deadline = job.operation == "map", time.monotonic() + _SECONDS_FOR_A_RUNNING_JOB
    if job.status in ("waiting", "died") and (
        not work.remaining(job_id)[0] or _outdated(call, job_id)
    ):
        # Another worker was quicker, or the job now holds the error.
        with suppress(InputError if is_map else RLMError):
            call.resume(job)
    while not is_map and _job(call, job_id).status == "running" and time.monotonic() < deadline:
        if work.remaining(job_id)[0]:
            return
        check_cancelled()
        time.sleep(0.05)


def _with_state(call: Call, job_id: str, reply: Result) -> Result:
    """A reply with what remains of the job, or with what came of it."""
    _move_on(call, job_id)
    store = call.store
    with store.transaction():  # So that no cancel or resume is overwritten.
        job, (batches, items) = store.jobs.get(job_id), BatchQueue(store).remaining(job_id)
        result = job.result or {}
        state = reply | {"status": job.status, "remaining": items, "remaining_batches": batches}
        if job.status == "waiting":
            live = progress(job.progress["total"], job.progress["total_of"], batches, items)
            live["usage"] = store.calls.usage(job_id)
            store.jobs.finish(job_id, job.status, job.progress | live, result | live)
            return state | {"status": "running"}
    if job.status == "failed":
        return state | {"failure": result}
    if not job.has_result:
        return state
    if job.operation != "map":
        own = {key: value for key, value in result.items() if key not in state}
        status = result["status"] if job.status == "completed" else job.status
        return _as_far_as_fits(call, state | {"status": status}, own)
    step = {"next": "rlm_reduce with this `name` groups the rows, or lists them."}
    own = {key: result[key] for key in _AT_THE_END if key in result}
    return _as_far_as_fits(call, state | step, own)


def _as_far_as_fits(call: Call, reply: Result, result: Result) -> Result:
    """A reply with a job's result, less its largest values if need be."""
    left_out: list[str] = []
    note: Result = {}
    while result and not call.fits(reply | result | note):
        left_out.append(max(result, key=lambda key: len(to_json(result[key]))))
        del result[left_out[-1]]
        note = {"next": f"rlm_job with this job_id gives the rest: {', '.join(left_out)[:200]}."}
    return reply | result | note
