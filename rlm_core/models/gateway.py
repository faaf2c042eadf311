"""The one path to a model: window check, concurrency, time limit, retries and usage."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from ..errors import (
    BadReplyError,
    ModelError,
    ModelTimeoutError,
    ProviderError,
    RateLimitError,
    RLMError,
    TooLongError,
    UnavailableError,
)
from ..text.tokens import count_tokens
from .choice import Choice
from .provider import Message, Model, Reply, Request, Usage
from .replies import Completion, judge
from .throttle import Throttle

# Tries for each kind of failure, the most specific first.
_TRIES = {RateLimitError: 10, ModelTimeoutError: 2, UnavailableError: 6, BadReplyError: 4}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 120.0
_FAILURES_IN_A_ROW = 8


@dataclass
class Brake:
    """Stops every call of a run at once. `reason` is raised to whoever is waiting or calls next."""

    reason: RLMError | None = None
    _timers: set[asyncio.Timeout] = field(default_factory=set)

    def pull(self, reason: RLMError) -> None:
        """Stop. The first reason stays."""
        self.reason = self.reason or reason
        for timer in self._timers:
            if not timer.expired():
                timer.reschedule(0)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Run a block unless, and until, the brake is pulled."""
        if self.reason:
            raise self.reason
        timer = asyncio.timeout(None)
        try:
            async with timer:
                self._timers.add(timer)
                yield
        except TimeoutError:
            if self.reason is None:
                raise
            raise self.reason from None
        finally:
            self._timers.discard(timer)


class Gateway:
    """Calls to one model on behalf of one run."""

    def __init__(
        self, choice: Choice, brake: Brake, timeout: float, concurrency: int | None
    ) -> None:
        self.choice = choice
        self.usage = {"calls": 0, "input_tokens": 0, "output_tokens": 0}
        start = concurrency or choice.model.concurrency
        self.throttle = Throttle(start, start)
        self._brake = brake
        self._timeout = timeout
        self._deadlines: set[asyncio.Timeout] = set()
        self._failures = 0

    @property
    def model(self) -> Model:
        """The model that every call goes to."""
        return self.choice.model

    def check_window(self, request: Request) -> None:
        """Refuse a request that would not fit. No prompt is ever cut."""
        if (needed := request.input_tokens) + request.max_tokens > self.model.window:
            raise TooLongError(
                f"The prompt has about {needed:,} tokens and its reply may take "
                f"{request.max_tokens:,}, but the window of {self.model.name} is "
                f"{self.model.window:,}. Use smaller chunks, or rlm_ask, which splits the text."
            )

    async def complete(self, request: Request) -> Completion:
        """One completion, or the typed reason why there is none."""
        self.check_window(request)
        async with self._brake.watching():
            return await self._with_retries(request)

    async def _with_retries(self, request: Request) -> Completion:
        failures: dict[type[ModelError], int] = {}
        attempt = request
        while True:
            reply = None
            try:
                reply = await self._send(attempt)
                return judge(attempt, reply)
            except (UnavailableError, BadReplyError) as error:
                kind = next(kind for kind in _TRIES if isinstance(error, kind))
                count = failures[kind] = failures.get(kind, 0) + 1
                if count >= _TRIES[kind] or _pause(error, count) > _LONGEST_PAUSE:
                    self._gave_up(error)
                    raise
                if reply:
                    attempt = self._amended(request, attempt, reply, error)
                else:
                    await asyncio.sleep(_pause(error, count))

    async def _send(self, request: Request) -> Reply:
        async with self.throttle.slot():
            started = time.monotonic()
            try:
                reply = await self._within_time(request)
            except RateLimitError:
                self.throttle.refused(started)
                raise
            self.throttle.succeeded()
        self._failures = 0
        usage = reply.usage or Usage(request.input_tokens, count_tokens(reply.text or ""))
        self.usage["calls"] += 1
        self.usage["input_tokens"] += usage.input_tokens
        self.usage["output_tokens"] += usage.output_tokens
        return reply

    async def _within_time(self, request: Request) -> Reply:
        deadline = asyncio.timeout(self._timeout)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                with self.choice.component.blamed():
                    reply = await self.choice.provider.complete(self.model, request)
        except TimeoutError:
            raise ModelTimeoutError(
                f"{self.model.name} did not answer within {self._timeout:g} s. If it is only "
                "slow, raise RLM_TIMEOUT."
            ) from None
        finally:
            self._deadlines.discard(deadline)
        if not isinstance(reply, Reply):
            raise self.choice.component.fault(f"returned {type(reply).__name__}, not a Reply")
        if self.model.queued:
            for waiting in self._deadlines:
                if not waiting.expired():
                    waiting.reschedule(asyncio.get_running_loop().time() + self._timeout)
        return reply

    def _amended(self, first: Request, last: Request, reply: Reply, error: ModelError) -> Request:
        """A request that has a chance where `last` got a bad reply."""
        if reply.stop == "length":
            room = self.model.window - last.input_tokens * 11 // 10
            return replace(last, max_tokens=max(last.max_tokens, min(last.max_tokens * 3, room)))
        amended = replace(last, temperature=0.5)
        if first.schema is not None and reply.text:
            correction = Message("user", f"{error} Reply again, with only the corrected JSON.")
            turns = (*first.messages, Message("assistant", reply.text), correction)
            repair = replace(amended, messages=turns)
            if repair.input_tokens + repair.max_tokens <= self.model.window:
                return repair
        return amended

    def _gave_up(self, error: ModelError) -> None:
        """A provider that is down should not be tried again for each of a thousand chunks."""
        self._failures += isinstance(error, UnavailableError)
        if self._failures >= _FAILURES_IN_A_ROW:
            self._brake.pull(ProviderError(f"The provider keeps failing. {error}"))


def _pause(error: ModelError, count: int) -> float:
    backoff = min(_FIRST_PAUSE * 2.0**count, 20) * random.uniform(0.5, 1)
    asked = error.retry_after if isinstance(error, UnavailableError) else None
    return backoff if asked is None else asked + backoff / 4
