"""OpenAI, and the servers that speak its API."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .provider import OpenAI


@hookimpl
def rlm_providers() -> dict[str, Callable[..., Any]]:
    """Declare the provider."""
    return {"openai": OpenAI}
