"""What a model-backed operation works with."""

import copy
import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ..budget import Budget
from ..errors import (
    BudgetError,
    InputError,
    ModelError,
    NoModelError,
    ProviderError,
    RLMError,
    TooLongError,
)
from ..models.attempt import Sender
from ..models.cache import ReplyCache
from ..models.deferred import Deferral, RepliesPending
from ..models.estimate import CostEstimate, estimate
from ..models.fanout import Label, Piece, PieceReader, Reading, fan_out, read_ranges
from ..models.gateway import Gateway
from ..models.ledger import Charge, Ledger, dollars
from ..models.prompts import Prompt
from ..models.provider import Model, Request, Tier
from ..models.provider_choice import AUTO, Choice, at_tier
from ..models.replies import Completion
from ..runtime import Runtime
from ..store.calls import CACHED, NOTED, CallRecord
from .engine import Job
from .inputs import Input

_T = TypeVar("_T")
_DEFAULT_DEPTH = 1


@dataclass(frozen=True)
class RunOptions:
    """The parameters that every model-backed operation has."""

    provider: str = AUTO
    model: str | None = None
    concurrency: int | None = None
    tier: Tier = "standard"
    budget: dict[str, Any] = field(default_factory=dict)
    dry_run: bool = False
    refresh: bool = False


class DryRunEnded(BaseException):
    """Ends a dry run at its first call. No `except Exception` in a plugin can swallow it."""

    def __init__(self, estimate: CostEstimate, requests: Iterable[Request] = ()) -> None:
        self.estimate, self.requests = estimate, requests


@dataclass
class _Shared:
    """What a run shares with its descendants, and they may change."""

    gateways: dict[str | None, Gateway] = field(default_factory=dict)
    deferral: Deferral = field(default_factory=Deferral)
    children: int = 0
    failure: RLMError | None = None
    done: int = 0
    total: int = 0
    began: float | None = None
    reported: dict[str, Any] | None = None
    estimate_note: str = ""


