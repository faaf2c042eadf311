"""What a model-backed operation works with."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, RLMError, TooLongError
from ..loading.sources import Sources
from ..models.choice import AUTO, choose
from ..models.gateway import Brake, Gateway
from ..models.prompts import Prompt
from ..models.provider import Model, Request
from ..models.reading import Reading, read_pieces
from ..models.replies import Completion
from ..runtime import Runtime, skipped_rows
from ..store.contexts import Stored
from ..text.corpus import Span


@dataclass(frozen=True)
class RunOptions:
    """The parameters that every model-backed operation has."""

    provider: str = AUTO
    model: str | None = None
    concurrency: int | None = None


class Run:
    """One attempt at a job: its input, its model, and what has been read so far."""

    def __init__(self, runtime: Runtime, job_id: str, options: RunOptions) -> None:
        self.runtime = runtime
        self.job_id = job_id
        self.options = options
        self.brake = Brake()
        self.stack = AsyncExitStack()
        self.readings: list[Reading] = []
        self.done = self.total = 0
        self.load_notes: dict[str, Any] = {}
        self._gateway: Gateway | None = None
        self._failure: RLMError | None = None

    @property
    def has_input(self) -> bool:
        """Whether `open` can do without a name or a path: the job is resumed, or text is piped in."""
        return self.runtime.access.piped or self.runtime.store.contexts.exists(None, self.job_id)

    def open(self, name: str | None, sources: Sources | None = None) -> Stored:
        """The context of that name, or a private copy of `sources` that lasts until the job is done."""
        contexts = self.runtime.store.contexts
        if name is None and not contexts.exists(None, self.job_id):
            self.load_notes = self.runtime.load(sources or Sources(), None, self.job_id)
        context = self.stack.enter_context(contexts.open(name, None if name else self.job_id))
        if name is None and (skipped := skipped_rows(contexts.omitted(context))):
            self.load_notes |= {"skipped": skipped[:10], "skipped_total": len(skipped)}
        return context

    def bind(self, context: Stored, *details: str) -> None:
        """Declare what the job reads, so that it cannot be resumed on anything else."""
        self.runtime.store.jobs.bind(self.job_id, context.name, " ".join([context.hash, *details]))

    async def connect(self) -> Model:
        """Choose the model. It stays the same for the whole run."""
        if self._gateway is None:
            runtime, options = self.runtime, self.options
            async with self.brake.watching():
                choice = await choose(
                    runtime.registry, runtime.settings, self.stack, options.provider, options.model
                )
            self._gateway = Gateway(
                choice, self.brake, runtime.settings.timeout, options.concurrency
            )
        return self._gateway.model

    @property
    def gateway(self) -> Gateway:
        """The way to the model, once `connect` has chosen it."""
        if self._gateway is None:
            raise InputError("The run has no model yet: await run.connect() first.")
        return self._gateway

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

    async def complete(self, request: Request) -> Completion:
        """One call that is not a reading of the context, such as a step that combines notes."""
        self.total += 1
        try:
            return await self.gateway.complete(request)
        finally:
            self.done += 1

    async def read(
        self,
        prompt: Prompt,
        pieces: Sequence[Sequence[Span]],
        on_done: Callable[[int, list[Reading]], None] | None = None,
    ) -> list[list[Reading]]:
        """Put a prompt to each piece. Failures are in the readings, unless none could be tried."""
        self.room(prompt)
        self.total += len(pieces)

        def record(number: int, readings: list[Reading]) -> None:
            self.done += any(reading.completion or reading.error for reading in readings)
            if on_done:
                on_done(number, readings)

        results = await read_pieces(self.gateway, self.brake, prompt, pieces, record)
        self.readings += [reading for readings in results for reading in readings]
        if self.brake.reason and not any(r.completion or r.error for r in self.readings):
            raise self.brake.reason
        return results

    def fell_short(self, error: RLMError) -> None:
        """Record a failure that was worked around, so that the result is marked partial."""
        self._failure = self._failure or error

    @property
    def failure(self) -> RLMError | None:
        """Why some of the work was not done, if it was not."""
        unread = next((reading.error for reading in self.readings if reading.error), None)
        return self.brake.reason or unread or self._failure

    @property
    def usage(self) -> dict[str, Any]:
        """The calls and tokens so far."""
        unused = {"calls": 0, "input_tokens": 0, "output_tokens": 0}
        return dict(self._gateway.usage) if self._gateway else unused

    def progress(self) -> dict[str, Any]:
        """How far the run is."""
        return {"done": self.done, "total": self.total, "usage": self.usage}

    def provenance(self) -> dict[str, Any]:
        """What every result says of who answered, at what cost, and what went wrong."""
        choice = self._gateway.choice if self._gateway else None
        facts: dict[str, Any] = {
            "provider": choice.component.name if choice else None,
            "model": choice.model.name if choice else None,
            "requested_provider": self.options.provider,
            "usage": self.usage,
            "job_id": self.job_id,
        }
        if choice and choice.model.simulated:
            facts["simulated"] = "No real model answered."
        if self.failure:
            facts["failure"] = self.failure.reply()
        return facts
