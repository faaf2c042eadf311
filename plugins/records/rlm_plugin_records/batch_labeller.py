"""Getting a value for each distinct record: from the cache, or else from the model."""

import hashlib
import json
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, ClassVar

from rlm_core import (
    BadReplyError,
    ModelError,
    RefusalError,
    RepliesPending,
    Request,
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
_ID_LENGTH = 16  # So much of its cache key tells a record from the others.
_TOO_LONG = (
    "This leaves out {:,} of the records, which are too long for the model's window and would get "
    "no value. Choose a smaller `unit`, or a model with a larger window."
)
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
        if self._model_cannot_label:
            raise BadReplyError(
                "The model gave no valid value, even for single records. Try another."
            )

    async def _fetch(self, queue: deque[str], keys: dict[str, str]) -> None:
        """Get the values that are not cached. `keys` has the cache's key for every text."""
        run = self.run
        if run.model.deferred:
            await self._fetch_in_rounds(queue, keys)
            return
        self._plan(self._batches(deque(queue)))
        run.expect(len(queue))
        # Records come back onto the queue, perhaps after most workers have left it.
        while queue and not run.cancellation.reason and not self._model_cannot_label:
            # Until the model has shown that it can do the task, one batch at a time is risked.
            batches = islice(self._batches(queue), None if self.values else 1)
            sized = ((batch, self._size) for batch in batches)
            await run.fan_out(sized, partial(self._ask, queue), partial(self._failed, queue))

    async def _fetch_in_rounds(self, queue: deque[str], keys: dict[str, str]) -> None:
        """For a deferred model, all batches go at once, and every replay must form the same ones.

        So the first batches are kept with the job, whatever is cached later, and what a batch's
        reply leaves out is asked again by itself, never mixed with other records.
        """
        run, risked, waiting = self.run, None, False
        todo = [(batch, self._most) for batch in self._first_batches(queue, keys)]
        run.expect(len(queue))
        while todo and not (run.cancellation.reason or self._model_cannot_label):
            if waiting and not self.values:
                break
            now, again = todo[:risked], list[_Batch]()
            try:
                await run.fan_out(now, partial(self._ask_once, again), lambda *_: None)
            except RepliesPending:
                waiting = True
            todo = sorted(again) + todo[len(now) :]
            # Until the model has shown that it can do the task, only a few retries are risked.
            risked = None if self.values else _MOST_FAILURES_ALONE
        if waiting:
            raise RepliesPending

    def _first_batches(self, queue: deque[str], keys: dict[str, str]) -> list[list[str]]:
        """The unfinished batches of the job's earlier rounds, and new ones for the other records."""
        cache, entry = self.run.cache, f"batches {self.run.job.id} {self._task_key}"
        texts = {key[:_ID_LENGTH]: text for text, key in keys.items()}
        done = {name for name, text in texts.items() if text in self.values}
        stored = (cache.get(entry) or {}).get("batches", [])
        kept = [names for names in stored if not done.issuperset(names)]
        begun = [[texts[name] for name in names] for names in kept if texts.keys() >= set(names)]
        taken = set(chain.from_iterable(begun))
        self._plan(new := list(self._batches(deque(text for text in queue if text not in taken))))
        kept += [[keys[text][:_ID_LENGTH] for text in batch] for batch in new]
        if kept != stored:
            cache.put({entry: {"batches": kept}})
        return begun + new

    async def _ask_once(self, again: list[_Batch], sized: _Batch) -> None:
        """Ask about a batch, and add those that its reply makes necessary to `again`."""
        (batch, size), left = sized, deque[str]()
        if all(text in self.values for text in batch):
            return
        try:
            self._keep(left, batch, await self._values_of(sized))
        except ModelError as error:
            self._note_failure(sized, error)
            self._keep(left, batch, {})
        size = max(1, len(batch) // 4) if len(left) > len(batch) / 2 else size
        size = 1 if self._tries[batch[0]] >= _TRIES_IN_A_BATCH else size
        texts = list(left)
        again += [(texts[start : start + size], size) for start in range(0, len(texts), size)]

    def _plan(self, batches: Iterable[list[str]]) -> None:
        def fitting() -> Iterator[Request]:
            too_long, note = 0, self.run.estimate_note
            for batch in batches:
                if self.run.fits(request := self.task.request(with_ids(batch, 0))):
                    yield request
                else:
                    too_long += len(batch)
                    self.run.estimate_note = f"{note} {_TOO_LONG.format(too_long)}".lstrip()

        self.run.plan(fitting())

    async def _values_of(self, sized: _Batch) -> dict[str, Any]:
        run, batch = self.run, sized[0]
        if self._is_alone(sized):
            request = self.task.request_alone(batch[0], run.reply_tokens())
            return {batch[0]: (await run.complete(request, "map", counted=False)).value}
        items = with_ids(batch, self._tries[batch[0]])
        reply = await run.complete(self.task.request(items), "map", counted=False)
        return {items[name]: value for name, value in self.task.values_in(reply, items).items()}

    async def _ask(self, queue: deque[str], sized: _Batch) -> None:
        self._finish(queue, sized, await self._values_of(sized))

    def _failed(self, queue: deque[str], sized: _Batch, error: ModelError) -> None:
        self._note_failure(sized, error)
        self._finish(queue, sized, {})

    def _note_failure(self, sized: _Batch, error: ModelError) -> None:
        alone = self._is_alone(sized)
        # After these errors, another mix of records may do better.
        if alone or not isinstance(error, TooLongError | RefusalError | BadReplyError):
            self.errors |= {text: error for text in sized[0] if text not in self.values}
        self._failed_alone += alone

    def _finish(self, queue: deque[str], sized: _Batch, got: dict[str, Any]) -> None:
        batch, size = sized
        self._keep(queue, batch, got)
        if size == self._size:  # Batches from before the last change tell nothing of this size.
            self._adapt(len(got), len(batch))

    def _keep(self, queue: deque[str], batch: list[str], got: dict[str, Any]) -> None:
        """Keep a batch's values, and put the records that may yet get one back on the queue."""
        self.values |= got
        self.run.cache.put({self._key(text): {"value": value} for text, value in got.items()})
        self._tries.update(batch)
        again = [text for text in batch if text not in got and text not in self.errors]
        self.run.advance(len(batch) - len(again))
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
