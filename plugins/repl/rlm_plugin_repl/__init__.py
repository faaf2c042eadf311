"""Code on a context: `rlm_exec`, and the recursive loop."""

from rlm_core import Components, Guidance, hookimpl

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


@hookimpl
def rlm_guidance() -> Guidance:
    """Tell agents how to use the tools."""
    return Guidance({40: "rlm_exec runs your Python on the text, to count or parse."})
