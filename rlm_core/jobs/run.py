"""What a model-backed operation works with."""

import copy
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from ..budget import Budget
from ..cancellation import Brake
from ..errors import BudgetError, InputError, ModelError, RLMError, TooLongError
from ..models.attempt import Line
from ..models.estimate import Meter, Quote
from ..models.fanout import Label, Piece, Reader, Reading, marks
from ..models.gateway import Gateway
from ..models.ledger import Ledger, dollars
from ..models.pricing import pricing
from ..models.prompts import Prompt
from ..models.provider import Model, Request
from ..models.provider_choice import AUTO
from ..models.replies import Completion
from ..runtime import Runtime
from ..store.calls import NOTED, CallRecord
from ..store.jobs import JobRecord
from .inputs import Input

_DEPTH = 1


@dataclass(frozen=True)
class RunOptions:
    """The parameters that every model-backed operation has."""

    provider: str = AUTO
    model: str | None = None
    concurrency: int | None = None
    budget: dict[str, Any] = field(default_factory=dict)
    dry_run: bool = False
    refresh: bool = False


class Quoted(BaseException):
    """Ends a dry run at its first call. No `except Exception` in a plugin can swallow it."""

    def __init__(self, quote: Quote) -> None:
        self.quote = quote


@dataclass
class _Tree:
    """What a run shares with its descendants, and they may change."""

    gateways: dict[str | None, Gateway] = field(default_factory=dict)
    children: int = 0
    failure: RLMError | None = None
    done: int = 0
    total: int = 0
    began: float | None = None
    reported: dict[str, Any] | None = None


