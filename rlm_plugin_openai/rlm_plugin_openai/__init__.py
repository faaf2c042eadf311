"""OpenAI, and the servers that speak its API."""

from rlm_core import Provider, hookimpl

from .provider import OpenAI


@hookimpl
def rlm_providers() -> dict[str, type[Provider]]:
    """Declare the provider."""
    return {"openai": OpenAI}
