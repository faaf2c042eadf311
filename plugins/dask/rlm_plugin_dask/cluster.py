"""One job's connection to a scheduler, with Dask's failures sorted into the error tree."""

import asyncio
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import dask.config
from distributed import Client, KilledWorker

from rlm_core import InputError, NoModelError, ProviderError, Reply, RLMError, __version__

from . import worker
from .messages import CallTask, JobSpec, WorkerInfo

# A shared scheduler may not answer for a while, when it takes in a large graph.
_BUSY_SECONDS = 60
_INSTALL = (
    "Install the same versions there as here, with `pip install . ./plugins/dask` in the clone."
)


class Cluster:
    """A client on the running event loop. It never starts a cluster, or becomes Dask's default."""

    def __init__(self, address: str | None, patience: float) -> None:
        self.address: str = (address or dask.config.get("scheduler-address", "") or "").strip()
        self.patience = patience
        self._client: Any = None
        self._fetching: set[asyncio.Task[Any]] = set()

    async def connect(self) -> None:
        """Raises `NoModelError` if no scheduler answers in time."""
        if not self.address:
            raise InputError(
                "The provider `dask` needs a running cluster. Set RLM_DASK_SCHEDULER to its "
                "scheduler's address, such as tcp://HOST:8786."
            )
        try:
            self._client = Client(  # type: ignore[no-untyped-call]
                self.address, timeout=self.patience, asynchronous=True, set_as_default=False
            )
            await self._client
        except Exception as error:
            raise NoModelError(
                f"No Dask scheduler answers at {self.address} ({type(error).__name__}: {error}). "
                "Start it, or correct RLM_DASK_SCHEDULER or Dask's TLS settings."
            ) from None
        for topic in ("print", "warn"):  # Other people's tasks would write into our output.
            self._client.unsubscribe_topic(topic)

    def require_connection(self) -> None:
        """Raise if the scheduler is known to be gone."""
        if self._client.status != "running":
            raise self._disconnected()

    async def workers(self) -> set[str]:
        """The addresses of the workers that are there now."""
        self.require_connection()
        try:
            async with asyncio.timeout(max(self.patience, _BUSY_SECONDS)):
                return set(await self._client.nthreads())
        except (OSError, RuntimeError):
            raise self._disconnected() from None

    async def describe(self, address: str, spec: JobSpec) -> WorkerInfo | RLMError:
        """One worker's model, or the reason why it cannot take calls."""
        try:
            answers = await self._client.run(worker.describe, spec, workers=[address])
        except OSError:
            return NoModelError("The scheduler cannot reach it.")
        except Exception as error:
            return InputError(f"It cannot run rlm ({type(error).__name__}: {error}). {_INSTALL}")
        answer: WorkerInfo | RLMError = answers[address]
        if isinstance(answer, WorkerInfo) and answer.version != __version__:
            return InputError(f"It has rlm {answer.version}, not {__version__}. {_INSTALL}")
        return answer

    async def run(
        self, address: str, call: CallTask, gone: asyncio.Future[Any]
    ) -> Reply | RLMError | None:
        """One task's outcome, or None if it is lost. Returning, or being cancelled, ends the task.

        The task is tied to one worker, so that Dask cannot repeat it behind the budget's back.
        """
        task = self._client.submit(
            worker.complete, call, key=call.key, workers=[address], retries=0
        )
        # Never cancelled: Dask fetches several results at once, and the others would be lost too.
        fetch = asyncio.create_task(_task_result(task))
        self._fetching.add(fetch)
        fetch.add_done_callback(self._fetching.discard)
        try:
            either: list[asyncio.Future[Any]] = [fetch, gone]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return fetch.result() if fetch.done() else None
        finally:
            task.release()

    async def aclose(self) -> None:
        """Disconnect, whereupon the scheduler drops this client's tasks."""
        if self._client is not None:
            with suppress(OSError):
                await self._client.close()
        for fetch in self._fetching:
            fetch.cancel()

    def _disconnected(self) -> ProviderError:
        return ProviderError(
            f"The Dask scheduler at {self.address} no longer answers. Start it, then resume the job."
        )


async def _task_result(task: Any) -> Reply | RLMError | None:
    try:
        outcome: Reply | RLMError | None = await task
    except (CancelledError, KilledWorker, OSError):
        return None
    except Exception as error:
        if task.status != "error":
            return None
        return ProviderError(
            f"The scheduler could not give it a task ({type(error).__name__}: {error}). "
            f"The scheduler needs rlm too. {_INSTALL}"
        )
    return outcome
