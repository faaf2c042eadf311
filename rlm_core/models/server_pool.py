"""Several servers with the same model, as one provider."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..errors import InputError, ProviderError, RLMError, UnavailableError
from .provider import Model, Provider, Reply, Request
from .server_health import Standing

# How much longer than the quickest server the others get to describe their model.
_GRACE = 1.0

_log = logging.getLogger("rlm")


@dataclass
class _Member:
    provider: Provider
    number: int
    model: Model | None = None
    standing: Standing = field(default_factory=Standing)


class Pool:
    """Gives each call to the least busy server. One that fails rests, and is then tried again.

    A failed call is not repeated here: the gateway does that, so that every try is accounted for.
    """

    def __init__(self, providers: Sequence[Provider], label: str) -> None:
        self._members = [_Member(provider, n) for n, provider in enumerate(providers, 1)]
        self._label = label
        self.absent: list[str] = []
        self.remote = any(provider.remote for provider in providers)
        self.automatic = all(provider.automatic for provider in providers)
        self.needs_consent = any(getattr(p, "needs_consent", False) for p in providers)

    async def model(self, name: str | None) -> Model:
        """What all the servers that answer can do. With no name, the first of them chooses."""
        first = await self._describe(name)
        others = [m for m in self._members if m.model and m.model.name != first.name]
        if others:
            await self._describe(first.name)
        members = [(member, member.model) for member in self._members if member.model]
        for member, model in members:
            if not _same(model, first):
                raise InputError(self._mismatch(member, first))
        return replace(
            first,
            window=min(model.window for _, model in members),
            remote=self.remote or any(model.remote for _, model in members),
            concurrency=sum(model.concurrency for _, model in members),
            server=self._label if first.server else "",
        )

    async def complete(self, model: Model, request: Request) -> Reply:
        """One call, at one server."""
        now = time.monotonic()
        member = min(
            self._members, key=lambda m: m.standing.rank((m.model or model).concurrency, now)
        )

        async def attempt() -> Reply:
            member.model = member.model or await self._admit(member, model)
            return await member.provider.complete(model, request)

        try:
            return await member.standing.call(attempt(), (m.standing for m in self._members))
        except (ProviderError, InputError) as error:
            if all(m is member or m.standing.rests_until == math.inf for m in self._members):
                raise
            member.standing.rests_until = math.inf
            _log.warning("Server %d of `url` gets no more calls: %s", member.number, error)
            raise UnavailableError(str(error)) from None

    async def aclose(self) -> None:
        """Close every server's connections."""
        for member in self._members:
            await member.provider.aclose()

    async def _describe(self, name: str | None) -> Model:
        """Ask all at once, and give the first one's answer. A silent one holds nobody up for long."""
        errors: dict[int, RLMError] = {}
        self.absent = []

        async def ask(member: _Member) -> None:
            member.model = None
            try:
                member.model = await member.provider.model(name)
            except RLMError as error:
                errors[member.number] = error
            else:
                patience.reschedule(patience.when() or asyncio.get_running_loop().time() + _GRACE)

        try:
            async with asyncio.timeout(None) as patience:
                await asyncio.gather(*map(ask, self._members))
        except TimeoutError:
            pass
        if len(errors) == len(self._members):
            raise errors[1]
        for member in self._members:
            if not member.model:
                member.standing.rest()
                cause = errors.get(member.number, "it is slow to answer")
                self.absent.append(f"Server {member.number} of `url` is left out for now: {cause}")
                _log.warning("%s", self.absent[-1])
        return next(member.model for member in self._members if member.model)

    async def _admit(self, member: _Member, model: Model) -> Model:
        """The model of a server that was away at first, if it can stand in for the others'."""
        try:
            own = await member.provider.model(model.name)
        except ProviderError as error:
            raise UnavailableError(str(error)) from None
        if not _same(own, model) or own.window < model.window or own.remote > model.remote:
            raise InputError(self._mismatch(member, model))
        return own

    def _mismatch(self, member: _Member, model: Model) -> str:
        return (
            f"Server {member.number} of `url` has another version of {model.name} than the others, "
            "so answers would differ. Give all the same one, or take it off the list."
        )


def _same(one: Model, other: Model) -> bool:
    return (one.name, one.revision, one.vendor) == (other.name, other.revision, other.vendor)
