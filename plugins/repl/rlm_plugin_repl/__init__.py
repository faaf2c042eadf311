"""Code on a context: `rlm_exec`, and the recursive loop."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .execution import exec_code
from .loop import repl


@hookimpl
def rlm_operations() -> dict[str, Callable[..., Any]]:
    """Declare `exec`."""
    return {"exec": exec_code}


@hookimpl
def rlm_strategies() -> dict[str, Callable[..., Any]]:
    """Declare the loop."""
    return {"repl": repl}
