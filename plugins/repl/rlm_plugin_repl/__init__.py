"""Code on a context: `rlm_exec`, and the recursive loop."""

from collections.abc import Callable
from typing import Any

from rlm_core import Guidance, hookimpl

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


@hookimpl
def rlm_guidance() -> Guidance:
    """Tell agents how to use the tools."""
    return Guidance({40: "rlm_exec runs your Python on the text, to count or parse."})