class Run:
    """One attempt at a job: its input, its model, its budget, and what has been read so far.

    `place` goes into the trace with each call: which descendant this is, and the loop's turn.
    `scratch` is for what plugins keep during the run.
    """

    def __init__(self, runtime: Runtime, job: JobRecord, options: RunOptions) -> None:
        self.runtime = runtime
        self.job = job
        self.options = options
        self.depth = 0
        self.sub_model: str | None = None
        self.quote_note = ""
        self.scratch: dict[str, Any] = {}
        self.place: Label = {}
        self._model = options.model
        self.brake = Brake()
        self.stack = AsyncExitStack()
        self.readings: list[Reading] = []
        self.input = Input(runtime, job, self.stack)
        spent = runtime.store.calls.usage(job.id)
        self.ledger = Ledger(
            Budget(**options.budget), runtime.settings, runtime.store.spending, spent
        )
        self._tree = _Tree()

    def child(self) -> "Run":
        """A run one level down. It has the same model, budget and brake, and its own readings."""
        most = _DEPTH if self.ledger.budget.depth is None else self.ledger.budget.depth
        if self.depth >= most:
            raise BudgetError(
                f"The budget's depth is {most}. To raise it, pass `--budget depth={most + 1}`."
            )
        child = copy.copy(self)
        self._tree.children += 1
        child.depth, child.readings = self.depth + 1, []
        child.place = {"run": self._tree.children, "parent": self.place, "depth": child.depth}
        return child

    async def connect(self) -> Model:
        """Choose the model. It stays the same for the whole job, also when that is resumed."""
        gateways, runtime, options = self._tree.gateways, self.runtime, self.options
        if self._model not in gateways:
            settings = runtime.settings
            async with self.brake.watching():
                choice = await runtime.choose(self.stack, options.provider, self._model)
            if not gateways:
                runtime.store.jobs.keep_to(
                    self.job.id, f"{choice.component.name} {choice.model.name}"
                )
            elif choice.component != gateways[options.model].meter.choice.component:
                raise InputError("`sub_model` must be of the same provider as the main model.")
            since = self.job.created if options.refresh else 0
            meter = Meter(
                choice, pricing(choice.model, settings), runtime.store.calls, self.job.id, since
            )
            line = Line(meter, self.ledger, settings.timeout, options.concurrency)
            gateways.setdefault(
                self._model, Gateway(meter, line, self.ledger, self.brake, runtime.in_flight)
            )
        return self.gateway.model

    async def sub(self) -> "Run":
        """This run, with its calls going to `sub_model`: the model that reads in bulk."""
        await self.connect()
        sub = copy.copy(self)
        sub._model = self.sub_model or self._model
        await sub.connect()
        return sub

    @property
    def gateway(self) -> Gateway:
        """The way to the model, once `connect` has chosen it."""
        if self._model not in self._tree.gateways:
            raise InputError("The run has no model yet: await run.connect() first.")
        return self._tree.gateways[self._model]

    def reply_tokens(self, most: int = 2048) -> int:
        """A limit on replies that leaves most of the window to the prompt."""
        return min(most, self.gateway.window // 4)

    def room(self, prompt: Prompt) -> int:
        """The tokens of text that fit beside a prompt. Raises if that is next to none."""
        model = self.gateway.model
        if (room := prompt.room(self.gateway.window)) < model.window // 16:
            raise TooLongError(
                f"The question and its reply take about "
                f"{prompt.about('').input_tokens + prompt.max_tokens:,} of the {model.window:,} "
                f"tokens in the window of {model.name}, leaving no room for text. Shorten it."
            )
        return room

    def require_room(self, prompt: Prompt, tokens: int, advice: str) -> None:
        """Refuse text of so many tokens that does not fit beside a prompt, naming both sizes."""
        if tokens > (room := self.room(prompt)):
            model = self.gateway.model
            raise TooLongError(
                f"The text has about {tokens:,} tokens, but the {model.window:,}-token window of "
                f"{model.name} has room for {room:,}. {advice}"
            )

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
            label = self._labelled({"step": step}) | marks(spans)
            completion = await self.gateway.complete(request, label)
        except ModelError as error:
            self.readings += [Reading(spans, error=error)] * bool(spans)
            raise
        finally:
            self.advance(counted)
        self.readings += [Reading(spans, completion)] * bool(spans)
        return completion

    def note(self, step: str, seconds: float, **facts: Any) -> None:
        """Put something that was no call into the trace, such as a cell of code."""
        label = self._labelled({"step": step} | facts)
        self.runtime.store.calls.record(
            CallRecord(self.job.id, "", "", label, NOTED, seconds=round(seconds, 3))
        )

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
        reader = Reader(self.gateway, prompt)
        self.plan((request for piece in pieces for request in reader.requests(piece)), combined_in)
        on_start()
        self.expect(len(pieces))
        name = label or (lambda number: pieces[number][-1].where())
        results = await reader.read(pieces, lambda n: self._labelled(name(n)), self.advance)
        self.readings += [reading for readings in results for reading in readings]
        if self.brake.reason and not any(r.completion or r.error for r in self.readings):
            raise self.brake.reason
        if error := next((r.error for readings in results for r in readings if r.error), None):
            self.fell_short(error)
        return results

    def fell_short(self, error: RLMError) -> None:
        """Record a failure that was worked around, so that the result is marked partial."""
        self._tree.failure = self._tree.failure or error

    @property
    def failure(self) -> RLMError | None:
        """Why some of the work was not done, if it was not."""
        return self.brake.reason or self._tree.failure

    def progress(self) -> dict[str, Any]:
        """How far the run is, and what it has spent of what it may."""
        tree, left = self._tree, {}
        if tree.reported:
            return tree.reported
        if tree.began and (sent := tree.done - self.ledger.usage["cache_hits"]) > 0:
            left["seconds_left"] = round(
                (time.monotonic() - tree.began) / sent * (tree.total - tree.done)
            )
        return {"done": tree.done, "total": tree.total, **left, **self._account()}

    def report(self, progress: dict[str, Any]) -> None:
        """Give the progress of work that calls no model. Raises once the run has been stopped."""
        if self.brake.reason:
            raise self.brake.reason
        self._tree.reported = progress

    def provenance(self) -> dict[str, Any]:
        """What every result says of who answered, at what cost, and what went wrong."""
        gateway = self._tree.gateways.get(self.options.model)
        choice = gateway.meter.choice if gateway else None
        facts: dict[str, Any] = {
            "provider": choice.component.name if choice else None,
            "model": choice.model.name if choice else None,
            "requested_provider": self.options.provider,
            "job_id": self.job.id,
            **self._account(),
        }
        if choice and choice.model.simulated:
            facts["simulated"] = "No real model answered."
        if self.failure:
            facts["failure"] = self.failure.reply()
        return facts

    def refusal(self, quote: Quote) -> str | None:
        """Why the budget or the daily ceiling does not allow some work, if it does not."""
        return self.ledger.daily_excess(quote.charge) or self.ledger.excess(quote.charge)

    def plan(self, requests: Iterable[Request], combined_in: int | None = None) -> None:
        """Refuse requests that are expected to pass the budget. A dry run ends here."""
        throttle = self.gateway.line.throttle
        lanes = self.options.concurrency or min(throttle.limit * 2, throttle.most)
        quote = self.gateway.meter.quote(requests, lanes, combined_in)
        if quote.charge.calls and self.options.dry_run:
            raise Quoted(quote)
        if quote.charge.calls and (problem := self.refusal(quote)):
            cost = "an unknown cost" if quote.charge.unpriced else dollars(quote.charge.cost)
            raise BudgetError(
                f"This work was not started. It would take {quote.charge.calls:,} calls, about "
                f"{quote.charge.tokens:,} tokens and {cost}; {problem}."
            )

    def _account(self) -> dict[str, Any]:
        warning = {"warning": self.ledger.warning} if self.ledger.warning else {}
        return {"usage": dict(self.ledger.usage), "budget": self.ledger.limits, **warning}

    def _labelled(self, label: Label) -> Label:
        return self.place | label

    def expect(self, count: int) -> None:
        """Add to the work that progress is measured against."""
        self._tree.total += count
        self._tree.began = self._tree.began or time.monotonic()

    def advance(self, count: int = 1) -> None:
        """Mark some of that work as done."""
        self._tree.done += count
