"""The workers that serve one job: which are there, and which of them may take calls."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable

from rlm_core import (
    LostError,
    Model,
    ModelError,
    NoModelError,
    Reply,
    Request,
    RLMError,
    SharedModel,
    Standing,
)

from .cluster import Cluster
from .messages import CallTask, JobSpec, WorkerInfo

_POLL_SECONDS, _TICK = 0.2, 0.02
# Time for a worker's first import of rlm, and for its provider to give up on a silent server.
_DESCRIBE_SECONDS = 60.0

_log = logging.getLogger("rlm")


class _Worker(Standing):
    """It has a `model`, and the `info` that came with it, only while it may take calls."""

    info: WorkerInfo

    def __init__(self, address: str) -> None:
        super().__init__(name=f"Dask worker {address}")
        self.address = address
        self.gone: asyncio.Future[None] = asyncio.Future()
        self.admission: asyncio.Task[None] | None = None
        self.error: RLMError | None = None

    def with_name(self, error: RLMError) -> RLMError:
        error.args = (f"{self.name}: {error}",)
        return error


class WorkerPool:
    """Follows the cluster as workers come and go. It repeats no call: the gateway does that."""

    def __init__(self, cluster: Cluster, provider: str, model: str | None) -> None:
        self._cluster = cluster
        self._spec = JobSpec(uuid.uuid4().hex, provider, model)
        self._workers: dict[str, _Worker] = {}
        self._shared: SharedModel | None = None
        self._watching = asyncio.create_task(self._watch())

    async def agree_on_model(self) -> Model:
        """The model of the workers that are there, which later ones must have too."""
        workers, patience = self._workers.values(), self._cluster.patience
        await self._until(lambda: workers, patience)
        await self._until(lambda: self._ready() or all(w.error for w in workers), _DESCRIBE_SECONDS)
        await self._until(lambda: all(w.model or w.error for w in workers), patience)
        errors = [worker.error for worker in workers if worker.error]
        for error in errors:
            if not isinstance(error, ModelError):
                raise error
        self._shared = SharedModel(self._require_ready(), self._cache_label(), remote=True)
        for error in errors:
            _log.warning("%s It is left out for now.", error)
        return self._shared.model

    async def complete(self, model: Model, request: Request) -> Reply:
        """One call, at the least busy worker."""
        assert self._shared
        await self._until(self._ready, self._cluster.patience)
        worker = self._shared.least_busy(ready := self._require_ready())
        key = f"rlm-{uuid.uuid4().hex}"
        task = CallTask(key, self._spec, worker.info, model.thinking_tokens, request)
        return await worker.call(self._attempt(worker, task), ready)

    async def aclose(self) -> None:
        """Stop following the cluster."""
        self._watching.cancel()
        await asyncio.gather(self._watching, return_exceptions=True)

    async def _attempt(self, worker: _Worker, task: CallTask) -> Reply:
        outcome = await self._cluster.run(worker.address, task, worker.gone)
        if isinstance(outcome, Reply):
            return outcome
        if outcome is None:
            if worker.info is task.info:
                worker.model = None  # So it is asked for its model again.
            outcome = LostError("It was lost during the call. Resume the job to ask again.")
        raise worker.with_name(outcome)

    def _ready(self) -> list[_Worker]:
        return [worker for worker in self._workers.values() if worker.model]

    def _require_ready(self) -> list[_Worker]:
        if ready := self._ready():
            return ready
        for worker in self._workers.values():
            if worker.error:
                kind = NoModelError if self._shared else type(worker.error)
                raise kind(f"No worker can make calls. {worker.error}")
        raise NoModelError(
            f"The Dask cluster at {self._cluster.address} has no worker that answers. Start one, "
            "or raise RLM_DASK_PATIENCE to wait longer."
        )

    async def _until(self, condition: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            self._cluster.require_connection()
            if self._watching.done():
                self._watching.result()
            if condition() or time.monotonic() > deadline:
                return
            await asyncio.sleep(_TICK)

    async def _watch(self) -> None:
        try:
            while True:
                present = await self._cluster.workers()
                self._remove(self._workers.keys() - present)
                for address in sorted(present - self._workers.keys()):
                    self._workers[address] = _Worker(address)
                for worker in self._workers.values():
                    if not (worker.model or worker.admission):
                        worker.admission = asyncio.create_task(self._admit(worker))
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._remove(set(self._workers))

    def _remove(self, addresses: set[str]) -> None:
        for worker in map(self._workers.pop, addresses):
            worker.gone.set_result(None)
            if worker.admission:
                worker.admission.cancel()

    async def _admit(self, worker: _Worker) -> None:
        """Ask a worker for its model, until it has the right one."""
        while True:
            try:
                info = await self._cluster.describe(worker.address, self._spec)
                if isinstance(info, RLMError):
                    raise worker.with_name(info)
                if self._shared:
                    self._shared.admit(worker, info.model)
                break
            except RLMError as error:
                if self._shared and not worker.error:
                    _log.warning("%s It is left out for now.", error)
                worker.error = error
            await asyncio.sleep(worker.rest())
        worker.info, worker.model, worker.error, worker.admission = info, info.model, None, None

    def _cache_label(self) -> str:
        """A worker's 127.0.0.1 is not the user's, so the scheduler's address tells them apart."""
        models = [worker.info.model for worker in self._ready()]
        servers = sorted({model.server for model in models})
        if len(servers) == 1 and all(model.remote for model in models):
            return servers[0]
        return " ".join([self._cluster.address, *servers])
