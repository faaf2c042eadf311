"""The Python interface, on which the command line and the MCP server are built."""

import copy
import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self, cast

from .cancellation import Cancellation
from .errors import InputError, StoppedError
from .jobs.engine import Jobs, ProgressCallback
from .loading.allowed_paths import AllowedPaths
from .operations.call import Call
from .operations.declaration import Operation, TextReply
from .operations.job_tool import job
from .project import project_folder, store_folder, user_folder
from .registry import Registry
from .runtime import Runtime
from .settings import Settings
from .store import Store
from .store.spending import Spending
from .validation import Result

CORE_OPERATIONS = {"job": job}


class Workspace:
    """A store with every operation as a method: `load`, `search`, `ask`, and those of plugins.

    Methods return what the MCP tools reply, as dicts, and raise `RLMError`s. Keywords override
    the user's settings. A `confined` workspace reads only inside the allowed folders. It may be
    shared by threads. Close it, or use it in a `with` block.
    """

    def __init__(
        self,
        data_dir: str | Path | None = None,
        *,
        confined: bool = False,
        stdin: IO[bytes] | None = None,
        **settings: Any,
    ) -> None:
        chosen = Settings.load(data_dir=data_dir, **settings)
        project = project_folder(chosen)
        access = AllowedPaths.confined(chosen, project) if confined else AllowedPaths(stdin=stdin)
        store = Store(store_folder(chosen, project))
        registry = Registry(chosen, CORE_OPERATIONS)
        self.runtime = Runtime(chosen, registry, store, access, Spending(user_folder(chosen)))
        # Most calls only wait, so there are far more threads than asyncio's own pool has.
        self._threads = ThreadPoolExecutor(256, "rlm-call")
        self._call = Call(self.runtime, Jobs(store))

    @property
    def operations(self) -> dict[str, Operation]:
        """Every operation, by the name of its method."""
        components = self.runtime.registry.all("operations")
        return {name: cast("Operation", c.function) for name, c in components.items()}

    @property
    def store(self) -> Store:
        """The contexts, results and jobs of the project."""
        return self.runtime.store

    def given(self, **extras: Any) -> Self:
        """A view of this workspace whose `Runtime` has some things added."""
        view = copy.copy(self)
        view.runtime = replace(self.runtime, **extras)
        view._call = replace(self._call, runtime=view.runtime)
        return view

    def call(
        self,
        operation: str,
        arguments: Mapping[str, Any],
        *,
        limit: int | None = None,
        wait: float | None = None,
        on_progress: ProgressCallback | None = None,
    ) -> Result:
        """Carry out an operation. `limit` caps the characters on a page of its reply.

        `on_progress` is called a few times a second while a job runs; if it raises, the job stops.
        """
        call = replace(self._call, limit=limit, wait=wait, watch=on_progress)
        return call.perform(operation, {key: _plain(value) for key, value in arguments.items()})

    async def acall(
        self,
        operation: str,
        arguments: Mapping[str, Any],
        *,
        on_progress: ProgressCallback | None = None,
        **how: Any,
    ) -> Result:
        """As `call`, without blocking the event loop. Once cancelled, it stops and changes nothing."""
        import asyncio  # noqa: PLC0415

        loop, cancellation = asyncio.get_running_loop(), Cancellation()

        def watch(progress: dict[str, Any]) -> None:
            cancellation.check()
            if on_progress:
                loop.call_soon_threadsafe(on_progress, progress)

        def work() -> Result:
            with cancellation.active():
                return self.call(operation, arguments, on_progress=watch, **how)

        try:
            return await loop.run_in_executor(self._threads, work)
        except asyncio.CancelledError:
            cancellation.cancel(StoppedError("The call was cancelled."))
            raise

    def close(self) -> None:
        """Interrupt running jobs, which can be resumed, and let go of the store."""
        self._call.jobs.close()
        for service in list(self.runtime.services.values()):
            service.close()
        self.runtime.spending.catalog.close()
        self.runtime.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.operations]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if "runtime" not in vars(self) or name not in self.runtime.registry.all("operations"):
            raise AttributeError(
                f"'Workspace' has no attribute or operation '{name}'", name=name, obj=self
            )
        declared = self.operations[name]
        signature = inspect.Signature(list(declared.arguments.parameters.values()))

        def method(*values: Any, **keywords: Any) -> Any:
            try:
                arguments = signature.bind_partial(*values).arguments
            except TypeError as error:
                raise InputError(f"{name}: {error}.") from None
            reply = self.call(name, dict(**arguments, **keywords))
            return reply["text"] if isinstance(reply, TextReply) else reply

        method.__name__, method.__doc__ = name, self.runtime.registry.describe(declared.description)
        method.__signature__ = signature  # type: ignore[attr-defined]
        return method


def _plain(value: Any) -> Any:
    """Paths as strings, which is how the other interfaces give them."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
