"""Single tries at a provider: each in its turn, within the budget and the time limit, and traced."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from ..errors import (
    BadReplyError,
    LostError,
    ModelTimeoutError,
    RateLimitError,
    RLMError,
    TooLongError,
)
from ..settings import Settings
from ..store.calls import ANSWERED, SENT, CallRecord
from ..text.tokens import count_tokens
from .cache import ReplyCache
from .concurrency import ConcurrencyLimit
from .estimate import work_of, worst_usage
from .ledger import Charge, Ledger
from .pricing import PRICE_SHARE, Pricing, billed, pricing
from .provider import Reply, Request, Tier, Usage
from .replies import Completion, validate_reply

_MOST_UNASKED, _MOST_UNASKED_IF_QUEUED = 64, 8
# Below this, "too long" speaks of the server's set-up rather than of the prompt.
_SURELY_FITS = 300
# With the default time limit, this gives the 15 minutes that a flex call may take.
_FLEX_PATIENCE = 1.5


class Sender:
    """Sends requests to one model. With no `concurrency`, the number of calls at once adapts."""

    def __init__(
        self, cache: ReplyCache, ledger: Ledger, settings: Settings, concurrency: int | None
    ) -> None:
        model = cache.choice.model
        most = max(model.concurrency, _MOST_UNASKED_IF_QUEUED if model.queued else _MOST_UNASKED)
        self.throttle = ConcurrencyLimit(concurrency or model.concurrency, concurrency or most)
        self.pricing = pricing(model, settings, model.tier)
        self._cache, self._ledger, self._settings = cache, ledger, settings
        self._timeout = settings.timeout * (_FLEX_PATIENCE if model.tier == "flex" else 1)
        self._deadlines: set[asyncio.Timeout] = set()

    async def attempt(self, request: Request, key: str, label: dict[str, Any]) -> Completion:
        """One try, for a caller that holds a slot. A completion is cached under `key`."""
        cache, worst = self._cache, worst_usage(request, self._cache.choice.model)
        price, held = self.pricing, self.pricing(worst)
        day = await self._ledger.reserve(held)
        started, in_flight = time.monotonic(), len(self._deadlines) + 1

        def row(outcome: str, usage: Usage | None) -> CallRecord:
            call = CallRecord(
                cache.job_id, key, cache.choice.label, label, outcome, lanes=in_flight
            )
            return billed(replace(call, seconds=round(time.monotonic() - started, 3)), usage, price)

        # A call that is abandoned, even by kill -9, may be billed, and nobody says for how much.
        read = request.input_tokens
        usage: Usage | None = Usage(read, worst.output_tokens, 0, read * request.uses_prompt_cache)
        outcome, reply, pending = "stopped", None, None
        kept: dict[str, Any] | None = None
        try:
            pending = cache.calls.record(row(SENT, usage))
            reply = await self._within_time(request)
            price = self._served_at(reply.tier)
            usage = reply.usage or Usage(request.input_tokens, count_tokens(reply.text or ""))
            self.throttle.succeeded(started, work_of(usage.input_tokens, usage.output_tokens))
            completion = validate_reply(request, reply)
            outcome, kept = ANSWERED, vars(completion)
            return completion
        except RLMError as error:
            outcome = error.code
            if reply is None and not isinstance(error, LostError):
                usage = None
            if reply and reply.on_rejected and isinstance(error, BadReplyError):
                reply.on_rejected()
            if isinstance(error, RateLimitError):
                self.throttle.refused(started)
            if isinstance(error, TooLongError) and request.input_tokens > _SURELY_FITS:
                kept = {"too_long": str(error)}
            raise
        finally:
            self._ledger.settle(day, held, price(usage) if usage else Charge(), usage or Usage())
            cache.calls.record(row(outcome, usage), kept, replacing=pending)

    def _served_at(self, tier: Tier) -> Pricing:
        """A reply's pricing. Once one has cost more than was asked for, no more calls are sent."""
        model = self._cache.choice.model
        if PRICE_SHARE[tier] > PRICE_SHARE[model.tier]:
            self._ledger.halted = (
                f"{model.name} was asked for the tier {model.tier}, but served calls at the tier "
                f"{tier}, and they are counted at that price."
            )
            self._ledger.warn(self._ledger.halted)
        served = tier != model.tier and tier in model.tiers
        return pricing(model, self._settings, tier) if served else self.pricing

    async def _within_time(self, request: Request) -> Reply:
        choice, deadline = self._cache.choice, asyncio.timeout(self._timeout)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                with choice.component.reporting_faults():
                    reply = await choice.provider.complete(choice.model, request)
        except TimeoutError:
            raise ModelTimeoutError(
                f"{choice.model.name} did not answer within {self._timeout:g} s. If it is only "
                "slow, raise RLM_TIMEOUT."
            ) from None
        finally:
            self._deadlines.discard(deadline)
        if not isinstance(reply, Reply):
            raise choice.component.fault(f"returned {type(reply).__name__}, not a Reply")
        if choice.model.queued:  # The queue has moved, so the others' time starts again.
            for waiting in self._deadlines:
                if not waiting.expired():
                    waiting.reschedule(asyncio.get_running_loop().time() + self._timeout)
        return reply
