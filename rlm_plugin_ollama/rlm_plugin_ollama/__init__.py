"""Local models through Ollama."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .provider import Ollama
from .status import ollama_status


@hookimpl
def rlm_providers() -> dict[str, Callable[..., Any]]:
    """Declare the provider."""
    return {"ollama": Ollama}


@hookimpl
def rlm_operations() -> dict[str, Callable[..., Any]]:
    """Declare the status report."""
    return {"ollama_status": ollama_status}
