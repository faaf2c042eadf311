"""Carrying out one call of an operation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from ..errors import LimitError
from ..installers import System, carry_out, plan_of
from ..jobs.engine import Jobs, Watcher
from ..project import project_folder
from ..runtime import Runtime
from ..store.jobs import JobRecord
from .declaration import Operation, Result
from .paging import Page, to_json
from .running import checked, run_job, start_job


@dataclass(frozen=True)
class Call:
    """What an operation is given. `limit` is the most characters in a reply.

    `wait` is the seconds that this interface waits for a job unless told; None is no limit.
    """

    runtime: Runtime
    jobs: Jobs
    limit: int | None = None
    wait: float | None = None
    watch: Watcher | None = None
    cursor: str | None = None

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
        plan = plan_of(installer, self.system, options)
        return carry_out(installer, plan, self.watch or (lambda _: None), dry_run=dry_run)

    def perform(self, name: str, given: Mapping[str, Any]) -> Result:
        """Validate the arguments of the operation with that name, and carry it out."""
        component = self.runtime.registry.get("operations", name)
        declared = cast("Operation", component.function)
        with component.blamed():
            arguments = declared.arguments.validate(given)
        call = self
        if declared.paged or declared.is_job:
            call = replace(call, cursor=arguments.pop("cursor", None))
        if declared.slow or declared.is_job:
            call = replace(call, wait=arguments.pop("wait", self.wait))
        if declared.is_job or (declared.slow and call.wait is not None):
            reply = start_job(call, component, arguments)
        else:
            with component.blamed():
                reply = checked(component, declared(call, **arguments))
        if not self.fits(reply):
            raise LimitError(
                f"The reply of {declared.tool} has {len(to_json(reply)):,} characters, over the limit of "
                f"{self.limit:,}. Ask for less, or use the command line, which has no limit."
            )
        return reply

    def resume(self, job: JobRecord) -> Result:
        """Run a job again. Its finished calls come from the cache."""
        return run_job(self, job, job.arguments)
