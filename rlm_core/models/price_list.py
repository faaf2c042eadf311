"""Finding a model in genai-prices, which has its data with it and uses no network."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def find_listing(vendor: str | None, name: str) -> "PriceCalculation | None":
    """A model's entry, if it has one. Google's own list of models gives each as `models/NAME`."""
    import genai_prices  # noqa: PLC0415

    try:
        name = name.removeprefix("models/")
        return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=vendor)
    except LookupError:
        return None
