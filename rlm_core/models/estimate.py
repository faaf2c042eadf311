"""The bookkeeping around calls to one model: cache keys, prices, the trace, and quotes."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..store.calls import CallRecord, Calls
from .ledger import Charge
from .pricing import Pricing
from .provider import Request, Usage
from .provider_choice import Choice

# Writing a token takes about as long as reading this many.
_WRITING = 15
# Until a model has answered here: the usual reply, and seconds for each token read.
_USUAL_REPLY, _LOCAL_PACE, _REMOTE_PACE = 200, 1 / 300, 1 / 1500
_TEMPLATE_TOKENS = 64


def work_of(input_tokens: int, output_tokens: int) -> float:
    """A call's size, in proportion to the time that it takes."""
    return input_tokens + output_tokens * _WRITING


@dataclass(frozen=True)
class Quote:
    """What some work is expected to take. `cached` counts the requests that need no call."""

    charge: Charge
    input_tokens: int
    seconds: float
    cached: int
    timed: bool

    def reply(self) -> dict[str, Any]:
        """The keys of a dry run's reply."""
        return {
            "calls": self.charge.calls,
            "input_tokens": self.input_tokens,
            "output_tokens": self.charge.tokens - self.input_tokens,
            "cost": None if self.charge.unpriced else round(self.charge.cost, 6),
            "seconds": round(self.seconds, 1),
            "seconds_from": "recent calls"
            if self.timed
            else "a guess; this model has no calls yet",
            "cached": self.cached,
        }


@dataclass(frozen=True)
class Meter:
    """For one job and one model. Replies cached before `since` are not used."""

    choice: Choice
    pricing: Pricing | None
    calls: Calls
    job_id: str
    since: float

    def key(self, request: Request) -> str:
        """A hash of everything that shapes the reply."""
        model = self.choice.model
        shape: list[Any] = [self._name, model.server, model.revision, model.window]
        shape += [request.system, request.max_tokens, request.schema, request.temperature]
        shape += [[message.role, message.substance] for message in request.messages]
        return hashlib.sha256(json.dumps(shape).encode()).hexdigest()[:40]

    def cached(self, key: str) -> dict[str, Any] | None:
        """What the cache has for a key."""
        return self.calls.cached(key, self.since)

    def record(
        self,
        key: str,
        label: dict[str, Any],
        outcome: str,
        usage: Usage | None = None,
        *timing: Any,
    ) -> CallRecord:
        """A row of the trace. With no `usage` it was not billed. `timing` is its seconds and lanes."""
        used, charge = usage or Usage(), self.charge(usage) if usage else Charge()
        counts = used.input_tokens, used.output_tokens, used.cache_read_tokens
        cost = None if charge.unpriced else round(charge.cost, 10)
        return CallRecord(
            self.job_id, key, self._name, label, outcome, *counts, cost, bool(usage), *timing
        )

    def charge(self, usage: Usage) -> Charge:
        """What one call with that usage takes from a budget."""
        tokens = usage.input_tokens + usage.output_tokens
        return (
            Charge(1, tokens, self.pricing(usage)) if self.pricing else Charge(1, tokens, 0, tokens)
        )

    def worst(self, request: Request) -> Usage:
        """The most that a request can use: a full reply, and a far less efficient tokenizer."""
        texts = [request.system, json.dumps(request.schema), *(m.content for m in request.messages)]
        size = sum(len(text.encode()) for text in texts)
        wide = size - sum(len(text.encode("ascii", "ignore")) for text in texts)
        read = min(size, request.input_tokens * 8 // 5 + wide + len(texts[1])) + _TEMPLATE_TOKENS
        written = request.max_tokens + self.choice.model.thinking_tokens
        return Usage(read, written, cache_write_tokens=read * request.continued)

    def quote(self, requests: Iterable[Request], lanes: int, combined_in: int | None) -> Quote:
        """The expected cost of some requests, and of combining their replies in prompts of that size."""
        recent = self.calls.recent(self._name)
        usual = sum(row[1] for row in recent) // len(recent) if recent else _USUAL_REPLY
        usages, keys, cached = [], set[str](), 0
        for request in requests:
            if (key := self.key(request)) in keys or self.cached(key):
                cached += 1
            else:
                usages.append(Usage(request.input_tokens, min(usual, request.max_tokens)))
            keys.add(key)
        notes = len(usages)
        while combined_in and notes > 1:
            merges = -(-notes // max(2, combined_in // (usual + 6)))
            usages += [Usage(notes * (usual + 6) // merges + 100, usual)] * merges
            notes = merges
        charge = sum(map(self.charge, usages), Charge())
        read = sum(usage.input_tokens for usage in usages)
        work = work_of(read, charge.tokens - read)
        return Quote(
            charge, read, self._seconds(work, min(lanes, len(usages)), recent), cached, bool(recent)
        )

    def _seconds(self, work: float, lanes: int, recent: list[tuple[int, int, float, int]]) -> float:
        model = self.choice.model
        pace = _REMOTE_PACE if model.remote else _LOCAL_PACE
        if recent:  # On a server that queues, a call's time includes that of the calls beside it.
            taken = sum(seconds / (beside if model.queued else 1) for *_, seconds, beside in recent)
            pace = taken / max(1.0, sum(work_of(read, written) for read, written, *_ in recent))
        return work * pace / (1 if model.queued else max(lanes, 1))

    @property
    def _name(self) -> str:
        return (
            f"{self.choice.model.plugin or self.choice.component.plugin} {self.choice.model.name}"
        )
