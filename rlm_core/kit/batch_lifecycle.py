"""Taking one vendor's batch from stage to stage. Any step may be cut short and done again."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..errors import (
    LostError,
    ModelError,
    NotFoundError,
    ProviderError,
    RateLimitError,
    TooLongError,
    UnavailableError,
)
from ..models.ledger import Charge
from ..models.pricing import Pricing, billed, pricing
from ..models.provider import Message, Reply, Request, Usage
from ..models.provider_choice import Choice
from ..models.replies import validate_reply
from ..runtime import Runtime
from ..store.batches import COLLECTED, DELETED, INTENDED, SUBMITTED, Batch
from ..store.calls import ANSWERED, CallRecord
from ..text.tokens import count_tokens
from .batch_api import BatchApi, BatchState
from .http import Response

# A batch that was on its way may be listed only later: so many seconds, and one for each megabyte.
_SECONDS_TO_APPEAR = 60
_LONGEST_KEPT = 31 * 86_400  # After this, the vendors have deleted everything themselves.


@dataclass(frozen=True)
class _Outcome:
    """What came of one request: a cache entry, or else a failure in the form that is stored."""

    usage: Usage | None
    kept: dict[str, Any] | None = None
    failure: dict[str, Any] | None = None


@dataclass(frozen=True)
class BatchLifecycle:
    """A batch whose lock the caller holds.

    Its stored `calls` have `items`, each a key, a label, the number of one of the `shapes`, the id of
    its row in the trace and its tokens. A shape is a schema and a body without its text. Once the
    batch is collected, they have only the `failures`, by key.
    """

    runtime: Runtime
    choice: Choice
    api: BatchApi
    batch: Batch

    async def submit(self, lines: Sequence[bytes]) -> None:
        """Send a batch that is stored as intended. Unless the answer is clear, it stays so."""
        try:
            vendor_id = await self.api.submit(self.batch.id, lines)
        except (ProviderError, RateLimitError, TooLongError) as error:
            self._turned_down(error, counts=isinstance(error, TooLongError))
            raise
        self.runtime.store.batches.save(self.batch, stage=SUBMITTED, vendor_id=vendor_id)

    async def advance(self) -> None:
        """Do every step that can be done now."""
        batch, batches = self.batch, self.runtime.store.batches
        if batch.job_id is None and time.time() - batch.created > _LONGEST_KEPT:
            batches.save(batch, stage=DELETED)
        if batch.job_id is None and batch.account != self.api.account:
            return  # Nobody would learn that it was looked for in the wrong place.
        try:
            if batch.stage == INTENDED:
                await self._reconcile()
            if batch.stage == SUBMITTED:
                await self._check()
        except NotFoundError as error:
            if not batch.cancelled:
                raise NotFoundError(
                    f"{error} It has not been sent again. Restore the address and the key that it was "
                    f"sent with; or cancel job {batch.job_id} and resume it, which may pay twice."
                ) from None
            batches.save(batch, stage=DELETED)  # It may have been billed, so its cost stands.
        if batch.stage == COLLECTED:
            try:
                await self.api.delete(batch.id, batch.vendor_id)
            except ModelError as error:  # Its replies are safe, so this must not stop the job.
                raise UnavailableError(f"A batch could not be deleted. {error}") from None
            batches.save(batch, stage=DELETED)

    async def _reconcile(self) -> None:
        """Find out whether a batch arrived, when the answer to its submission did not."""
        batch, batches, now = self.batch, self.runtime.store.batches, time.time()
        if batch.missed is None:
            batches.save(batch, missed=now)
        until = (batch.missed or now) + _SECONDS_TO_APPEAR + batch.size / 1e6
        if vendor_id := await self.api.find(batch.id, batch.count, batch.created, until):
            batches.save(batch, stage=SUBMITTED, vendor_id=vendor_id)
        elif batch.account != self.api.account:
            raise NotFoundError(
                "Whether a batch arrived cannot be told with another key or address."
            )
        elif now < until:
            raise UnavailableError(
                "A batch may not have arrived. It is sent again if the vendor still does not list it "
                f"in {until - now:.0f} seconds."
            )
        else:
            self._turned_down(LostError("The batch did not reach the vendor."), counts=True)

    async def _check(self) -> None:
        batch = self.batch
        assert batch.vendor_id
        state = await self.api.state(batch.vendor_id)
        if batch.cancelled and not (state.ended or state.cancelled):
            await self.api.cancel(batch.vendor_id)
            state = await self.api.state(batch.vendor_id)
        if state.error:
            self._turned_down(state.error, counts=True)
        elif state.ended:
            self._collect(state, await self.api.results(batch.vendor_id))
        elif state.done != batch.done:
            self.runtime.store.batches.save(batch, done=state.done)

    def _turned_down(self, error: ModelError, *, counts: bool) -> None:
        """None of it was run. If that `counts`, each request has had a try; but smaller batches may do."""
        self.batch.too_large = isinstance(error, TooLongError) and self.batch.count > 1
        tried = counts and not (self.batch.too_large or self.batch.cancelled)
        self._settle(dict.fromkeys(self._custom_ids() if tried else (), error))

    def _collect(self, state: BatchState, results: Mapping[str, Response]) -> None:
        answered = sum(response.status == 200 for response in results.values())
        if answered < state.done:  # The rest are paid for, and must not be deleted or asked again.
            raise UnavailableError(f"Only {answered:,} of a batch's {state.done:,} replies came.")
        missing: ModelError = UnavailableError("The batch ended before this request was answered.")
        if state.cancelled:  # Whoever did that at the vendor does not want it sent again.
            missing = ModelError("The batch was cancelled at the vendor.")
        unanswered = () if self.batch.cancelled else self._custom_ids()
        self._settle({**dict.fromkeys(unanswered, missing), **results})

    def _settle(self, results: Mapping[str, Response | ModelError]) -> None:
        """In one transaction, cache the replies, and put what they cost in place of their worst case."""
        batch, store = self.batch, self.runtime.store
        calls = store.batches.calls(batch)
        items = dict(zip(self._custom_ids(), calls.get("items", ()), strict=False))
        spent, rows, failures = Charge(), [], dict[str, Any]()
        for name in filter(results.__contains__, self._custom_ids()):
            key, label, shape, _, tokens = items.get(name) or ("", {}, None, 0, 0)
            schema, body = calls["shapes"][shape] if items else (None, {"model": batch.model})
            outcome = self._outcome(results[name], schema, body, tokens)
            spent += self.price(outcome.usage) if outcome.usage else Charge()
            failures |= {key: outcome.failure | {"label": label}} if outcome.failure else {}
            code = outcome.failure["error"] if outcome.failure else ANSWERED
            rows.append((self.traced(key, label, code, outcome.usage), outcome.kept))
        with store._catalog.write():
            store.calls.withdraw(item[3] for item in items.values())
            for row, kept in rows:
                store.calls.record(row, kept)
            store.batches.save(batch, {"failures": failures}, stage=COLLECTED)
        self.runtime.spending.add(
            batch.day, spent.cost - batch.cost, spent.unpriced - batch.unpriced
        )

    def traced(self, key: str, label: dict[str, Any], code: str, usage: Usage | None) -> CallRecord:
        """A row of the trace for one of its calls."""
        call = CallRecord(self.batch.job_id or "", key, self.choice.label, label, code, lanes=0)
        return billed(call, usage, self.price)

    @cached_property
    def price(self) -> Pricing:
        """How its calls are charged."""
        return pricing(self.choice.model, self.runtime.settings, "batch")

    def _outcome(
        self, result: Response | ModelError, schema: Any, body: dict[str, Any], tokens: int
    ) -> _Outcome:
        if isinstance(result, ModelError):
            return _Outcome(None, failure=result.reply())
        provider: Any = self.choice.provider
        request, usage, given = (
            Request((Message("user", ""),), schema=schema),
            None,
            dict[str, Any](),
        )
        try:
            reply: Reply = provider.read_reply(self.choice.model, request, body, result)
            usage = reply.usage or Usage(tokens, count_tokens(reply.text))
            given = {"text": reply.text, "stop": reply.stop}
            return _Outcome(usage, vars(validate_reply(request, reply)))
        except ModelError as error:
            # The provider is shown a refused request again, to learn what to leave out of the next.
            if 400 <= result.status < 429:
                given["refused"] = [body, result.status, result.text]
            return _Outcome(usage, failure=error.reply() | given)

    def _custom_ids(self) -> list[str]:
        return [custom_id(self.batch.id, number) for number in range(self.batch.count)]


def custom_id(batch_id: str, number: int) -> str:
    """What a vendor knows one request by."""
    return f"{batch_id}-{number}"
