"""Reading a job and its calls from the store."""

from collections.abc import Iterable
from typing import Any

from rlm_core import NotFoundError, Runtime

from .ranges import Range, union, without
from .tree import ANSWERED, Node, Row, build

# The first of these that an operation has is what it was asked, or what it answered.
_QUESTIONS = "question", "query", "instruction", "goal", "code"
_ANSWERS = "answer", "response", "result", "stdout", "counts"


def nodes_of(runtime: Runtime, job_id: str | None) -> list[Node]:
    """The tree of a job, or of the latest one, as far as it has come."""
    jobs = runtime.store.jobs
    if job_id is None:
        if not (listed := jobs.list()):
            raise NotFoundError("This project has no jobs yet. Start one with `rlm ask`.")
        job_id = str(listed[0]["job_id"])
    record = jobs.get(job_id)
    _, rows = runtime.store.calls.trace(job_id, 0, -1)
    # While a job is resumed, its record still has the result of the attempt before.
    result = record.result or {} if record.status not in ("running", "cancelling", "died") else {}
    status = result.get("status", "completed") if record.status == "completed" else record.status
    layout = record.layout or {"size": 0, "documents": []}
    read = _ranges(row for row in rows if row["outcome"] in ANSWERED)
    job = {
        "job_id": job_id,
        "operation": record.operation,
        "status": status,
        "question": _first(record.arguments, _QUESTIONS),
        "answer": _first(result, _ANSWERS),
        "citations": result.get("citations", []),
        "strategy": result.get("strategy"),
        "note": result.get("note"),
        "problem": _problem(job_id, record.status, result),
        "models": list(dict.fromkeys(row["model"] for row in rows if row["model"])),
        "created": record.created,
        "size": layout["size"],
        "documents": sorted(layout["documents"], key=lambda document: document[1:]),
        "read": list(map(list, read)),
        "unanswered": list(map(list, without(_ranges(rows), read))),
    }
    return build(job, rows, record.created)


def _first(values: dict[str, Any], keys: Iterable[str]) -> Any:
    return next((values[key] for key in keys if values.get(key) not in (None, "")), None)


def _ranges(rows: Iterable[Row]) -> list[Range]:
    return union((start, end) for row in rows for start, end in row.get("read", ()))


def _problem(job_id: str, status: str, result: dict[str, Any]) -> str | None:
    if status == "died":
        return f"The job's process died. Resume it with `rlm job {job_id} --action resume`."
    if failure := result if "error" in result else result.get("failure"):
        return str(failure["message"])
    if result.get("return_code"):
        return result.get("stderr") or "The code did not finish."
    return result.get("note") if result.get("status") == "partial" else None
