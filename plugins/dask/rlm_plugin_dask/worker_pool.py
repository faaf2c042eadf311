"""The workers that serve one job: who is there, who may take calls, and who takes the next."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rlm_core import (
    InputError,
    LostError,
    Model,
    ModelError,
    NoModelError,
    Reply,
    Request,
    RLMError,
    Standing,
)

from .cluster import Cluster
from .messages import Offer, Order, Wish

_ROLL_CALL, _TICK = 0.2, 0.02
# Time for a worker's first import of rlm, and for its provider to give up on a silent server.
_DESCRIBING = 60.0

_log = logging.getLogger("rlm")


@dataclass
class _Member:
    address: str
    gone: asyncio.Future[None] = field(default_factory=asyncio.Future)
    asking: asyncio.Task[None] | None = None
    offer: Offer | None = None
    error: RLMError | None = None
    standing: Standing = field(default_factory=Standing)

    def named(self, error: RLMError) -> RLMError:
        error.args = (f"Dask worker {self.address}: {error}",)
        return error


class Crew:
    """Follows the cluster as workers come and go. It repeats no call: the gateway does that."""

    def __init__(self, cluster: Cluster, provider: str, model: str | None) -> None:
        self._cluster = cluster
        self._wish = Wish(uuid.uuid4().hex, provider, model)
        self._members: dict[str, _Member] = {}
        self._agreed: Offer | None = None
        self._one_server = False
        self._watching = asyncio.create_task(self._watch())

    async def assemble(self) -> Model:
        """The model of the workers that are there, which later ones must have too."""
        members, patience = self._members.values(), self._cluster.patience
        await self._until(lambda: bool(members), patience)
        await self._until(lambda: bool(self._ready()) or all(m.error for m in members), _DESCRIBING)
        await self._until(lambda: all(m.offer or m.error for m in members), patience)
        for member in members:
            if member.error and not isinstance(member.error, ModelError):
                raise member.error
        if not (ready := self._ready()):
            raise self._nobody()
        (leader, first), models = ready[0], [offer.model for _, offer in ready]
        for member, offer in ready:
            if offer.identity != first.identity:
                raise InputError(
                    f"Dask worker {member.address} has {offer}, but {leader.address} has {first}, "
                    "so answers would differ. Name a `model`, or give all workers the same one."
                )
        model = replace(
            first.model,
            window=min(model.window for model in models),
            concurrency=sum(model.concurrency for model in models),
            queued=any(model.queued for model in models),
            server=self._server(models),
            remote=True,
        )
        self._agreed = replace(first, model=model)
        self._one_server = model.server == first.model.server
        for member in members:
            if member.error:
                _log.warning("%s It is left out for now.", member.error)
        return model

    async def complete(self, request: Request) -> Reply:
        """One call, at the least busy worker."""
        await self._until(lambda: bool(self._ready()), self._cluster.patience)
        if not (ready := self._ready()):
            raise self._nobody()
        now = time.monotonic()
        member, offer = min(ready, key=lambda p: p[0].standing.rank(p[1].model.concurrency, now))
        order = Order(f"rlm-{uuid.uuid4().hex}", self._wish, offer, request)

        async def attempt() -> Reply:
            outcome = await self._cluster.run(member.address, order, member.gone)
            if isinstance(outcome, Reply):
                return outcome
            if outcome is None:
                member.offer = None if member.offer is offer else member.offer  # It is asked anew.
                outcome = LostError("It was lost during the call. Resume the job to ask again.")
            raise member.named(outcome)

        return await member.standing.call(attempt(), (other.standing for other, _ in ready))

    async def aclose(self) -> None:
        """Stop following the cluster."""
        self._watching.cancel()
        await asyncio.gather(self._watching, return_exceptions=True)

    def _ready(self) -> list[tuple[_Member, Offer]]:
        return [(member, member.offer) for member in self._members.values() if member.offer]

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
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
                self._dismiss(self._members.keys() - present)
                for address in sorted(present - self._members.keys()):
                    self._members[address] = _Member(address)
                for member in self._members.values():
                    if not (member.offer or member.asking):
                        member.asking = asyncio.create_task(self._admit(member))
                await asyncio.sleep(_ROLL_CALL)
        finally:
            self._dismiss(set(self._members))

    def _dismiss(self, addresses: set[str]) -> None:
        for member in map(self._members.pop, addresses):
            member.gone.set_result(None)
            if member.asking:
                member.asking.cancel()

    async def _admit(self, member: _Member) -> None:
        """Ask a worker for its model, until it has the right one."""
        while isinstance(answer := await self._ask(member), RLMError):
            if self._agreed and not member.error:
                _log.warning("Dask worker %s: %s It is left out for now.", member.address, answer)
            member.error = member.named(answer)
            await asyncio.sleep(member.standing.rest())
        member.offer, member.error, member.asking = answer, None, None

    async def _ask(self, member: _Member) -> Offer | RLMError:
        answer = await self._cluster.describe(member.address, self._wish)
        if isinstance(answer, RLMError) or not (agreed := self._agreed):
            return answer
        if answer.identity != agreed.identity:
            return InputError(f"It has {answer}, but the job began with {agreed}.")
        elsewhere = self._one_server and answer.model.server != agreed.model.server
        if elsewhere or answer.model.window < agreed.model.window:
            return InputError("It has another server or a smaller window than the job began with.")
        return answer

    def _server(self, models: list[Model]) -> str:
        """For the cache's keys. A worker's 127.0.0.1 is not the user's, so it is told apart."""
        servers = sorted({model.server for model in models})
        if servers == [""] or (len(servers) == 1 and all(model.remote for model in models)):
            return servers[0]
        return " ".join([self._cluster.address, *servers])

    def _nobody(self) -> RLMError:
        for member in self._members.values():
            if member.error:
                kind = type(member.error) if not self._agreed else NoModelError
                return kind(f"No worker can make calls. {member.error}")
        return NoModelError(
            f"The Dask cluster at {self._cluster.address} has no worker that answers. Start one, "
            "or raise RLM_DASK_PATIENCE to wait longer."
        )
