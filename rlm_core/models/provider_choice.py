"""Choosing a provider and a model, without sending text anywhere that the user did not choose."""

import asyncio
import re
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any

from ..components import Component
from ..errors import ConsentError, InputError, NoModelError, PluginError, UnavailableError
from ..registry import Registry
from ..settings import Settings
from .provider import Model, Provider, Tier
from .server_pool import Pool

AUTO = "auto"
_PAUSES = (0.1, 0.3, 1, 2)
_OPT_IN = (
    "To use a model off this machine, set RLM_PROVIDER to its provider, or RLM_ALLOW_NETWORK=1, "
    "or name the provider in the call."
)


@dataclass(frozen=True)
class Choice:
    """A model that the run may use, with the provider that reaches it."""

    component: Component
    provider: Provider
    model: Model

    @property
    def label(self) -> str:
        """The model's name in the cache and the trace."""
        return f"{self.model.plugin or self.component.plugin} {self.model.name}"


def at_tier(choice: Choice, tier: Tier) -> Choice:
    """The same model in a service tier. Raises if it does not have that one."""
    model = choice.model
    # A pool of servers has its models' tiers, but no one account to leave a batch with.
    tiers = tuple(t for t in model.tiers if t != "batch" or hasattr(choice.provider, "batches"))
    if tier not in tiers:
        raise InputError(
            f"The {choice.component.label} has no tier {tier} for {model.name}, only "
            f"{' and '.join(tiers)}. Nothing was sent."
        )
    deferred = model.deferred or tier == "batch"
    return replace(choice, model=replace(model, tiers=tiers, tier=tier, deferred=deferred))


def make_provider(component: Component, settings: Settings) -> Provider:
    """A provider with the user's options, for the first address. No call's arguments reach these."""
    provider: Provider = component.call(options=_options(component, settings)[0])
    return provider


def _pooled(component: Component, settings: Settings) -> Provider:
    each = _options(component, settings)
    providers: list[Provider] = [component.call(options=options) for options in each]
    return Pool(providers, " ".join(sorted(o["url"] for o in each))) if each[1:] else providers[0]


def _options(component: Component, settings: Settings) -> list[dict[str, Any]]:
    """The options for each address in `url`, which may be a list, or several with commas."""
    owner = getattr(component.function, "alias_of", component.name)
    with component.reporting_faults():
        options = settings.provider_options(owner, component.options.parameters)
    if isinstance(urls := options.get("url"), str):
        urls = re.split(r",\s*(?=[^,?&=]*:)", urls.strip(", "))  # Not the commas of a query.
    return (
        [options | {"url": url} for url in urls] if urls and isinstance(urls, list) else [options]
    )


async def choose(
    registry: Registry, settings: Settings, stack: AsyncExitStack, name: str, model: str | None
) -> Choice:
    """Settle on one provider for a whole run; `stack` closes it."""
    configured = settings.provider or AUTO
    name = configured if name == AUTO else name
    model = model or (settings.model if name == configured else None)
    if name != AUTO:
        component = registry.get("providers", name)
        provider = _pooled(component, settings)
        return await _connect(
            component, provider, model, settings.allow_network is not False, stack
        )
    reasons: list[str] = []
    for component, provider in _automatic(registry, settings, reasons):
        try:
            return await _connect(component, provider, model, bool(settings.allow_network), stack)
        except (NoModelError, ConsentError) as error:
            if isinstance(error, NoModelError) or not provider.remote:
                reasons.append(str(error))
    advice = "" if settings.allow_network else _OPT_IN
    raise NoModelError(" ".join(["No model can be reached.", *reasons, advice]).strip())


def _automatic(
    registry: Registry, settings: Settings, reasons: list[str]
) -> list[tuple[Component, Provider]]:
    """The providers that `auto` may try, those on this machine first."""
    found = []
    for component in registry.all("providers").values():
        try:
            provider = _pooled(component, settings)
            with component.reporting_faults():
                wary = getattr(provider, "needs_consent", False)
                if provider.automatic and (settings.allow_network or not wary):
                    found.append((bool(provider.remote or wary), component, provider))
        except (InputError, PluginError) as error:
            reasons.append(str(error))
    return [item[1:] for item in sorted(found, key=lambda item: item[0])]


async def _describe(provider: Provider, name: str | None) -> Model:
    for pause in _PAUSES:
        try:
            return await provider.model(name)
        except UnavailableError as error:
            await asyncio.sleep(min(error.retry_after or pause, 10))
    return await provider.model(name)


async def _connect(
    component: Component, provider: Provider, name: str | None, consent: bool, stack: AsyncExitStack
) -> Choice:
    with component.reporting_faults():
        stack.push_async_callback(provider.aclose)
        if consent or not provider.remote:
            model = await _describe(provider, name)
            if consent or not model.remote:
                return Choice(component, provider, model)
    raise ConsentError(
        f"With {component.label}{f' and model {name}' if name else ''}, the text would leave this "
        "machine. Nothing was sent. RLM_ALLOW_NETWORK=1 allows it."
    )
