"""Local models through Ollama."""

from rlm_core import OllamaProvider, hookimpl

from .provider import Ollama
from .status import ollama_status


@hookimpl
def rlm_providers() -> dict[str, type[OllamaProvider]]:
    """Declare the provider."""
    return {"ollama": Ollama}


@hookimpl
def rlm_operations() -> dict[str, object]:
    """Declare the status report."""
    return {"ollama_status": ollama_status}
