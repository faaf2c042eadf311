"""What the plugins that talk to Ollama have in common."""

from typing import Any, Protocol, runtime_checkable

from ..models.provider import Provider
from .http import Endpoint


@runtime_checkable
class OllamaProvider(Provider, Protocol):
    """What other plugins may expect of the provider `ollama`: `endpoint` is the server it calls."""

    endpoint: Endpoint


def find_ollama_tag(tags: list[dict[str, Any]], name: str) -> dict[str, Any] | None:
    """The entry of /api/tags that `name` means, if any. Case is ignored and `:latest` is implied."""
    wanted = (name.lower(), f"{name.lower()}:latest")
    return next((tag for tag in tags if tag["name"].lower() in wanted), None)
