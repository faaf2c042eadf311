"""Estimating the tokens, cost and time of calls before they are made."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .cache import ReplyCache
from .ledger import Charge
from .pricing import PRICE_SHARE, Pricing
from .provider import Model, Request, Usage

# Writing a token takes about as long as reading this many.
_WRITING = 15
# Until a model has answered here: the usual reply, and seconds for each token read.
_USUAL_REPLY, _LOCAL_PACE, _REMOTE_PACE = 200, 1 / 300, 1 / 1500
_TEMPLATE_TOKENS = 64
_LONGEST_BATCH = 24 * 3600.0


def work_of(input_tokens: int, output_tokens: int) -> float:
    """A call's size, in proportion to the time that it takes."""
    return input_tokens + output_tokens * _WRITING


@dataclass(frozen=True)
class CostEstimate:
    """What some work is expected to take. `cached` counts the requests that need no call.

    `tiers` has its cost in each tier, where there is a choice.
    """

    charge: Charge = field(default_factory=Charge)
    input_tokens: int = 0
    seconds: float = 0
    cached: int = 0
    seconds_from: str = "recent calls"
    tiers: dict[str, float] = field(default_factory=dict)

    def __add__(self, other: "CostEstimate") -> "CostEstimate":
        """With other work, which costs the same in each tier."""
        tiers = {tier: round(cost + other.charge.cost, 6) for tier, cost in self.tiers.items()}
        return CostEstimate(
            self.charge + other.charge,
            self.input_tokens + other.input_tokens,
            self.seconds + other.seconds,
            self.cached + other.cached,
            max(other, self, key=lambda part: part.seconds).seconds_from,
            {} if other.charge.unpriced else tiers,
        )

    def reply(self) -> dict[str, Any]:
        """The keys of a dry run's reply."""
        return {
            "calls": self.charge.calls,
            "input_tokens": self.input_tokens,
            "output_tokens": self.charge.tokens - self.input_tokens,
            "cost": None if self.charge.unpriced else round(self.charge.cost, 6),
            **({"cost_by_tier": self.tiers} if self.tiers else {}),
            "seconds": round(self.seconds, 1),
            "seconds_from": self.seconds_from,
            "cached": self.cached,
        }


def worst_usage(request: Request, model: Model) -> Usage:
    """The most that a request can use: a full reply, and a far less efficient tokenizer."""
    texts = [request.system, json.dumps(request.schema), *(m.content for m in request.messages)]
    size = sum(len(text.encode()) for text in texts)
    wide = size - sum(len(text.encode("ascii", "ignore")) for text in texts)
    read = min(size, request.input_tokens * 8 // 5 + wide + len(texts[1])) + _TEMPLATE_TOKENS
    written = request.max_tokens + model.thinking_tokens
    return Usage(read, written, cache_write_tokens=read * request.uses_prompt_cache)


def estimate(  # noqa: PLR0913
    requests: Iterable[Request],
    cache: ReplyCache,
    pricing: Pricing,
    concurrency: int,
    combined_in: int | None,
    times: float = 1,
) -> CostEstimate:
    """The expected cost of some requests, and of combining their replies in prompts of that size."""
    model, recent = cache.choice.model, cache.calls.recent(cache.choice.label)
    usual = sum(row[1] for row in recent) // len(recent) if recent else _USUAL_REPLY
    prompts = cache.prompts
    if model.tier == "batch":  # It has no prompt cache, but the tiers that it is compared with do.
        direct = replace(cache.choice, model=replace(model, deferred=False))
        prompts = replace(cache, choice=direct).prompts
    plain, prefixes, keys, cached = [], [], set[str](), 0
    for request in requests:
        if (key := cache.key(request)) in keys or cache.get(key):
            cached += 1
        else:
            plain.append(Usage(request.input_tokens, min(usual, request.max_tokens)))
            prefixes.append(prompts.prefix(request, key))
        keys.add(key)
    merges = list(_merges(len(plain), usual, combined_in))
    usages = [*prompts.plan(list(zip(plain, prefixes, strict=True))), *merges]
    charge = in_batch = sum(map(pricing, usages), Charge()) * times
    if "batch" in model.tiers and any(prefixes):
        in_batch = sum(map(pricing, plain + merges), Charge()) * times
    charges = {tier: in_batch if tier == "batch" else charge for tier in model.tiers}
    tiers: dict[str, float] = {
        tier: round(own.cost / PRICE_SHARE[model.tier] * PRICE_SHARE[tier], 6)
        for tier, own in charges.items()
        if model.tiers[1:] and not own.unpriced
    }
    charge, read = charges[model.tier], round(sum(usage.input_tokens for usage in usages) * times)
    if model.tier == "batch":
        return CostEstimate(charge, read, _LONGEST_BATCH, cached, "the limit for a round", tiers)
    timed = [row for row in recent if row[3]]  # A call in a batch has no lane, and no time.
    at_once = 1 if model.queued else max(min(concurrency, len(usages)), 1)
    seconds = work_of(read, charge.tokens - read) * _pace(model, timed) / at_once
    source = "recent calls" if timed else "a guess; this model has no calls yet"
    return CostEstimate(charge, read, seconds, cached, source, tiers)


def _merges(notes: int, usual: int, combined_in: int | None) -> Iterator[Usage]:
    """The calls that combine so many replies of the `usual` length, a level at a time."""
    while combined_in and notes > 1:
        merges = -(-notes // max(2, combined_in // (usual + 6)))
        yield from [Usage(notes * (usual + 6) // merges + 100, usual)] * merges
        notes = merges


def _pace(model: Model, recent: list[tuple[int, int, float, int]]) -> float:
    """Seconds for a unit of work. On a server that queues, a call's time includes its neighbours'."""
    if not recent:
        return _REMOTE_PACE if model.remote else _LOCAL_PACE
    taken = sum(seconds / (beside if model.queued else 1) for *_, seconds, beside in recent)
    return taken / max(1.0, sum(work_of(read, written) for read, written, *_ in recent))
