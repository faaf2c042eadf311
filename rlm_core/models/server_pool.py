"""Several servers with the same model, as one provider."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TypeVar

from ..errors import BadReplyError, InputError, ProviderError, RLMError, UnavailableError
from .provider import Model, Provider, Reply, Request

# How much longer than the quickest server the others get to describe their model.
_GRACE = 1.0
_FIRST_REST, _LONGEST_REST = 0.5, 30.0

_identity = attrgetter("plugin", "name", "revision", "vendor", "simulated")
_log = logging.getLogger("rlm")
_Server = TypeVar("_Server", bound="Standing")


@dataclass(eq=False)
class Standing:
    """How busy one server is, and whether it has been failing. `model` is None until it is known."""

    running: int = 0
    failures: int = 0
    rests_until: float = 0.0
    last_call: float = 0.0
    name: str = ""
    model: Model | None = None

    def rank(self, concurrency: int, now: float) -> tuple[float, ...]:
        """The lowest gets the call. After a failure, a server gets one call at a time until it answers."""
        on_trial = bool(self.running and self.failures)
        return max(self.rests_until, now), on_trial, self.running / concurrency, self.last_call

    async def call(self, attempt: Awaitable[Reply], everyone: Iterable["Standing"]) -> Reply:
        """Make one call. A temporary fault, a bad reply or a time-out pauses this server."""
        started = self.last_call = time.monotonic()

        def failed(asked: float | None = None) -> None:
            if started >= self.rests_until:  # Calls that were under way together count as one.
                self.rest(asked)

        self.running += 1
        try:
            reply = await attempt
        except UnavailableError as error:
            failed(error.retry_after)
            if any(other.rests_until <= time.monotonic() for other in everyone):
                error.retry_after = None  # Only this server asked for the wait.
            raise
        except (BadReplyError, asyncio.CancelledError):
            failed()
            raise
        finally:
            self.running -= 1
        self.failures = 0
        return replace(reply, on_rejected=failed)

    def rest(self, asked: float | None = None) -> float:
        """Pause it, and return the seconds. A server that is down fails fastest, so would draw every call."""
        pause = min(max(asked or 0, _FIRST_REST * 2.0**self.failures), _LONGEST_REST)
        self.rests_until, self.failures = time.monotonic() + pause, min(self.failures + 1, 10)
        return pause


class SharedModel:
    """The `model` that servers offer together. Raises `InputError` unless all have the same one.

    Servers without a `model` are skipped, but one must have it. `label` stands for their addresses
    in cache keys, and `remote` says that text leaves the machine whatever their models say.
    """

    def __init__(self, servers: Iterable[Standing], label: str, *, remote: bool) -> None:
        models = {server: server.model for server in servers if server.model}
        first = next(iter(models.values()))
        self.model = replace(
            first,
            window=min(model.window for model in models.values()),
            thinking_tokens=min(model.thinking_tokens for model in models.values()),
            concurrency=sum(model.concurrency for model in models.values()),
            queued=any(model.queued for model in models.values()),
            remote=remote or any(model.remote for model in models.values()),
            server=label if first.server else "",
        )
        self._one_address = self.model.server == first.server
        for server, model in models.items():
            self.admit(server, model)

    def admit(self, server: Standing, model: Model) -> None:
        """Record a server's model. Raises `InputError` if it cannot stand in for the shared one."""
        shared = self.model
        if _identity(model) != _identity(shared):
            raise InputError(
                f"{server.name} has another version of {shared.name} than the others, or another "
                "model, so answers would differ. Name a `model`, or give all servers the same one."
            )
        moved = self._one_address and model.server != shared.server
        if moved or model.window < shared.window or model.remote > shared.remote:
            raise InputError(f"{server.name} has a smaller window or is not where the others are.")
        server.model = model

    def least_busy(self, servers: Iterable[_Server]) -> _Server:
        """The server that should take the next call."""
        now = time.monotonic()
        return min(servers, key=lambda s: s.rank((s.model or self.model).concurrency, now))


class Pool:
    """Gives each call to the least busy server. One that fails is paused, and then tried again.

    A failed call is not repeated here: the gateway does that, so that every try is accounted for.
    """

    def __init__(self, providers: Sequence[Provider], label: str) -> None:
        self._servers = {
            Standing(name=f"Server {n} of `url`"): p for n, p in enumerate(providers, 1)
        }
        self._label = label
        self.absent: list[str] = []
        self.remote = any(provider.remote for provider in providers)
        self.automatic = all(provider.automatic for provider in providers)
        self.needs_consent = any(getattr(p, "needs_consent", False) for p in providers)

    async def model(self, name: str | None) -> Model:
        """What all the servers that answer can do. With no name, the first of them chooses."""
        await self._describe(name)
        names = [server.model.name for server in self._servers if server.model]
        if len(set(names)) > 1:
            await self._describe(names[0])
        self._shared = SharedModel(self._servers, self._label, remote=self.remote)
        return self._shared.model

    async def complete(self, model: Model, request: Request) -> Reply:
        """One call, at one server."""
        server = self._shared.least_busy(self._servers)
        try:
            return await server.call(self._attempt(server, model, request), self._servers)
        except (ProviderError, InputError) as error:
            if all(other is server or other.rests_until == math.inf for other in self._servers):
                raise
            server.rests_until = math.inf
            _log.warning("%s gets no more calls: %s", server.name, error)
            raise UnavailableError(str(error)) from None

    async def aclose(self) -> None:
        """Close every server's connections."""
        for provider in self._servers.values():
            await provider.aclose()

    async def _attempt(self, server: Standing, model: Model, request: Request) -> Reply:
        if not server.model:  # It was away at first.
            try:
                self._shared.admit(server, await self._servers[server].model(model.name))
            except ProviderError as error:
                raise UnavailableError(str(error)) from None
        return await self._servers[server].complete(model, request)

    async def _describe(self, name: str | None) -> None:
        """Ask all servers for their model at once. A silent one does not hold the others up."""
        errors: dict[Standing, RLMError] = {}
        self.absent = []

        async def ask(server: Standing) -> None:
            server.model = None
            try:
                server.model = await self._servers[server].model(name)
            except RLMError as error:
                errors[server] = error
            else:
                timeout.reschedule(timeout.when() or asyncio.get_running_loop().time() + _GRACE)

        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timeout:
                await asyncio.gather(*map(ask, self._servers))
        if len(errors) == len(self._servers):
            raise errors[next(iter(self._servers))]
        for server in self._servers:
            if not server.model:
                server.rest()
                cause = errors.get(server, "it is slow to answer")
                self.absent.append(f"{server.name} is left out for now: {cause}")
                _log.warning("%s", self.absent[-1])
