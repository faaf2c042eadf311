"""What confined code may ask of models. It can choose neither the provider nor the budget."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rlm_core import (
    Answer,
    BudgetError,
    Completion,
    Corpus,
    Message,
    ModelError,
    Prompt,
    ProviderError,
    Question,
    Request,
    Run,
    Span,
    TooLongError,
    check_schema,
    fence,
    merged,
    readable,
    run_chunker,
)

from .text_functions import spans_of

Schema = dict[str, Any] | None

_PROBE, _SHORTEST_PROBE = 80, 16
# A prompt that is not from the context costs a pass over all of it, so only so many are looked for.
_MOST_MISSES = 50
_CHUNK_TOKENS = 8000


@dataclass
class Subcalls:
    """Each public method is a function in the sandbox. `loop` answers a child's question."""

    run: Run
    corpus: Corpus
    loop: Callable[[Question], Awaitable[Answer]]
    _found: int = 0
    _misses: int = 0

    async def llm_query(self, prompt: str, schema: Schema = None) -> Any:
        """The sub-model's reply: text, or data that fits the schema."""
        sub = await self.run.sub()
        return await self._ask(sub, _request(sub, prompt, schema), "llm_query")

    async def llm_query_batched(self, prompts: list[str], schema: Schema = None) -> list[Any]:
        """Many at once. A reply that failed is None, and makes the result partial."""
        sub = await self.run.sub()
        requests = [_request(sub, prompt, schema) for prompt in prompts]
        with self._noting_failure():
            sub.plan(requests)

        replies: list[Any] = [None] * len(requests)

        async def ask(number: int) -> None:
            replies[number] = await self._ask(sub, requests[number], "llm_query_batched")

        await sub.fan_out(range(len(requests)), ask, lambda _, error: sub.mark_partial(error))
        return replies

    async def map_chunks(
        self, instruction: str, chunks: list[dict[str, Any]] | None = None, schema: Schema = None
    ) -> list[Any]:
        """The sub-model's replies on some chunks, or on all of the text.

        A chunk that had to be read in parts has a list of their replies, or their joined text.
        """
        sub = await self.run.sub()
        prompt = Prompt(
            instruction + _shape(schema), sub.reply_tokens(), schema=schema, show=readable
        )
        if chunks is None:
            size = min(sub.room(prompt), _CHUNK_TOKENS)
            made = merged(run_chunker(sub.runtime, self.corpus, "stable", {"size": size}), size)
            pieces = [chunk.spans for chunk in await asyncio.to_thread(list, made)]
        else:
            pieces = [spans_of(self.corpus, chunk) for chunk in chunks]
        replies: list[Any] = []
        with self._noting_failure():
            results = await sub.read(prompt, pieces)
        for readings in results:
            done = [reading.completion for reading in readings if reading.completion]
            parts = [self._value(completion, schema) for completion in done]
            joined = parts[0] if len(parts) == 1 else parts if schema else "\n".join(parts)
            replies.append(joined if len(done) == len(readings) else None)
        return replies

    async def rlm_query(self, question: str, text: str | None = None, schema: Schema = None) -> Any:
        """A child loop's answer about `text`, or about the context. At the deepest level, one call."""
        await self.run.connect()
        try:
            child = self.run.child()
        except BudgetError:
            if text is None:
                raise
            return await self.llm_query(f"{fence(text)}\n\n{question}", schema)
        _shape(schema)
        answer = await self.loop(
            Question(question, self.corpus if text is None else Corpus.of(text), child, schema)
        )
        self.run.readings += child.readings
        if answer.partial or not answer.settled:
            self.run.mark_partial(ModelError(f"A child loop did not finish. {answer.note}"))
        return answer.value

    async def _ask(self, sub: Run, request: Request, step: str) -> Any:
        shown = self._shown(request.messages[0].content)
        try:
            return self._value(await sub.complete(request, step, shown), request.schema)
        except (BudgetError, ProviderError) as error:  # Code that catches these cannot mend them.
            sub.cancellation.cancel(error)
            raise
        except ModelError as error:
            if not isinstance(error, TooLongError):  # That one it can mend, and nothing was paid.
                sub.mark_partial(error)
            raise

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """The code may catch a refusal and carry on, but its result is then partial."""
        try:
            yield
        except BudgetError as error:
            self.run.mark_partial(error)
            raise

    def _value(self, completion: Completion, schema: Schema) -> Any:
        return completion.value if schema else completion.text + " [cut off]" * completion.cut

    def _shown(self, prompt: str) -> list[Span]:
        """The stretch of the context that the code pasted into a prompt, if it pasted one."""
        data, whole = prompt.encode(errors="replace"), self.corpus.whole
        size, source = min(_PROBE, len(data) // 3), self.corpus.data
        middle = (len(data) - size) // 2
        if size < _SHORTEST_PROBE or self._misses >= _MOST_MISSES:
            return []
        probe = data[middle : middle + size]
        # Code mostly walks forwards, so the search is short.
        if (at := source.find(probe, self._found)) < 0 and (at := source.find(probe)) < 0:
            self._misses += 1
            return []
        before = _shared(data[:middle][::-1], source[max(0, at - middle) : at][::-1])
        self._found = at + _shared(data[middle:], source[at : at + len(data)])
        return [whole.cut(at - before, self._found)]


def _shared(one: bytes, other: bytes) -> int:
    """The length of their common start."""
    size = min(len(one), len(other))
    return (
        size - ((int.from_bytes(one[:size]) ^ int.from_bytes(other[:size])).bit_length() + 7) // 8
    )


def _shape(schema: Schema) -> str:
    if schema is None:
        return ""
    check_schema(schema)
    return f"\nReply with only JSON that satisfies this schema: {json.dumps(schema)}"


def _request(sub: Run, prompt: str, schema: Schema) -> Request:
    request = Request((Message("user", prompt + _shape(schema)),), "", sub.reply_tokens(), schema)
    if not sub.fits(request):
        raise TooLongError(
            f"A prompt has about {request.input_tokens:,} tokens, but there is room for "
            f"{sub.window - request.max_tokens:,}. Nothing was sent. Use smaller "
            "pieces, or map_chunks."
        )
    return request
