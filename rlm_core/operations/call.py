"""Carrying out one call of an operation."""

import inspect
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from ..components import Component
from ..errors import InputError, LimitError
from ..installers import System, make_plan, run_plan
from ..jobs.engine import Job, Jobs, ProgressCallback
from ..loading.report import by_reason
from ..loading.sources import Sources
from ..path_cache import PathCache
from ..project import project_folder
from ..runtime import Runtime
from ..store import Store
from ..store.contexts import StoredContext
from ..store.jobs import JobRecord
from ..store.versions import versions_added
from ..validation import Result
from .declaration import Operation
from .job_replies import job_reply
from .paging import Page, to_json

if TYPE_CHECKING:  # A call that needs no model imports neither the gateway nor asyncio.
    from ..jobs.run import Run

_SECONDS_FOR_A_REPLAY = 10


@dataclass(frozen=True)
class Call:
    """What an operation is given. `limit` is the most characters in a reply.

    `wait` is the seconds that this interface waits for a job unless told; None is no limit.
    """

    runtime: Runtime
    jobs: Jobs
    limit: int | None = None
    wait: float | None = None
    watch: ProgressCallback | None = None
    cursor: str | None = None
    _job: Job | None = None

    @property
    def store(self) -> Store:
        """The contexts, results and jobs of the project."""
        return self.runtime.store

    @property
    def dry_run(self) -> bool:
        """Whether the caller of an operation that uses a model wants only a cost estimate."""
        return bool(self._job and self._job.arguments.get("dry_run"))

    @property
    def is_job(self) -> bool:
        """Whether it runs as a job, which has its own progress and budget."""
        return self._job is not None

    @property
    def resumed(self) -> bool:
        """Whether this is a later attempt at a job."""
        return bool(self._job and self._job.resumed)

    def open(self, name: str) -> AbstractContextManager[StoredContext]:
        """Open the context of that name for a `with` block. A later page reads what the first did."""
        return self.store.contexts.open(name) if self.cursor else self.runtime.open(name)

    def open_either(
        self, name: str | None, path: str | list[str] | None
    ) -> AbstractContextManager[StoredContext]:
        """Open a context by its name, or else the present text of some paths."""
        if bool(name) == bool(path):
            raise InputError("Give exactly one of a context's name and `path`.")
        if name:
            return self.open(name)
        return PathCache(self.runtime).open(Sources.of("", None, path), as_before=bool(self.cursor))

    def caveats(self, context: StoredContext) -> Result:
        """What a reply must add about its text: that it is `stale`, or what of its paths was skipped."""
        stale = self.runtime.staleness(context) if self.cursor or not context.is_cache else {}
        if not context.is_cache:
            return dict(stale)
        counts = context.cached(
            "skipped", lambda _: by_reason(self.store.contexts.omitted(context))
        )
        return stale | ({"skipped_by_reason": dict(counts)} if counts else {})

    def located(self, row: Result) -> Result:
        """A row with a span's `where`. A reply that is kept short has no `page` for a text without pages."""
        return {k: v for k, v in row.items() if k != "page" or v or not self.limit}

    def with_model(self, work: Callable[["Run"], Awaitable[Result]]) -> Result:
        """Await `work(run)` as a job, and give its reply. The operation needs `uses_model=True`."""
        from ..jobs.model_job import run_with_model  # noqa: PLC0415

        if self._job is None:
            raise TypeError("with_model needs @operation(uses_model=True)")
        return run_with_model(self.runtime, self._job, work)

    def page(self, *scope: Any) -> Page:
        """The page that the caller asked for. `scope` is whatever decides the content."""
        return Page(self.limit, self.cursor, scope)

    def fits(self, reply: Result) -> bool:
        """Whether a reply can be given whole, without pages."""
        return not self.limit or len(to_json(reply)) <= self.limit

    @property
    def system(self) -> System:
        """The machine that installers plan for."""
        runtime = self.runtime
        system = runtime.system or System.here(project_folder(runtime.settings))
        return replace(system, settings=runtime.settings, registry=runtime.registry)

    def install(self, name: str, options: Mapping[str, Any], *, dry_run: bool = False) -> Result:
        """Show the plan of the installer with that name, and carry it out."""
        installer = self.runtime.registry.get("installers", name)
        plan = make_plan(installer, self.system, options)
        return run_plan(installer, plan, self.watch or (lambda _: None), dry_run=dry_run)

    def perform(self, name: str, given: Mapping[str, Any]) -> Result:
        """Validate the arguments of the operation with that name, and carry it out."""
        component = self.runtime.registry.get("operations", name)
        declared = cast("Operation", component.function)
        with component.reporting_faults():
            arguments = declared.arguments.validate(given)
        call, may_be_job = self, declared.kind != "immediate"
        if declared.paged or may_be_job:
            call = replace(call, cursor=arguments.pop("cursor", None))
        if may_be_job:
            call = replace(call, wait=arguments.pop("wait", self.wait))
        job_id, of_a_job, _ = (call.cursor or "").partition("-")
        if may_be_job and of_a_job:  # Another page of a finished job; nothing is done again.
            reply = job_reply(self.store.jobs.get(job_id), call.limit, call.cursor)
        elif call.cursor and not declared.paged:
            raise InputError("That cursor is not from a job's reply. Call without it.")
        elif declared.kind == "model" or (may_be_job and call.wait is not None):
            reply = self._run_job(Job(self.store, name, arguments), call.wait)
        else:
            reply = _invoke(component, call, arguments)
        if not self.fits(reply):
            raise LimitError(
                f"The reply of {declared.tool} has {len(to_json(reply)):,} characters, over the limit of "
                f"{self.limit:,}. Ask for less, or use the command line, which has no limit."
            )
        return reply

    def resume(self, job: JobRecord) -> Result:
        """Run a job again. Its finished calls come from the cache."""
        return self._attempt(Job(self.store, job.operation, job.arguments, job))

    def clean_up_batches(self) -> Result:
        """After deleting jobs, cancel and delete their batches. Gives a reply's note of any that stay."""
        from ..jobs.batch_polling import clean_up  # noqa: PLC0415

        return clean_up(self.runtime)

    def _run_job(self, job: Job, wait: float | None) -> Result:
        """Run a job for up to `wait` seconds, through as many rounds of batches as it takes."""
        if job.arguments.get("tier") != "batch":
            return replace(self, wait=wait)._attempt(job)
        # A process that may end after this call first gets its batch submitted.
        began = time.monotonic()
        reply = replace(self, wait=self.wait and wait)._attempt(job)
        if reply.get("status") != "running" or wait == 0:
            return reply
        left = None if wait is None else wait - (time.monotonic() - began)
        return job_reply(self._follow(job.id, left), self.limit, None)

    def _follow(self, job_id: str, seconds: float | None) -> JobRecord:
        from ..jobs.batch_polling import follow  # noqa: PLC0415

        brief = replace(self, wait=self.wait and _SECONDS_FOR_A_REPLAY)
        return follow(self.runtime, job_id, seconds, brief.resume, self.watch)

    def _attempt(self, job: Job) -> Result:
        component = self.runtime.registry.get("operations", job.operation)
        call = replace(self, watch=job.report, _job=job)

        def work() -> Result:
            if cast("Operation", component.function).kind == "slow":
                return {"status": "completed"} | _invoke(component, call, job.arguments)
            import asyncio  # noqa: PLC0415

            from ..jobs.model_job import split_options  # noqa: PLC0415

            reply = _invoke(component, call, split_options(job.arguments)[0])
            if call.dry_run and reply.get("status") not in ("dry_run", "evidence"):
                return call.with_model(
                    lambda _: asyncio.sleep(0, reply)
                )  # An estimate of no calls.
            return reply

        record = self.jobs.run(job, partial(job.execute, work, self.fits), self.wait, self.watch)
        return job_reply(record, self.limit, None) if record else job.reply


_current: ContextVar[Call | None] = ContextVar("rlm_call", default=None)


def active_call() -> Call | None:
    """The call that is being carried out, for a component that is handed only a text."""
    return _current.get()


@contextmanager
def _active(call: Call) -> Iterator[None]:
    token = _current.set(call)
    try:
        yield
    finally:
        _current.reset(token)


def _invoke(component: Component, call: Call, arguments: Result) -> Result:
    function = cast("Operation", component.function).function

    def checked(reply: object) -> Result:
        if not isinstance(reply, dict):
            raise component.fault(f"returned {type(reply).__name__}, not a dict")
        return reply

    async def with_run(run: "Run") -> Result:
        return checked(await function(run, **arguments))

    registry = call.runtime.registry
    with component.reporting_faults(), registry.active(), _active(call), versions_added() as kept:
        is_async = inspect.iscoroutinefunction(function)
        reply = call.with_model(with_run) if is_async else checked(function(call, **arguments))
    return reply | {"previous_version": ", ".join(kept)} if kept else reply
