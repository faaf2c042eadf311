"""Running jobs: each in a thread of its own, which callers wait on for as long as they like."""

import json
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from ..cancellation import Cancellation, check_cancelled, on_cancel
from ..errors import NotFoundError, RLMError, StoppedError, StoreError
from ..store import Store
from ..store.job_inputs import own_job
from ..store.jobs import ACTIVE, WAITING, JobRecord
from ..validation import Result

# Told the progress while a caller waits. If it raises, the job is interrupted.
ProgressCallback = Callable[[Result], None]

_TICK, _SECONDS_TO_STOP = 0.2, 5
_log = logging.getLogger("rlm")


class Job:
    """One attempt at an operation. With a `record`, it resumes an earlier attempt.

    It enters the store only once it is saved: when it calls a model, outlasts its caller's wait, or
    has a reply of several pages. Most calls of an operation that may be slow need none of that.
    """

    def __init__(
        self, store: Store, operation: str, arguments: Result, record: JobRecord | None = None
    ) -> None:
        self.id = record.id if record else uuid.uuid4().hex[:12]
        self.operation, self.arguments, self.record = operation, arguments, record
        self.resumed = record is not None
        self.needs_caller = False  # It cannot go on until its caller has been given its progress.
        self.cancellation, self.ended = Cancellation(), threading.Event()
        self.progress: Callable[[], Result] = dict
        self.reply: Result = {}
        self.error: RLMError | None = None
        self._store, self._lock = store, threading.Lock()
        self._claim: ExitStack | None = None
        self._stopped_as, self._finished = "", False

    def save(self) -> None:
        """Record it as running, unless it has finished, so that any process can follow or cancel it."""
        with self._lock:
            if self._claim or self._finished:
                return
            # Inline text goes to the store as a context, so the record only says that there was some.
            kept = self.arguments | ({"content": None} if "content" in self.arguments else {})
            claim, new = ExitStack(), None if self.record else (self.operation, kept)
            status = self.record.status if self.record else None
            claimed = claim.enter_context(self._store.jobs.claim(self.id, new, status))
            self.record, self._claim = self.record or claimed, claim
        threading.Thread(target=self._report_progress, daemon=True).start()

    def report(self, progress: Result) -> None:
        """Set the progress of work that calls no model. Raises once the job has been stopped."""
        self.cancellation.check()
        self.progress = progress.copy

    def stop(self, status: str = "interrupted") -> None:
        """Tell the work to stop, without waiting for it."""
        self._stopped_as = self._stopped_as or status
        advice = " rlm_job can resume it." if self.record else ""
        self.cancellation.cancel(StoppedError(f"Job {self.id} was {status}.{advice}"))

    def wait(self, seconds: float | None, watch: ProgressCallback | None) -> None:
        """Wait until it has ended or the time is up. If the caller is cancelled, so is the job."""
        with on_cancel(self.stop):
            for pause in pauses(seconds):
                if watch and (progress := self.progress()):
                    watch(progress)
                if self.ended.wait(pause) or self.needs_caller:
                    return

    def execute(self, work: Callable[[], Result], fits: Callable[[Result], bool]) -> None:
        """Do the work in this thread, which is its own, and keep its `reply` or its `error`."""
        own_job.set(self.id)
        try:
            with self.cancellation.active():
                self.reply = work()
            if not fits(self.reply):  # Every page must be of the same reply.
                self.save()
            if self.record:
                json.dumps(self.reply)  # One that cannot be saved is a failure, not a death.
        except Exception as error:
            self.error = error if isinstance(error, RLMError) else _unexpected(error)
        with self._lock:
            self._finished = True
        try:
            if self._claim:
                with self._claim:
                    self._store.jobs.finish(self.id, *self._outcome())
                self._store.contexts.sweep()
        except StoreError as error:
            self.error = error
        finally:
            self.ended.set()

    def _outcome(self) -> tuple[str, Result, Result]:
        """The status, progress and result that are saved."""
        if self.error is None:
            result = {"status": "completed"} | self.reply
            result |= {} if result["status"] == "dry_run" else {"job_id": self.id}
            status = {"partial": "partial", "running": WAITING}.get(result["status"], "completed")
        elif self.record and self.record.has_result:  # A resume that fails loses nothing.
            status, result = "partial", self.record.result or {}
        else:
            status, result = "failed", self.error.reply()
        if isinstance(self.cancellation.reason, StoppedError) and status != "completed":
            status = self._stopped_as or "cancelled"
        return status, self.progress(), result

    def _report_progress(self) -> None:
        while not self._finished:
            with suppress(StoreError):  # Progress is not worth failing for.
                if not self._store.jobs.report(self.id, self.progress()):
                    self.stop("cancelled")
                    return
            self.ended.wait(_TICK)


class Jobs:
    """The jobs that this process runs, and a view of those that others do."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: set[Job] = set()

    def run(
        self,
        job: Job,
        execute: Callable[[], None],
        seconds: float | None,
        watch: ProgressCallback | None,
    ) -> JobRecord | None:
        """Start a job and wait for it. Gives its record, if it has one, or raises its error."""

        def main() -> None:
            try:
                execute()
            finally:
                self._running.discard(job)

        if job.resumed:
            job.save()
        self._running.add(job)
        try:
            threading.Thread(target=main, daemon=True).start()
            job.wait(seconds, watch)
            job.save()
            record = self._store.jobs.get(job.id) if job.record else None
        except NotFoundError:
            raise StoppedError(
                f"Job {job.id}, or its context, was deleted while it ran. Make the call again."
            ) from None
        except BaseException as interruption:
            job.stop()
            job.ended.wait(_SECONDS_TO_STOP)
            if job.record:
                interruption.add_note(f"Finished work is kept: `rlm job {job.id} --action resume`.")
            raise
        if record and record.status in ACTIVE:
            return replace(record, progress=job.progress()) if job.needs_caller else record
        job.ended.wait()
        if record and self._nothing_to_resume(job):
            self._store.delete(partial(self._store.jobs.delete, job.id))
        if job.error:
            raise job.error
        return record

    def wait(self, job_id: str, seconds: float, watch: ProgressCallback | None) -> JobRecord:
        """A job's record, once it has ended or the time is up. Any process may be running it."""
        own = next((job for job in self._running.copy() if job.id == job_id), None)
        ticks = pauses(seconds)
        while (record := self._store.jobs.get(job_id)).status in (*ACTIVE, WAITING):
            if (pause := next(ticks, None)) is None:
                return record
            if watch:
                watch(record.progress)
            (own.ended if own and not own.ended.is_set() else threading.Event()).wait(pause)
        if own:
            own.ended.wait()
        return record

    def close(self) -> None:
        """Interrupt this process's jobs, so that they can be resumed."""
        jobs = self._running.copy()
        for job in jobs:
            job.stop()
        for job in jobs:
            job.ended.wait(_SECONDS_TO_STOP)

    def _nothing_to_resume(self, job: Job) -> bool:
        if job.error and not job.resumed and not self._store.calls.usage(job.id)["calls"]:
            return True
        return bool(job.arguments.get("dry_run"))


def pauses(seconds: float | None) -> Iterator[float]:
    """Short waits that add up to so many seconds. Raises if the caller gives up meanwhile."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    while (left := deadline - time.monotonic()) > 0:
        check_cancelled()
        yield min(left, _TICK)


def _unexpected(error: Exception) -> RLMError:
    _log.error("A job failed", exc_info=error)
    return RLMError(f"An internal error ended the job: {type(error).__name__}: {error}")
