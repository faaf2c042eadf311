"""The tier "batch": a job's requests wait in a vendor's batches, and the job needs no process."""

import asyncio
import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..errors import (
    BadReplyError,
    BudgetError,
    InputError,
    LostError,
    ModelError,
    ProviderError,
    RateLimitError,
    RefusalError,
    RLMError,
    StoppedError,
    TooLongError,
    UnavailableError,
)
from ..jobs.batch_polling import batch_progress
from ..jobs.run import Run
from ..models.estimate import worst_usage
from ..models.ledger import Charge
from ..models.provider import Reply, Request, Usage
from ..models.provider_choice import Choice
from ..models.replies import RejectedReplyError
from ..runtime import Runtime
from ..store.batches import OPEN, Batch
from ..store.calls import SENT
from ..store.spending import today
from .batch_api import BatchApi
from .batch_lifecycle import BatchLifecycle, custom_id
from .http import Response
from .replayed_turns import ReplayedTurns
from .size_limited_groups import filled_groups

_TRIES = 3  # Each may take a day.
_LONGEST_PAUSE = 30
_PASSING = UnavailableError, RateLimitError, LostError, BadReplyError
# The errors by their codes. A `ProviderError` counts as one call's, or it would hide the others' replies.
_ERRORS: dict[str, type[ModelError]] = {
    kind.code: kind for kind in (*_PASSING, TooLongError, RefusalError)
}
_NEXT = (
    "The vendor has up to 24 hours for this round, and no process need run meanwhile. Call rlm_job "
    "with this job_id and `wait`. Retries, and each step that depends on these replies, as in ask "
    "or the loop, take another round."
)
_OVER_BUDGET = (
    "At their worst, the budget does not cover all calls at once, so some wait for a later round."
)


@dataclass(frozen=True)
class VendorBatches:
    """What a provider's `batches()` gives. It also needs `request_body` and `read_reply`."""

    api: BatchApi

    def queue(self, run: Run) -> "VendorQueue":
        """Where a job's requests wait."""
        return VendorQueue(run, self.api)

    async def poll(self, runtime: Runtime, choice: Choice, ids: Sequence[str]) -> list[RLMError]:
        """Advance those of the batches that nobody else is busy with. Gives what held any back."""
        problems = []
        for batch_id in ids:
            with runtime.store.jobs.exclusively(batch_id) as free:
                for batch in runtime.store.batches.all(batch_id) if free else ():
                    try:
                        await BatchLifecycle(runtime, choice, self.api, batch).advance()
                    except RLMError as error:
                        problems.append(error)
        return problems


@dataclass(frozen=True)
class _Call:
    """A request as it is to be sent. `shape` is the JSON of its schema and its body without the text."""

    key: str
    label: dict[str, Any]
    body: dict[str, Any]
    shape: str
    size: int
    worst: Usage


