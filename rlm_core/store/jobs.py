"""The catalog's record of each job."""

import json
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, NotFoundError, StoreError
from .catalog import Catalog
from .file_locks import locked, remove_unless_locked
from .job_inputs import Kind

ACTIVE = ("running", "cancelling")
# It needs no process until agents or a vendor have done its batches. Its result says "running".
WAITING = "waiting"
_ID = re.compile("[0-9a-f]{12}")


class JobTakenError(InputError):
    """Another caller has resumed or cancelled the job first."""


@dataclass(frozen=True)
class JobRecord:
    """A job as any process sees it."""

    id: str
    operation: str
    arguments: dict[str, Any]
    status: str
    progress: dict[str, Any]
    result: dict[str, Any] | None
    created: float
    fingerprint: str | None
    model: str | None
    layout: dict[str, Any] | None

    @property
    def is_done(self) -> bool:
        """Whether resuming it could add nothing. A partial answer may be all that there is to have."""
        return self.has_result and "failure" not in (self.result or {})

    @property
    def is_batch(self) -> bool:
        """Whether its calls go into a vendor's batches."""
        return self.arguments.get("tier") == "batch"

    @property
    def has_result(self) -> bool:
        """Whether it has ended with something to show, whole or partial."""
        ended = self.status not in (*ACTIVE, WAITING, "died")
        return ended and self.result is not None and "error" not in self.result


