"""The one path to a model: the window check, the cache and retries."""

import asyncio
import random
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from ..cancellation import Cancellation
from ..errors import (
    BadReplyError,
    ModelError,
    ModelTimeoutError,
    ProviderError,
    RateLimitError,
    TooLongError,
    UnavailableError,
)
from ..store.calls import CACHED, CallRecord
from .attempt import Sender
from .cache import ReplyCache
from .deferred import Deferral, RepliesPending, ReplyQueue
from .estimate import worst_usage
from .ledger import Ledger
from .provider import Message, Model, Request
from .replies import Completion, RejectedReplyError

# Tries for each kind of failure, the most specific first.
_TRIES = {RateLimitError: 10, ModelTimeoutError: 2, UnavailableError: 7, BadReplyError: 5}
# Flex often has no capacity for some minutes. It says so with a rate limit, which costs nothing.
_FLEX_TRIES = _TRIES | {RateLimitError: 30}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 120.0
_FAILURES_IN_A_ROW = 8
_NO_FLEX = "Flex may have no capacity now. Resume later, or call again with another `tier`."


@dataclass
class Gateway:
    """Calls to one model on behalf of one run. `in_flight` is shared by the process's jobs."""

    cache: ReplyCache
    sender: Sender
    ledger: Ledger
    cancellation: Cancellation
    in_flight: dict[str, Future[None]]
    deferral: Deferral
    _failed: dict[str, ModelError] = field(default_factory=dict)
    _failures_in_a_row: int = 0

    @property
    def model(self) -> Model:
        """The model that every call goes to."""
        return self.cache.choice.model

    @property
    def window(self) -> int:
        """The tokens for a prompt and its reply, once the model's thinking has had its share."""
        return max(self.model.window - self.model.thinking_tokens, self.model.window // 2)

    @property
    def queue(self) -> ReplyQueue | None:
        """Where the requests wait, if the model is deferred."""
        return self.deferral.queues.get(self.model.name)

    def fits(self, request: Request) -> bool:
        """Whether a request and its reply fit the window."""
        return request.input_tokens + request.max_tokens <= self.window

    async def complete(self, request: Request, label: dict[str, Any]) -> Completion:
        """One completion, or the typed reason why there is none. `label` names it in the trace."""
        if not self.fits(request):  # No prompt is ever cut.
            raise TooLongError(
                f"The prompt has about {request.input_tokens:,} tokens and its reply may take "
                f"{request.max_tokens:,}, but the window of {self.model.name} is "
                f"{self.model.window:,}. Use smaller chunks, or a model with a larger window."
            )
        key, mine = self.cache.key(request), Future[None]()
        key = self.queue.first_key(key, label) if self.queue else key
        mine.set_running_or_notify_cancel()  # So that no waiter can cancel it for the others.
        self.cancellation.finishing_thread = threading.get_ident()
        async with self.cancellation.watching():
            while (other := self.in_flight.setdefault(key, mine)) is not mine:
                await asyncio.wrap_future(other)
            try:
                ask = self._defer if self.model.deferred else self._with_retries
                if known := self._known(key, label):
                    return known
                async with self.cache.prompts.sending(request, key) as marked:
                    return await ask(marked, key, label)
            except ModelError as error:
                self._failed[key] = error
                raise
            finally:
                del self.in_flight[key]
                mine.set_result(None)

    def _known(self, key: str, label: dict[str, Any]) -> Completion | None:
        if key in self._failed:
            raise self._failed[key].with_traceback(None)
        queue, cache = self.queue, self.cache
        if (kept := (queue.reply(key) if queue else None) or cache.get(key)) is None:
            return None
        if "too_long" in kept:
            raise TooLongError(kept["too_long"])
        if not self.deferral.is_replay(key, label):
            self.ledger.usage["cache_hits"] += 1
            cache.calls.record(CallRecord(cache.job_id, key, cache.choice.label, label, CACHED))
        return Completion(**kept)

    async def _defer(self, request: Request, key: str, label: dict[str, Any]) -> Completion:
        await asyncio.sleep(0)  # The replies that have come are used before the budget can stop it.
        deferral, attempt = self.deferral, request
        for error in deferral.rejected.get(key, ()):
            attempt = self._amended(request, attempt, error)
        worst = self.sender.pricing(worst_usage(attempt, self.model))
        total = deferral.held + worst
        if self.queue and not (self.ledger.excess(total) or self.ledger.daily_excess(total)):
            self.queue.add(attempt, key, label)
            deferral.held = total
        elif deferral.held.calls:
            deferral.over_budget = True
        else:  # No queued call can give room back, so this raises.
            await self.ledger.reserve(worst)
        raise RepliesPending

    async def _with_retries(self, request: Request, key: str, label: dict[str, Any]) -> Completion:
        tries = _FLEX_TRIES if self.model.tier == "flex" else _TRIES
        failures = dict.fromkeys(_TRIES, 0)
        attempt, pause = request, 0.0
        while True:
            await asyncio.sleep(pause)
            async with self.sender.throttle.slot():
                self.cancellation.check()  # The slot may be free because the run was stopped.
                try:
                    completion = await self.sender.attempt(attempt, key, label)
                except (UnavailableError, BadReplyError) as error:
                    kind = next(kind for kind in _TRIES if isinstance(error, kind))
                    failures[kind] += 1
                    pause = _pause(error, failures[kind])
                    if failures[kind] >= tries[kind] or pause > _LONGEST_PAUSE:
                        self._gave_up(error)
                        raise
                    if isinstance(error, RejectedReplyError):
                        attempt, pause = self._amended(request, attempt, error), 0.0
                    elif kind is RateLimitError:
                        # Its slot stays empty meanwhile, or the next call would be refused too.
                        pause = await asyncio.sleep(pause, 0.0)
                else:
                    self._failures_in_a_row = 0
                    return completion

    def _amended(self, first: Request, last: Request, error: RejectedReplyError) -> Request:
        """A request that has a chance where `last` got a bad reply."""
        if error.given.stop == "length":
            room = self.window - last.input_tokens * 11 // 10
            most = min(last.max_tokens * 2, first.max_tokens * 4, room)
            return replace(last, max_tokens=max(last.max_tokens, most))
        amended = replace(last, temperature=0.5)
        if first.schema is not None and error.given.text:
            correction = Message("user", f"{error} Reply again, with only the corrected JSON.")
            turns = (*first.messages, Message("assistant", error.given.text), correction)
            if self.fits(repair := replace(amended, messages=turns)):
                return repair
        return amended

    def _gave_up(self, error: ModelError) -> None:
        """A provider that is down should not be tried again for each of a thousand chunks."""
        if self.model.tier == "flex" and isinstance(error, RateLimitError):
            error.args = (f"{error} {_NO_FLEX}",)
        self._failures_in_a_row += isinstance(error, UnavailableError)
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self.cancellation.cancel(ProviderError(f"The provider keeps failing. {error}"))


def _pause(error: ModelError, count: int) -> float:
    backoff = min(_FIRST_PAUSE * 2.0**count, 30) * random.uniform(0.5, 1)
    asked = error.retry_after if isinstance(error, UnavailableError) else None
    return backoff if asked is None else asked + backoff / 4
