"""Confined Python: CPython under the operating system's locks, and Monty."""

import sys
from collections.abc import Callable
from typing import Any

from rlm_core import Interpreter, SandboxError, Setup, hookimpl

from .supervisor import Supervisor

Start = Callable[[Setup], Interpreter]


def _sandbox(rank: int, dialect: str) -> Callable[[Start], Start]:
    def declare(start: Start) -> Start:
        vars(start).update(rank=rank, dialect=dialect)
        return start

    return declare


@_sandbox(
    rank=20,
    dialect="This is CPython with its standard library only: no other packages, files, network, "
    "processes, threads, asyncio or named time zones.",
)
def cpython(setup: Setup, /) -> Interpreter:
    """Full CPython, confined by Landlock and seccomp on Linux and by Seatbelt on macOS."""
    if sys.platform not in ("linux", "darwin"):
        raise SandboxError("CPython can be confined only on Linux and macOS.")
    from .cpython_worker import CPythonWorker  # noqa: PLC0415

    return Supervisor(lambda: CPythonWorker(setup))


@_sandbox(
    rank=10,
    dialect="This is Monty, a subset of Python: no yield, del, subclasses of builtins, files or "
    "network, no function as "
    "re.sub's replacement, and no io, ast, xml, sqlite3, heapq, string or textwrap. Call the "
    "given functions from loops or comprehensions, never through map() or a sort key.",
)
def monty(setup: Setup, /) -> Interpreter:
    """Monty, a subset of Python that has no way to reach the machine. It works everywhere."""
    from .monty_worker import MontyWorker  # noqa: PLC0415

    return Supervisor(lambda: MontyWorker(setup))


@hookimpl
def rlm_sandboxes() -> dict[str, Callable[..., Any]]:
    """Declare the sandboxes."""
    return {"cpython": cpython, "monty": monty}
