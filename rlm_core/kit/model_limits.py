"""Token limits that a provider has to work out when its server does not state them."""

from ..models.price_list import find_listing

_THINKING_TOKENS = 4096


def thinking_budget(window: int, configured: int | None, *, thinks: bool) -> int:
    """A `Model`'s `thinking_tokens`: the user's number, or else a share of the window if it thinks."""
    if configured is not None:
        return configured
    return min(_THINKING_TOKENS, window // 4) if thinks else 0


def listed_window(vendor: str, name: str) -> int | None:
    """The context window that genai-prices lists for a vendor's model, if any. It uses no network.

    Where the vendor's own entry has none, the smallest that other hosts give that model is taken.
    """
    from genai_prices.data_snapshot import get_snapshot  # noqa: PLC0415

    if not (found := find_listing(vendor, name)):
        return None
    elsewhere = (
        model.context_window
        for host in get_snapshot().providers
        for model in host.models
        if model.context_window and _base_name(model.id) == _base_name(found.model.id)
    )
    return found.model.context_window or min(elsewhere, default=None)


def _base_name(name: str) -> str:
    return name.lower().rpartition("/")[2]