class VendorQueue:
    """A `ReplyQueue` for one model in one round of a job. The earlier rounds have all been collected."""

    def __init__(self, run: Run, api: BatchApi) -> None:
        self._run, self._api, self._choice = run, api, run.cache.choice
        self._batches, self._deferral = run.store.batches, run._shared.deferral
        self._earlier = self._batches.of(run.job.id)
        self._round = max((batch.round for batch in self._earlier), default=0) + 1
        self._settings, name = run.cache.key(Request(())), run.model.name
        if any(b.model == name and b.settings != self._settings for b in self._earlier):
            raise InputError(
                f"Job {run.job.id} began with other settings for {name}, such as its window, so its "
                "replies would not be found. Restore them before you resume it, or all is paid again."
            )
        self._new: dict[str, _Call] = {}
        self._failures: dict[str, list[dict[str, Any]]] = {}
        rejected = self._deferral.rejected = dict[str, list[RejectedReplyError]]()
        for batch in self._earlier:
            for key, failure in self._batches.calls(batch).get("failures", {}).items():
                self._failures.setdefault(key, []).append(failure)
                if "text" in failure:
                    given = Reply(failure["text"], stop=failure["stop"])
                    rejected.setdefault(key, []).append(
                        RejectedReplyError(failure["message"], given)
                    )
        failed = [(key, failures[0]["label"]) for key, failures in self._failures.items()]
        answered = [(key, json.loads(label)) for key, label in run.store.calls.outcomes(run.job.id)]
        self.first_key = ReplayedTurns(failed + answered).first_key

    def reply(self, key: str) -> None:
        """Replies are in the cache. Raises if a call has failed for good."""
        if (failures := self._failures.get(key)) and not self._run.cache.get(key):
            kind = _ERRORS.get(failures[-1]["error"], ModelError)
            if kind not in _PASSING or len(failures) >= _TRIES:
                raise kind(failures[-1]["message"])

    def add(self, request: Request, key: str, label: dict[str, Any]) -> None:
        """Keep a request for the next `submit`."""
        model, provider = self._choice.model, self._choice.provider
        for failure in self._failures.get(key, ()):
            if "refused" in failure:
                refused, status, text = failure["refused"]
                with suppress(ModelError):
                    provider.read_reply(model, request, refused, Response(status, {}, None, text))  # type: ignore[attr-defined]
        body = provider.request_body(model, request)  # type: ignore[attr-defined]
        bare = {name: value for name, value in body.items() if name not in ("messages", "system")}
        size = len(self._line("0" * 20, body)) + 1
        shape = json.dumps([request.schema, bare])
        self._new.setdefault(key, _Call(key, label, body, shape, size, worst_usage(request, model)))

    async def submit(self) -> dict[str, Any]:
        """Send the new requests, in as few batches as the vendor allows, and say how far the job is."""
        run, notes = self._run, {}
        groups, self._new = self._groups(list(self._new.values())), {}
        for group in groups:
            run.cancellation.check()
            try:
                await self._send(group)
            except ProviderError:
                raise
            except ModelError as error:  # The next poll or the next round takes it from here.
                notes["problem"] = error.reply()["message"]
                if isinstance(error, RateLimitError):
                    async with run.cancellation.watching():
                        await asyncio.sleep(min(error.retry_after or 5, _LONGEST_PAUSE))
                break
        state = batch_progress(run.store, run.job.id, list(self._deferral.awaited))
        advice = f"{_NEXT} {_OVER_BUDGET}" if self._deferral.over_budget else _NEXT
        return {"job_id": run.job.id, "tier": "batch"} | state | notes | {"next": advice}

    def _groups(self, calls: list[_Call]) -> Iterator[list[_Call]]:
        """The calls within the vendor's limits. After a batch that was too large, one small one a round."""
        most = None
        for batch in self._earlier:
            most = batch.count // 2 if batch.too_large else most and most * 5 // 4 + 1
        limits = self._api.most_requests, self._api.most_bytes
        return filled_groups(calls[:most], *limits, lambda call: call.size)

    async def _send(self, calls: list[_Call]) -> None:
        store, batch_id = self._run.store, uuid.uuid4().hex[:12]
        with store.jobs.exclusively(batch_id):
            with store._catalog.write():  # No other job, and no cancel, comes between these.
                if store.jobs.get(self._run.job.id).status != "running":
                    self._run.cancellation.cancel(
                        StoppedError(f"Job {self._run.job.id} was cancelled.")
                    )
                self._run.cancellation.check()
                if not (calls := self._unasked(calls)):
                    return
                lifecycle = self._intend(batch_id, calls)
            self._deferral.awaited.append(batch_id)
            lines = [self._line(custom_id(batch_id, n), call.body) for n, call in enumerate(calls)]
            try:
                with self._choice.component.reporting_faults():
                    await lifecycle.submit(lines)
            finally:  # One that was turned down may have left an upload to delete.
                if lifecycle.batch.stage not in OPEN:
                    with suppress(ModelError):
                        await lifecycle.advance()

    def _unasked(self, calls: list[_Call]) -> list[_Call]:
        """The calls that no other job has asked for meanwhile. This one shares the batches of those."""
        wanted = {call.key for call in calls if not self._run.cache.get(call.key)}
        for batch in self._batches.all():
            if batch.stage in OPEN and batch.job_id != self._run.job.id:
                keys = {item[0] for item in self._batches.calls(batch).get("items", ())}
                self._deferral.awaited += [batch.id] * (not wanted.isdisjoint(keys))
                wanted -= keys
        return [call for call in calls if call.key in wanted]

    def _intend(self, batch_id: str, calls: list[_Call]) -> BatchLifecycle:
        """Record a batch before anything of it is sent, and count its worst case as spent."""
        run, choice, day = self._run, self._choice, today()
        total = sum((run._gateway.sender.pricing(call.worst) for call in calls), Charge())
        if not run._ledger.book(day, total):
            raise BudgetError(
                f"The batch was not sent: at the worst, {run._ledger.daily_excess(total)}."
            )
        who = batch_id, run.job.id, choice.component.name, choice.model.name, self._api.account
        extent = self._round, len(calls), sum(call.size for call in calls)
        batch = Batch(*who, self._settings, *extent, time.time(), day, total.cost, total.unpriced)
        lifecycle = BatchLifecycle(run.runtime, choice, self._api, batch)
        shapes, items = dict[str, int](), []
        for call in calls:
            row = run.store.calls.record(lifecycle.traced(call.key, call.label, SENT, call.worst))
            shape = shapes.setdefault(call.shape, len(shapes))
            items.append([call.key, call.label, shape, row, call.worst.input_tokens])
        self._batches.save(batch, {"shapes": list(map(json.loads, shapes)), "items": items})
        return lifecycle

    def _line(self, name: str, body: dict[str, Any]) -> bytes:
        return json.dumps(self._api.line(name, body), ensure_ascii=False).encode(errors="replace")
