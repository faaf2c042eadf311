"""Claude, through Anthropic's Messages API."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .provider import Claude, ClaudeSdk


@hookimpl
def rlm_providers() -> dict[str, Callable[..., Any]]:
    """Declare the provider, under both its names."""
    return {"claude": Claude, "claude-sdk": ClaudeSdk}
