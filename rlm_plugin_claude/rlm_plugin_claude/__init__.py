"""Claude, through Anthropic's Messages API."""

from rlm_core import Provider, hookimpl

from .provider import Claude, ClaudeSdk


@hookimpl
def rlm_providers() -> dict[str, type[Provider]]:
    """Declare the provider, under both its names."""
    return {"claude": Claude, "claude-sdk": ClaudeSdk}
