"""What each job reads. It cannot resume on anything else, so a batch job's inputs are not replaced."""

from contextvars import ContextVar
from typing import Literal

from ..errors import InputError
from .catalog import Catalog

Kind = Literal["context", "results"]

_UNFINISHED_BATCH_JOB = """
SELECT id FROM job_inputs JOIN jobs ON id = job_id
WHERE kind = ? AND name = ? AND id != ? AND instr(coalesce(fingerprint, ''), ?)
AND json_extract(arguments, '$.tier') = 'batch' AND json_extract(arguments, '$.dry_run') IS NOT TRUE
AND (status IN ('running', 'waiting', 'died') OR id IN (
    SELECT job_id FROM batches WHERE stage IN ('intended', 'submitted') AND NOT cancelled))"""

own_job: ContextVar[str] = ContextVar("rlm_own_job", default="")
"""The job that this thread works for. It may replace its own input."""


class InUseError(InputError):
    """A change would void the replies that a job has paid for."""


def require_unused(catalog: Catalog, kind: Kind, name: str, chunks: str = "") -> None:
    """Raise if another unfinished batch job reads a name, or else the `chunks` with that hash."""
    if job := catalog.one(_UNFINISHED_BATCH_JOB, kind, name, own_job.get(), chunks):
        raise InUseError(
            f"Job {job[0]} reads {'the chunks of ' * bool(chunks)}'{name}' in the tier batch, and "
            "its paid replies would not fit after this change. Use another name, wait for it with "
            f"rlm_job, or cancel it first: `rlm job {job[0]} --action cancel`."
        )
