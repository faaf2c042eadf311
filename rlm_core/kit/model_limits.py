"""Token limits that a provider has to work out when its server does not state them."""

from contextlib import suppress

_THINKING_TOKENS = 4096


def thinking_budget(window: int, configured: int | None, *, thinks: bool) -> int:
    """A `Model`'s `thinking_tokens`: the user's number, or else a share of the window if it thinks."""
    if configured is not None:
        return configured
    return min(_THINKING_TOKENS, window // 4) if thinks else 0


def listed_window(vendor: str, name: str) -> int | None:
    """The context window that genai-prices lists for a vendor's model, if any. It uses no network."""
    import genai_prices  # noqa: PLC0415

    with suppress(LookupError):
        price = genai_prices.calc_price(genai_prices.Usage(), name, provider_id=vendor)
        return price.model.context_window
    return None
