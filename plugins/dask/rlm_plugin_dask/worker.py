"""What runs on a worker's event loop. Errors are returned, since Dask logs those that are raised."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from distributed import Worker, get_worker
from distributed.worker_state_machine import SecedeEvent

import rlm_core
from rlm_core import (
    InputError,
    NoModelError,
    Reply,
    RLMError,
    UnavailableError,
    Workspace,
    redact,
    secrets_in,
)

from .messages import CallTask, JobSpec, WorkerInfo

_IDLE_SECONDS, _TICK = 30.0, 0.1

_sessions: dict[tuple[str, JobSpec], "_Session"] = {}


class _Session:
    """One job's provider. It closes when idle, since a job that is killed cannot close it."""

    def __init__(self, process: str, spec: JobSpec) -> None:
        self._process, self._spec = process, spec
        self._secrets = secrets_in(os.environ.items())
        self._stack = AsyncExitStack()
        self._users, self._used = 0, False
        self._opening = asyncio.create_task(self._open())
        self._closing = asyncio.create_task(self._close_when_idle())

    @classmethod
    def of(cls, worker: Worker, spec: JobSpec) -> "_Session":
        if (worker.id, spec) not in _sessions:
            _sessions[worker.id, spec] = cls(worker.id, spec)
        return _sessions[worker.id, spec]

    async def info(self) -> WorkerInfo | RLMError:
        try:
            async with self._choice() as choice:
                return self._info(choice)
        except Exception as error:
            return self._safe_error(error)

    async def complete(self, call: CallTask) -> Reply | RLMError:
        try:
            async with self._choice() as choice:
                if self._info(choice) != call.info:
                    raise InputError("Its model has changed during the job. Start the job again.")
                model = replace(choice.model, thinking_tokens=call.thinking_tokens)
                with choice.component.reporting_faults():
                    reply: Reply = await choice.provider.complete(model, call.request)
                    return reply
        except NoModelError as error:  # It was there when the job began.
            return self._safe_error(UnavailableError(str(error)))
        except Exception as error:
            return self._safe_error(error)

    @asynccontextmanager
    async def _choice(self) -> AsyncIterator[Any]:
        if self._opening.done() and self._opening.exception():
            self._opening = asyncio.create_task(self._open())
        self._users += 1
        try:
            yield await asyncio.shield(self._opening)
        finally:
            self._users, self._used = self._users - 1, True

    async def _open(self) -> Any:
        workspace = self._stack.enter_context(await asyncio.to_thread(Workspace))
        settings, name = workspace.runtime.settings, self._spec.provider
        for options in settings.providers.values():
            self._secrets += secrets_in(options.items())
        if (settings.provider if name == "auto" else name) == "dask":
            raise InputError(
                "Its provider would be `dask` again. Set RLM_DASK_PROVIDER to the one that makes "
                "the calls, such as ollama."
            )
        return await workspace.runtime.choose(self._stack, name, self._spec.model)

    async def _close_when_idle(self) -> None:
        async with self._stack:
            while True:
                self._used = False
                await asyncio.sleep(_IDLE_SECONDS)
                if not (self._used or self._users):
                    break
            del _sessions[self._process, self._spec]

    def _info(self, choice: Any) -> WorkerInfo:
        plugin = choice.model.plugin or choice.component.plugin
        model = replace(choice.model, plugin=plugin, tiers=("standard",))  # Tasks carry no tier.
        return WorkerInfo(self._process, rlm_core.__version__, model)

    def _safe_error(self, error: Exception) -> RLMError:
        """The error without keys or traceback, and of a class that the user's machine has too."""
        if not isinstance(error, RLMError):
            return RLMError(f"rlm failed there with {type(error).__name__}.")
        kind = next(k for k in type(error).__mro__ if getattr(rlm_core, k.__name__, None) is k)
        clean: RLMError = kind(redact(str(error), self._secrets))
        if isinstance(error, UnavailableError) and isinstance(clean, UnavailableError):
            clean.retry_after = error.retry_after
        return clean


async def describe(spec: JobSpec, dask_worker: Worker) -> WorkerInfo | RLMError:
    """The model that this worker's own settings, and its rules of consent, give for a job."""
    return await _Session.of(dask_worker, spec).info()


async def complete(call: CallTask) -> Reply | RLMError | None:
    """The task: one call. None if it was cancelled, or is a rerun of a dead worker's task."""
    worker = get_worker()
    if worker.id != call.info.process:
        return None
    # Gives up its place among the worker's threads, as `secede` does for a task that has one.
    worker.handle_stimulus(SecedeEvent(key=call.key, compute_duration=0, stimulus_id=call.key))
    state = worker.state.tasks[call.key]
    running = asyncio.create_task(_Session.of(worker, call.spec).complete(call))
    try:
        # Dask only marks a running task as cancelled, also when its client has died.
        while not running.done() and state.state != "cancelled":
            await asyncio.wait([running], timeout=_TICK)
        return running.result() if running.done() else None
    finally:
        running.cancel()
