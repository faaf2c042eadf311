"""A program of the user's as the model, and a stand-in for a model."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .command import Command
from .mock import Mock


@hookimpl
def rlm_providers() -> dict[str, Callable[..., Any]]:
    """Declare the providers."""
    return {"command": Command, "mock": Mock}
