"""A program of the user's as the model, and a stand-in for a model."""

from rlm_core import Provider, hookimpl

from .command import Command
from .mock import Mock


@hookimpl
def rlm_providers() -> dict[str, type[Provider]]:
    """Declare the providers."""
    return {"command": Command, "mock": Mock}
