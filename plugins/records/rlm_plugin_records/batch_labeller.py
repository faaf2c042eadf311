"""Getting a value for each distinct record: from the cache, or else from the model."""

import hashlib
import json
import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, ClassVar

from rlm_core import (
    BadReplyError,
    ModelError,
    RefusalError,
    RLMError,
    Run,
    TooLongError,
    count_tokens,
)

from .label_task import Task, with_ids

# Models lose their place in longer lists, and a failed call costs more.
_MOST_LABELS, _MOST_OBJECTS, _MOST_TOKENS = 100, 25, 12_000
_TRIES_IN_A_BATCH = 5
_MOST_FAILURES_ALONE = 12
# Some records, and the size that batches had when they were taken.
_Batch = tuple[list[str], int]


@dataclass
class BatchLabeller:
    """`values` and `errors` hold what came of each text that was asked about."""

    by: ClassVar[str] = "model"
    window: ClassVar[int | None] = None  # In place of the model's.

    run: Run
    task: Task
    values: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, RLMError] = field(default_factory=dict)
    _tries: Counter[str] = field(default_factory=Counter)
    _failed_alone: int = 0
    _streak: int = 0
    _streak_needed: int = 4

    def __post_init__(self) -> None:
        self._size = self._most = _MOST_LABELS if self.task.labels else _MOST_OBJECTS
        self._task_key = self.run.cache.key(self.task.request({}), self.window)

    async def get(self, texts: Sequence[str]) -> None:
        """See that each text has a value or an error, unless the run is stopped first."""
        cache = self.run.cache
        keys = {
            text: self._key(text)
            for text in texts
            if text not in self.values and text not in self.errors
        }
        cached = {text: kept for text, key in keys.items() if (kept := cache.get(key))}
        self.values |= {text: kept["value"] for text, kept in cached.items()}
        cache.put(dict.fromkeys(keys[text] for text in cached))
        await self._fetch(deque(text for text in keys if text not in cached), keys)

    async def _fetch(self, queue: deque[str], keys: dict[str, str]) -> None:  # noqa: ARG002
        """Get the values that are not cached. `keys` has the cache's key for every text."""
        run = self.run
        requests = (self.task.request(with_ids(batch, 0)) for batch in self._batches(deque(queue)))
        run.plan(filter(run.fits, requests))
        run.expect(len(queue))
        # Records come back onto the queue, perhaps after most workers have left it.
        while queue and not run.cancellation.reason and not self._model_cannot_label:
            # Until the model has shown that it can do the task, one batch at a time is risked.
            batches = islice(self._batches(queue), None if self.values else 1)
            sized = ((batch, self._size) for batch in batches)
            await run.fan_out(sized, partial(self._ask, queue), partial(self._failed, queue))
        if self._model_cannot_label:
            raise BadReplyError(
                "The model gave no valid value, even for single records. Try another."
            )

    async def _ask(self, queue: deque[str], sized: _Batch) -> None:
        run, batch = self.run, sized[0]
        if self._is_alone(sized):
            request = self.task.request_alone(batch[0], run.reply_tokens())
            got = {batch[0]: (await run.complete(request, "map", counted=False)).value}
        else:
            items = with_ids(batch, self._tries[batch[0]])
            reply = await run.complete(self.task.request(items), "map", counted=False)
            got = {items[name]: value for name, value in self.task.values_in(reply, items).items()}
        self._finish(queue, sized, got)

    def _failed(self, queue: deque[str], sized: _Batch, error: ModelError) -> None:
        alone = self._is_alone(sized)
        # After these errors, another mix of records may do better.
        if alone or not isinstance(error, TooLongError | RefusalError | BadReplyError):
            self.errors |= dict.fromkeys(sized[0], error)
        self._failed_alone += alone
        self._finish(queue, sized, {})

    def _finish(self, queue: deque[str], sized: _Batch, got: dict[str, Any]) -> None:
        """Keep a batch's values, and put the records that may yet get one back on the queue."""
        batch, size = sized
        self.values |= got
        self.run.cache.put({self._key(text): {"value": value} for text, value in got.items()})
        self._tries.update(batch)
        again = [text for text in batch if text not in got and text not in self.errors]
        self.run.advance(len(batch) - len(again))
        if size == self._size:  # Batches from before the last change tell nothing of this size.
            self._adapt(len(got), len(batch))
        queue.extend(again)

    def _is_alone(self, sized: _Batch) -> bool:
        batch, size = sized
        return len(batch) == 1 and (size == 1 or self._tries[batch[0]] >= _TRIES_IN_A_BATCH)

    def _adapt(self, valid: int, asked: int) -> None:
        """Shrink the batches for a model that cannot keep its place, and grow them while it does."""
        if self._size == 1:  # Each return to lists that fails makes the next wait twice as long.
            self._streak += valid
            if self._streak >= self._streak_needed:
                self._size, self._streak, self._streak_needed = 4, 0, self._streak_needed * 2
        elif valid < asked / 2 and asked >= self._size / 2:
            self._size = max(1, self._size // 4)
        elif valid > asked * 0.8 and asked >= self._size:
            self._size = min(self._size * 2, self._most)

    def _batches(self, queue: deque[str], characters: float = math.inf) -> Iterator[list[str]]:
        """Take batches that fit the window off the queue, for as long as it has any."""
        window, empty = self.window or self.run.window, self.task.request({})
        room = min(window * 9 // 10 - empty.input_tokens - empty.max_tokens, _MOST_TOKENS)
        while queue:
            batch: list[str] = []
            tokens = length = 0
            while queue and len(batch) < self._size:
                worn = self._tries[queue[0]] >= _TRIES_IN_A_BATCH
                tokens += count_tokens(queue[0]) + 4 + self.task.tokens_per_value
                length += len(json.dumps(queue[0], ensure_ascii=False)) + 26
                if batch and (worn or tokens > room or length > characters):
                    break
                batch.append(queue.popleft())
                if worn:
                    break
            yield batch

    @property
    def _model_cannot_label(self) -> bool:
        return not self.values and self._failed_alone >= _MOST_FAILURES_ALONE

    def _key(self, text: str) -> str:
        return hashlib.sha256((self._task_key + text).encode(errors="replace")).hexdigest()[:40]
