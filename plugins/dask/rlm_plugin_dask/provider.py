"""The provider `dask`. It only relays, so the budget, cache and trace stay with the user."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from rlm_core import Model, Reply, Request

if TYPE_CHECKING:
    from .worker_pool import WorkerPool


class Dask:
    """Makes the calls on the workers of a Dask cluster, each with its own provider and keys.

    rlm never starts a cluster. Install the same versions on the scheduler and the workers, and give
    the scheduler's address as `scheduler`. `provider` is the one that the workers use, and
    `patience` is the seconds to wait for one. The store, budget and cache stay on your machine.

    It always counts as remote. Prompts pass through the scheduler, unencrypted without TLS, and a
    cluster can run code in its clients, so use only one that you trust.
    """

    remote = True  # Even a scheduler on loopback may have, or get, workers elsewhere.
    automatic = False

    def __init__(
        self,
        *,
        scheduler: str | None = None,
        provider: str = "auto",
        patience: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 10,
    ) -> None:
        self._scheduler, self._provider, self._patience = scheduler, provider, patience
        self._pools: dict[str, WorkerPool] = {}
        self._stack = AsyncExitStack()

    async def model(self, name: str | None) -> Model:
        """The model that the workers have in common."""
        from .cluster import Cluster  # noqa: PLC0415
        from .worker_pool import WorkerPool  # noqa: PLC0415

        cluster = Cluster(self._scheduler, self._patience)
        self._stack.push_async_callback(cluster.aclose)
        await cluster.connect()
        pool = WorkerPool(cluster, self._provider, name)
        self._stack.push_async_callback(pool.aclose)
        model = await pool.agree_on_model()
        self._pools[model.name] = pool
        return model

    async def complete(self, model: Model, request: Request) -> Reply:
        """One call, as one task."""
        return await self._pools[model.name].complete(model, request)

    async def aclose(self) -> None:
        """Stop the tasks that are left, and leave the cluster running."""
        await self._stack.aclose()
