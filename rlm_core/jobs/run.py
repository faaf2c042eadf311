"""What a model-backed operation works with."""

import copy
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from ..budget import Budget
from ..errors import BudgetError, InputError, RLMError, TooLongError
from ..loading.sources import Sources
from ..models.brake import Brake
from ..models.choice import AUTO, choose
from ..models.gateway import Gateway
from ..models.ledger import Ledger, dollars
from ..models.line import Line
from ..models.meter import Meter, Quote
from ..models.pricing import pricing
from ..models.prompts import Prompt
from ..models.provider import Model, Request
from ..models.reading import Label, Piece, Reader, Reading
from ..models.replies import Completion
from ..runtime import Runtime, skipped_rows
from ..store.contexts import Stored
from ..store.jobs import JobRecord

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

    gateway: Gateway | None = None
    failure: RLMError | None = None
    done: int = 0
    total: int = 0
    began: float | None = None


class Run:
    """One attempt at a job: its input, its model, its budget, and what has been read so far."""

    def __init__(self, runtime: Runtime, job: JobRecord, options: RunOptions) -> None:
        self.runtime = runtime
        self.job = job
        self.options = options
        self.depth = 0
        self.brake = Brake()
        self.stack = AsyncExitStack()
        self.readings: list[Reading] = []
        self.load_notes: dict[str, Any] = {}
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
        child.depth, child.readings = self.depth + 1, []
        return child

    @property
    def has_input(self) -> bool:
        """Whether `open` can do without a name or a path: the job is resumed, or text is piped in."""
        return self.runtime.access.piped or self.runtime.store.contexts.exists(None, self.job.id)

    def open(self, name: str | None, sources: Sources | None = None) -> Stored:
        """The context of that name, or else a private one that lasts until the job is done.

        It is loaded from `sources` first, unless an earlier attempt at the job did that.
        """
        contexts, owner = self.runtime.store.contexts, None if name else self.job.id
        loaded = self.job.fingerprint if name else contexts.exists(None, owner)
        if sources and not loaded:
            self.load_notes = self.runtime.load(sources, name, owner)
        context = self.stack.enter_context(contexts.open(name, owner))
        if sources and (skipped := skipped_rows(contexts.omitted(context))):
            self.load_notes |= {"skipped": skipped[:10], "skipped_total": len(skipped)}
        return context

    def bind(self, context: Stored, *details: str) -> None:
        """Declare what the job reads, so that it cannot be resumed on anything else."""
        self.runtime.store.jobs.bind(self.job.id, context.name, " ".join([context.hash, *details]))

    async def connect(self) -> Model:
        """Choose the model. It stays the same for the whole job, also when that is resumed."""
        if self._tree.gateway is None:
            runtime, options, settings = self.runtime, self.options, self.runtime.settings
            async with self.brake.watching():
                choice = await choose(
                    runtime.registry, settings, self.stack, options.provider, options.model
                )
            runtime.store.jobs.keep_to(self.job.id, f"{choice.component.name} {choice.model.name}")
            since = self.job.created if options.refresh else 0
            meter = Meter(
                choice, pricing(choice.model, settings), runtime.store.calls, self.job.id, since
            )
            line = Line(meter, self.ledger, settings.timeout, options.concurrency)
            self._tree.gateway = Gateway(meter, line, self.ledger, self.brake, runtime.in_flight)
        return self.gateway.model

    @property
    def gateway(self) -> Gateway:
        """The way to the model, once `connect` has chosen it."""
        if self._tree.gateway is None:
            raise InputError("The run has no model yet: await run.connect() first.")
        return self._tree.gateway

    def reply_tokens(self, most: int = 2048) -> int:
        """A limit on replies that leaves most of the window to the prompt."""
        return min(most, self.gateway.model.window // 4)

    def room(self, prompt: Prompt) -> int:
        """The tokens of text that fit beside a prompt. Raises if that is next to none."""
        model = self.gateway.model
        if (room := prompt.room(model.window)) < model.window // 16:
            raise TooLongError(
                f"The question and its reply take about "
                f"{prompt.about('').input_tokens + prompt.max_tokens:,} of the {model.window:,} "
                f"tokens in the window of {model.name}, leaving no room for text. Shorten it."
            )
        return room

    async def complete(self, request: Request, step: str = "call") -> Completion:
        """One call that is not a reading of the context, such as one that combines notes."""
        if self.options.dry_run:
            self._plan([request], None)
        self._expect(1)
        try:
            return await self.gateway.complete(request, self._labelled({"step": step}))
        finally:
            self._advance()

    async def read(
        self,
        prompt: Prompt,
        pieces: Sequence[Piece],
        *,
        label: Callable[[int], Label] | None = None,
        combined_in: int | None = None,
    ) -> list[list[Reading]]:
        """Put a prompt to each piece. Failures are in the readings, unless none could be tried.

        Work that is expected to pass the budget is refused first. If the replies will be combined
        in prompts of `combined_in` tokens, that is counted too. `label` names a piece in the trace.
        """
        self.room(prompt)
        reader = Reader(self.gateway, prompt)
        self._plan((request for piece in pieces for request in reader.requests(piece)), combined_in)
        self._expect(len(pieces))
        name = label or (lambda number: pieces[number][-1].where())
        results = await reader.read(pieces, lambda n: self._labelled(name(n)), self._advance)
        self.readings += [reading for readings in results for reading in readings]
        if self.brake.reason and not any(r.completion or r.error for r in self.readings):
            raise self.brake.reason
        if error := next((reading.error for reading in self.readings if reading.error), None):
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
        if tree.began and (sent := tree.done - self.ledger.usage["cache_hits"]) > 0:
            left["seconds_left"] = round(
                (time.monotonic() - tree.began) / sent * (tree.total - tree.done)
            )
        return {"done": tree.done, "total": tree.total, **left, **self._account()}

    def provenance(self) -> dict[str, Any]:
        """What every result says of who answered, at what cost, and what went wrong."""
        choice = self._tree.gateway.meter.choice if self._tree.gateway else None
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

    def _plan(self, requests: Iterable[Request], combined_in: int | None) -> None:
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
        return label | {"depth": self.depth} if self.depth else label

    def _expect(self, count: int) -> None:
        self._tree.total += count
        self._tree.began = self._tree.began or time.monotonic()

    def _advance(self) -> None:
        self._tree.done += 1
