"""Looking after the installation and the store. None of these is an MCP tool."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .doctor import CHECKS, doctor
from .prune import prune
from .setup import setup


@hookimpl
def rlm_operations() -> dict[str, Callable[..., Any]]:
    """Declare the commands."""
    return {"doctor": doctor, "prune": prune, "setup": setup}


@hookimpl
def rlm_checks() -> dict[str, Callable[..., Any]]:
    """Declare the checks that need no other plugin."""
    return dict(CHECKS)
