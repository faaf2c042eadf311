"""The report on Ollama."""

import asyncio
from contextlib import aclosing
from typing import Annotated, Any, cast

from rlm_core import Call, ConsentError, ModelError, about, make_provider, operation

from .provider import DEFAULT_MODEL, Ollama


@operation(effect="read")
def ollama_status(
    call: Call,
    /,
    force_refresh: Annotated[bool, about("Ignored, since the status is never cached")] = False,  # noqa: ARG001
) -> dict[str, Any]:
    """Say whether Ollama runs, and which model would answer."""
    settings = call.runtime.settings
    ollama = cast(
        "Ollama", make_provider(call.runtime.registry.get("providers", "ollama"), settings)
    )
    if ollama.remote and settings.allow_network is False:
        raise ConsentError(
            f"{ollama.endpoint.url} is off this machine, and RLM_ALLOW_NETWORK is 0. Unset it, "
            "or set OLLAMA_URL to this machine."
        )
    return asyncio.run(_status(ollama))


async def _status(ollama: Ollama) -> dict[str, Any]:
    names: list[str] | None = None
    model = None
    async with aclosing(ollama):
        try:
            names = [tag["name"] for tag in await ollama.installed()]
            model = await ollama.model(None)
            advice = f"Ollama is ready. It will use {model.name}, with a window of {model.window:,} tokens."
            if model.remote:
                advice += (
                    " It is off this machine, so name the provider or set RLM_PROVIDER=ollama."
                )
        except ModelError as error:
            advice = str(error)
    return {
        "running": names is not None,
        "url": ollama.endpoint.url,
        "models": names or [],
        "default_model_available": DEFAULT_MODEL in (names or []),
        "best_provider": "ollama" if model else None,
        "model": model.name if model else None,
        "recommendation": advice,
    }