class Run:
    """One attempt at a job: its input, its model, its budget, and what has been read so far.

    `trace_label` goes into the trace with each call: which descendant this is, and the loop's turn.
    `scratch` is for what plugins keep during the run. `side_estimates` are added to a dry run's
    estimate. `time_limit` is the budget's seconds.
    """

    def __init__(self, runtime: Runtime, job: Job, options: RunOptions) -> None:
        assert job.record
        self.runtime, self.store, self.options = runtime, runtime.store, options
        self.job, self.cancellation = job.record, job.cancellation
        self.depth, self._rehearsing = 0, False
        self.time_limit: float | None = options.budget.get("seconds")
        self.sub_model: str | None = None
        self.side_estimates = list[CostEstimate]()
        self.scratch: dict[str, Any] = {}
        self.trace_label: Label = {}
        self.stack = AsyncExitStack()
        self.readings: list[Reading] = []
        self.input = Input(runtime, self.job, self.stack)
        self._model, self._shared, self._attempt = options.model, _Shared(), job
        spent = self.store.calls.usage(job.id)
        self._ledger = Ledger(Budget(**options.budget), runtime.settings, runtime.spending, spent)
        job.progress = self.progress

    def child(self) -> "Run":
        """A run one level down. It has the same model, budget and cancellation, and its own readings."""
        most = _DEFAULT_DEPTH if self._ledger.budget.depth is None else self._ledger.budget.depth
        if self.depth >= most:
            raise BudgetError(
                f"The budget's depth is {most}. To raise it, pass `--budget depth={most + 1}`."
            )
        child = copy.copy(self)
        self._shared.children += 1
        child.depth, child.readings = self.depth + 1, []
        child.trace_label = {
            "run": self._shared.children,
            "parent": self.trace_label,
            "depth": child.depth,
        }
        return child

    async def connect(self) -> Model:
        """Choose the model. It stays the same for the whole job, also when that is resumed."""
        gateways, options = self._shared.gateways, self.options
        if self._model not in gateways:
            async with self.cancellation.watching():
                choice = at_tier(await self._choose(), options.tier)
            if not gateways:
                self.store.jobs.bind_model(
                    self.job.id, f"{choice.component.name} {choice.model.name}"
                )
            elif choice.component != gateways[options.model].cache.choice.component:
                raise InputError("`sub_model` must be of the same provider as the main model.")
            self._use(choice, self.job.created if options.refresh else 0)
            # This is read first, since another process may collect a batch at any moment.
            unanswered = options.tier == "batch" and self.store.batches.any_open(self.job.id)
            if choice.model.deferred:
                self._open_queue()
            if unanswered:
                raise RepliesPending  # A round is only replayed once all of it has been answered.
        return self.model

    async def sub(self) -> "Run":
        """This run, with its calls going to `sub_model`: the model that reads in bulk."""
        await self.connect()
        sub = copy.copy(self)
        sub._model = self.sub_model or self._model
        await sub.connect()
        return sub

    @property
    def model(self) -> Model:
        """The model that `connect` chose."""
        return self._gateway.model

    @property
    def estimate_note(self) -> str:
        """What a dry run's estimate covers, in words for the user."""
        return self._shared.estimate_note

    @estimate_note.setter
    def estimate_note(self, note: str) -> None:
        self._shared.estimate_note = note

    @property
    def window(self) -> int:
        """The tokens for a prompt and its reply, once the model's thinking has had its share."""
        return self._gateway.window

    @property
    def cache(self) -> ReplyCache:
        """The model's cache, for a plugin that keeps parts of a reply under keys of its own."""
        return self._gateway.cache

    def fits(self, request: Request) -> bool:
        """Whether a request and its reply fit the window."""
        return self._gateway.fits(request)

    def budget_left(self) -> str:
        """What remains of the budget, in words for a model."""
        return self._ledger.left()

    def reply_tokens(self, most: int = 2048) -> int:
        """A limit on replies that leaves most of the window to the prompt."""
        return min(most, self.window // 4)

    def room(self, prompt: Prompt) -> int:
        """The tokens of text that fit beside a prompt. Raises if that is next to none."""
        model = self.model
        if (room := prompt.room(self.window)) < model.window // 16:
            raise TooLongError(
                f"The question and its reply take about "
                f"{prompt.about('').input_tokens + prompt.max_tokens:,} of the {model.window:,} "
                f"tokens in the window of {model.name}, leaving no room for text. Shorten it."
            )
        return room

    async def complete(
        self, request: Request, step: str = "call", spans: Piece = (), *, counted: bool = True
    ) -> Completion:
        """One call, which is not split. `spans` is whatever of the context it shows, for coverage.

        Unless `counted`, the caller reports progress itself.
        """
        if self.options.dry_run:
            self.plan([request])
        self.expect(counted)
        try:
            label = self._labelled({"step": step}) | read_ranges(spans)
            completion = await self._gateway.complete(request, label)
        except ModelError as error:
            self.readings += [Reading(spans, error=error)] if spans else []
            raise
        finally:
            self.advance(counted)
        self.readings += [Reading(spans, completion)] if spans else []
        return completion

    def note(self, step: str, seconds: float, **facts: Any) -> None:
        """Put something that was no call into the trace, such as a cell of code."""
        label = self._labelled({"step": step} | facts)
        if not self._shared.deferral.is_replay("", label):
            self.store.calls.record(
                CallRecord(self.job.id, "", "", label, NOTED, seconds=round(seconds, 3))
            )

    async def submit(self) -> dict[str, Any]:
        """Send off the requests for a deferred model, and report how far the job is."""
        state: dict[str, Any] = {}
        for queue in self._shared.deferral.queues.values():
            state = await sent if inspect.isawaitable(sent := queue.submit()) else sent
        self.report(self._account() | state)
        return state

    async def read(
        self,
        prompt: Prompt,
        pieces: Sequence[Piece],
        *,
        label: Callable[[int], Label] | None = None,
        combined_in: int | None = None,
        on_start: Callable[[], None] = lambda: None,
    ) -> list[list[Reading]]:
        """Put a prompt to each piece. Failures are in the readings, unless none could be tried.

        Work that is expected to pass the budget is refused first. If the replies will be combined
        in prompts of `combined_in` tokens, that is counted too. `label` names a piece in the trace.
        `on_start` is called once the work is allowed.
        """
        self.room(prompt)
        reader = PieceReader(self._gateway, prompt)
        self.plan((request for piece in pieces for request in reader.requests(piece)), combined_in)
        on_start()
        self.expect(len(pieces))
        name = label or (lambda number: pieces[number][-1].where())
        results = await reader.read(pieces, lambda n: self._labelled(name(n)), self.advance)
        self.readings += [reading for readings in results for reading in readings]
        if self.cancellation.reason and not any(r.completion or r.error for r in self.readings):
            raise self.cancellation.reason
        if error := next((r.error for readings in results for r in readings if r.error), None):
            self.mark_partial(error)
        return results

    async def fan_out(
        self,
        items: Iterable[_T],
        ask: Callable[[_T], Awaitable[object]],
        on_error: Callable[[_T, ModelError], object],
    ) -> None:
        """Await `ask` for each item, as many at once as the model can use. Items are taken lazily.

        The failure of one call goes to `on_error`. A failure that all would meet, such as a spent
        budget, stops the run, and the remaining items are skipped.
        """
        await fan_out(self._gateway, items, ask, on_error)

    def mark_partial(self, error: RLMError) -> None:
        """Record a failure that was worked around, so that the result is marked partial."""
        self._shared.failure = self._shared.failure or error

    def warn(self, message: str) -> None:
        """Add to the reply's `warning`."""
        self._ledger.warn(message)

    @property
    def failure(self) -> RLMError | None:
        """Why some of the work was not done, if it was not."""
        return self.cancellation.reason or self._shared.failure

    def progress(self) -> dict[str, Any]:
        """How far the run is, and what it has spent of what it may."""
        shared, left = self._shared, {}
        if shared.reported:
            return shared.reported
        if shared.began and (sent := shared.done - self._ledger.usage["cache_hits"]) > 0:
            left["seconds_left"] = round(
                (time.monotonic() - shared.began) / sent * (shared.total - shared.done)
            )
        return {"done": shared.done, "total": shared.total, **left, **self._account()}

    def report(self, progress: dict[str, Any]) -> None:
        """Replace the progress, for work that others do."""
        self._shared.reported = progress

    def provenance(self) -> dict[str, Any]:
        """What every result says of who answered, at what cost, and what went wrong."""
        gateway = self._shared.gateways.get(self.options.model)
        choice = gateway.cache.choice if gateway else None
        facts: dict[str, Any] = {
            "provider": choice.component.name if choice else None,
            "model": choice.model.name if choice else None,
            "requested_provider": self.options.provider,
            "job_id": self.job.id,
            **self._account(),
        }
        if self.options.tier != "standard":
            facts["tier"] = self.options.tier
        if choice and choice.model.simulated:
            facts["simulated"] = "No real model answered."
        if self.failure:
            facts["failure"] = self.failure.reply()
        return facts

    def refusal(self, estimate: CostEstimate) -> str | None:
        """Why the budget or the daily ceiling does not allow some work, if it does not."""
        return self._ledger.daily_excess(estimate.charge) or self._ledger.excess(estimate.charge)

    async def rehearse(
        self, work: Callable[["Run"], Awaitable[_T]]
    ) -> tuple[_T | None, list[Request]]:
        """Do some work without a call. Gives its result if the cache has all that it needs, and
        otherwise the first requests that it would send, so that several can go into one `plan`.
        """
        dry = copy.copy(self)
        dry.options, dry._rehearsing = replace(self.options, dry_run=True), True
        try:
            return await work(dry), []
        except DryRunEnded as ended:
            return None, list(ended.requests)

    def plan(
        self, requests: Iterable[Request], combined_in: int | None = None, *, times: float = 1
    ) -> None:
        """Refuse requests that are expected to pass the budget. A dry run ends here.

        They may be a sample of work that is so many `times` as large.
        """
        requests = list(requests) if self._rehearsing else requests
        sender = self._gateway.sender
        at_once = self.options.concurrency or min(sender.throttle.limit * 2, sender.throttle.most)
        expected = estimate(requests, self.cache, sender.pricing, at_once, combined_in, times)
        charge = expected.charge
        if charge.calls and self.options.dry_run:
            raise DryRunEnded(expected, requests)
        begun = expected.cached and self._shared.deferral.traced
        if charge.calls and not begun and (problem := self.refusal(expected)):
            cost = "an unknown cost" if charge.unpriced else dollars(charge.cost)
            raise BudgetError(
                f"This work was not started. It would take {charge.calls:,} calls, about "
                f"{charge.tokens:,} tokens and {cost}; {problem}."
            )

    def expect(self, count: int) -> None:
        """Add to the work that progress is measured against."""
        self._shared.total += count
        self._shared.began = self._shared.began or time.monotonic()

    def advance(self, count: int = 1) -> None:
        """Mark some of that work as done."""
        self._shared.done += count

    @property
    def _gateway(self) -> Gateway:
        if self._model not in self._shared.gateways:
            raise InputError("The run has no model yet: await run.connect() first.")
        return self._shared.gateways[self._model]

    async def _choose(self) -> Choice:
        """A batch job goes on in any process, so it keeps its model whatever the defaults are there."""
        if not (self.job.is_batch and self.job.model):
            return await self.runtime.choose(self.stack, self.options.provider, self._model)
        provider, first = self.job.model.split(" ", 1)
        try:
            return await self.runtime.choose(self.stack, provider, self._model or first)
        except NoModelError as error:  # Its replies are paid for, so nothing may do without them.
            raise ProviderError(f"{error} Then resume job {self.job.id}.") from None

    def _use(self, choice: Choice, since: float) -> None:
        """Send its calls to a model, passing over the replies that were cached before `since`."""
        cache = ReplyCache(choice, self.store.calls, self.job.id, since)
        sender = Sender(cache, self._ledger, self.runtime.settings, self.options.concurrency)
        shared = self.cancellation, self.runtime.in_flight, self._shared.deferral
        self._shared.gateways.setdefault(self._model, Gateway(cache, sender, self._ledger, *shared))

    def _open_queue(self) -> None:
        """Give the model its queue, and catch up with what has been answered outside the process."""
        choice, deferral, calls = self.cache.choice, self._shared.deferral, self.store.calls
        if choice.model.name in deferral.queues:
            return
        provider: Any = choice.provider
        with choice.component.reporting_faults():
            source = provider.batches() if choice.model.tier == "batch" else provider
            deferral.queues[choice.model.name] = source.queue(self)
        if len(deferral.queues) > 1:
            return
        deferral.traced, deferral.held = calls.outcomes(self.job.id), Charge()
        self._ledger.start_from(calls.usage(self.job.id), [*deferral.traced.values()].count(CACHED))

    def _account(self) -> dict[str, Any]:
        warning = {"warning": self._ledger.warning} if self._ledger.warning else {}
        return {"usage": dict(self._ledger.usage), "budget": self._ledger.limits, **warning}

    def _labelled(self, label: Label) -> Label:
        return self.trace_label | label
