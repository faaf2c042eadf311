"""Code on a context: `rlm_exec`, and the recursive loop."""

from rlm_core import Components, hookimpl

from .exec_tool import exec_code
from .loop import repl


@hookimpl
def rlm_operations() -> Components:
    """Declare `exec`."""
    return {"exec": exec_code}


@hookimpl
def rlm_strategies() -> Components:
    """Declare the loop."""
    return {"repl": repl}