class JobRecords:
    """The jobs of one store. A running job locks a file, so that its death can be seen."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._locks = catalog.folder / "running"

    @contextmanager
    def exclusively(self, name: str) -> Iterator[bool]:
        """Hold the lock for the id of a job or a batch. Tells whether it was free."""
        with ExitStack() as stack:
            stack.callback(self.sweep)
            with self._catalog.write(durable=False):
                self._locks.mkdir(0o700, exist_ok=True)
                if free := remove_unless_locked(self._lock(name)):
                    stack.enter_context(locked(self._lock(name), "wb"))
            yield free

    @contextmanager
    def claim(
        self, job_id: str, new: tuple[str, dict[str, Any]] | None, status: str | None = None
    ) -> Iterator[JobRecord]:
        """Be the one process that runs a job, if it still has that `status`. A `new` one, an operation
        and its arguments, is recorded in the same transaction, so that nobody sees it before it runs.
        """
        with ExitStack() as stack:
            with self._catalog.write(durable=False) as db:
                now = self.get(job_id).status if status else None
                if not stack.enter_context(self.exclusively(job_id)):
                    raise JobTakenError(f"Job {job_id} is running already.")
                if now != status:
                    raise JobTakenError(f"Job {job_id} has changed meanwhile: it is {now}.")
                if new:
                    db.execute(
                        "INSERT INTO jobs (id, operation, arguments, status, created) "
                        "VALUES (?, ?, ?, 'running', ?)",
                        (job_id, new[0], json.dumps(new[1]), time.time()),
                    )
                db.execute("UPDATE jobs SET status = 'running' WHERE id = ?", (job_id,))
                record = self.get(job_id)
            yield record

    def bind(
        self, job_id: str, context_name: str | None, fingerprint: str, layout: dict[str, Any]
    ) -> None:
        """Tie a job to what it reads, so that it never resumes on something else."""
        with self._catalog.write(durable=False) as db:
            bound = db.execute(
                "UPDATE jobs SET context_name = ?2, fingerprint = ?3, layout = ?4 "
                "WHERE id = ?1 AND coalesce(fingerprint, ?3) = ?3",
                (job_id, context_name, fingerprint, json.dumps(layout)),
            )
        if not bound.rowcount:
            what = f"The context '{context_name}'" if context_name else "The input"
            raise InputError(
                f"{what} has other text or chunks than when job {job_id} "
                "began. Make the call again."
            )

    def bind_input(self, job_id: str, kind: Kind, name: str, version: str) -> None:
        """Tie a job to the version that it first saw of a named context, or of stored results."""
        with self._catalog.write(durable=False) as db:
            sql = "INSERT OR IGNORE INTO job_inputs SELECT ?, ?, id, ? FROM jobs WHERE id = ?"
            db.execute(sql, (kind, name, version, job_id))
            if self.inputs(job_id).get((kind, name), version) != version:
                raise InputError(
                    f"'{name}' has changed since job {job_id} began. Make the call again."
                )

    def inputs(self, job_id: str) -> dict[tuple[Kind, str], str]:
        """The version of each of a job's inputs, by its kind and name."""
        sql = "SELECT kind, name, version FROM job_inputs WHERE job_id = ?"
        return {(kind, name): version for kind, name, version in self._catalog.query(sql, job_id)}

    def bind_model(self, job_id: str, model: str) -> None:
        """Tie a job to the model that it first chose."""
        with self._catalog.write(durable=False) as db:
            db.execute("UPDATE jobs SET model = coalesce(model, ?) WHERE id = ?", (model, job_id))
            first = db.execute("SELECT model FROM jobs WHERE id = ?", (job_id,)).fetchone()
        if first and first[0] != model:
            raise InputError(
                f"Job {job_id} began with {first[0]}, but {model} would answer now. Restore the "
                "settings that it began with, or make the call again."
            )

    def amend(self, job_id: str, **arguments: Any) -> JobRecord:
        """Change some of a job's arguments for its later attempts."""
        amended = json.dumps(self.get(job_id).arguments | arguments)
        with self._catalog.write() as db:
            db.execute("UPDATE jobs SET arguments = ? WHERE id = ?", (amended, job_id))
        return self.get(job_id)

    def report(self, job_id: str, progress: dict[str, Any]) -> bool:
        """Save a running job's progress. Tells whether it should go on."""
        with self._catalog.write(durable=False) as db:
            sql = "UPDATE jobs SET progress = ? WHERE id = ? AND status = 'running'"
            return bool(db.execute(sql, (json.dumps(progress), job_id)).rowcount)

    def finish(
        self, job_id: str, status: str, progress: dict[str, Any], result: dict[str, Any]
    ) -> None:
        """Save how a job ended. One that is done needs its own copy of its input no longer."""
        with self._catalog.write() as db:
            sql = "SELECT 1 FROM jobs WHERE id = ? AND status = 'cancelling'"
            cancelling = db.execute(sql, (job_id,)).fetchone()
            db.execute(
                "UPDATE jobs SET status = ?, progress = ?, result = ? WHERE id = ?",
                (status, json.dumps(progress), json.dumps(result), job_id),
            )
            if status == WAITING and cancelling:  # The request came too late to stop the attempt.
                self.cancel(job_id)
            if status != WAITING:
                db.execute("DELETE FROM work WHERE job_id = ?", (job_id,))
                # With its failures forgotten, a resume gives each call its tries anew.
                db.execute("DELETE FROM batches WHERE job_id = ? AND stage = 'deleted'", (job_id,))
                sql = "UPDATE batches SET calls = '{}' WHERE job_id = ? AND stage = 'collected'"
                db.execute(sql, (job_id,))
            if status != WAITING and not result.keys() & {"failure", "error"}:
                db.execute("DELETE FROM contexts WHERE job_id = ?", (job_id,))

    def cancel(self, job_id: str) -> None:
        """Ask whichever process runs a job to stop it."""

        def ask(db: sqlite3.Connection) -> None:
            sql = "UPDATE jobs SET status = 'cancelling' WHERE id = ? AND status = 'running'"
            db.execute(sql, (job_id,))
            db.execute(
                "UPDATE jobs SET status = 'cancelled', result = NULL WHERE id = ? AND (status = ? "
                "OR status = 'died' AND json_extract(arguments, '$.tier') = 'batch')",
                (job_id, WAITING),
            )
            db.execute("UPDATE batches SET cancelled = 1 WHERE job_id = ?", (job_id,))
            db.execute("UPDATE work SET leased_until = 0 WHERE job_id = ?", (job_id,))

        self._catalog.write_even_if_full(ask)

    def delete(self, job_id: str) -> None:
        """Forget a job, with the input and the cached replies that only it has."""
        self._catalog.query("DELETE FROM jobs WHERE id = ?", job_id)

    def get(self, job_id: str) -> JobRecord:
        """One job. If its process is gone, its status is "died"."""
        self.mark_dead_jobs()
        columns = "id, operation, arguments, status, progress, result, created, fingerprint, model, layout"
        if not (row := self._catalog.one(f"SELECT {columns} FROM jobs WHERE id = ?", job_id)):
            raise NotFoundError(f"There is no job '{job_id}'. With no id, rlm_job lists the jobs.")
        parsed = {
            key: json.loads(row[key] or "null")
            for key in ("arguments", "progress", "result", "layout")
        }
        return JobRecord(**dict(row) | parsed)

    def list(self) -> list[dict[str, Any]]:
        """Every job, the newest first."""
        self.mark_dead_jobs()
        sql = "SELECT id AS job_id, operation, context_name, status FROM jobs ORDER BY created DESC"
        return [dict(row) for row in self._catalog.query(sql)]

    def mark_dead_jobs(self) -> None:
        """Mark the jobs whose process is gone."""

        def mark(db: sqlite3.Connection) -> None:
            active = db.execute("SELECT id FROM jobs WHERE status IN (?, ?)", ACTIVE).fetchall()
            for (job_id,) in active:
                if remove_unless_locked(self._lock(job_id)):
                    db.execute("UPDATE jobs SET status = 'died' WHERE id = ?", (job_id,))
            self.sweep()

        self._catalog.write_even_if_full(mark, durable=False)

    def sweep(self) -> None:
        """Remove the locks that nobody holds. The transaction keeps this apart from any claim."""
        with suppress(StoreError), self._catalog.write():
            for lock in self._locks.iterdir() if self._locks.exists() else ():
                if _ID.fullmatch(lock.name):
                    remove_unless_locked(lock)

    def _lock(self, job_id: str) -> Path:
        return self._locks / job_id
