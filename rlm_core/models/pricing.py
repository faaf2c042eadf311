"""What calls to a model cost."""

from collections.abc import Callable
from dataclasses import replace

from ..budget import Price
from ..settings import Settings
from ..store.calls import CallRecord
from .ledger import Charge
from .price_list import find_listing
from .provider import Model, Tier, Usage

# What one call with some usage takes from a budget.
Pricing = Callable[[Usage], Charge]

# Each tier's share of the standard price.
PRICE_SHARE: dict[Tier, float] = {"standard": 1, "flex": 0.5, "batch": 0.5}
_MILLION = 1_000_000
_WRITE_PREMIUM = 0.25  # What both vendors add for a write to the prompt cache.


def pricing(model: Model, settings: Settings, tier: Tier) -> Pricing:
    """How a model's calls are charged. Where its price is unknown, their tokens are counted."""
    price, share = _price(model, settings), PRICE_SHARE[tier]

    def charge(usage: Usage) -> Charge:
        tokens = usage.input_tokens + usage.output_tokens
        return (
            Charge(1, tokens, price(usage) * share) if price else Charge(1, tokens, unpriced=tokens)
        )

    return charge


def billed(call: CallRecord, usage: Usage | None, price: Pricing) -> CallRecord:
    """A row of the trace with what the call used and cost, if it used anything."""
    if usage is None:
        return call
    charge = price(usage)
    return replace(
        call,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        cost=None if charge.unpriced else round(charge.cost, 10),
        billed=True,
    )


def _price(model: Model, settings: Settings) -> Callable[[Usage], float] | None:
    """The user's own price, else nothing for a local model, else the published one. None if unknown."""
    if own := settings.prices.get(model.name):
        return lambda usage: _at(own, usage)
    if not model.remote:
        return lambda _: 0.0
    import genai_prices  # noqa: PLC0415

    if not (found := find_listing(model.vendor, model.name)):
        return None

    def published(usage: Usage) -> float:
        counts = genai_prices.Usage(**vars(usage))
        return float(found.model.calc_price(counts, found.provider).total_price)

    return published


def _at(price: Price, usage: Usage) -> float:
    cached = price.input if price.cached_input is None else price.cached_input
    fresh = usage.input_tokens - usage.cache_read_tokens + usage.cache_write_tokens * _WRITE_PREMIUM
    return (
        fresh * price.input + usage.cache_read_tokens * cached + usage.output_tokens * price.output
    ) / _MILLION
