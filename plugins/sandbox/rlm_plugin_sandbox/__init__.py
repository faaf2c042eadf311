"""Confined Python: CPython restricted by the operating system, and Monty."""

import sys

from rlm_core import Interpreter, SandboxError, Setup, hookimpl

from .supervisor import Supervisor


def cpython(setup: Setup, /) -> Interpreter:
    """Full CPython, confined by Landlock and seccomp on Linux and by Seatbelt on macOS.

    It needs Linux 5.13 or later with Landlock and glibc, or macOS. Before any code runs, the worker
    tries to reach files, sockets and processes, and the sandbox does not start if it can. It lacks
    third-party packages, threads, `ssl`, temporary files and the time-zone database. Code can learn
    the time, the kind of processor, and Python's version and paths; on macOS, perhaps also whether
    a path exists.
    """
    if sys.platform not in ("linux", "darwin"):
        raise SandboxError("CPython can be confined only on Linux and macOS.")
    from .cpython_worker import CPythonWorker  # noqa: PLC0415

    return Supervisor(lambda: CPythonWorker(setup))


def monty(setup: Setup, /) -> Interpreter:
    """Monty, a subset of Python that has no way to reach the machine. It works everywhere.

    It lacks `yield`, `del`, subclasses of built-in types, a function as the replacement in
    `re.sub`, and most modules. It has `csv`, `datetime`, `decimal`, `math`, `statistics`,
    `itertools`, `functools`, `dataclasses` and `hashlib`. Code can learn the time.
    """
    from .monty_worker import MontyWorker  # noqa: PLC0415

    return Supervisor(lambda: MontyWorker(setup))


vars(cpython).update(
    rank=20,
    dialect="This is CPython with its standard library only: no other packages, files, network, "
    "processes, threads, asyncio or named time zones.",
)
vars(monty).update(
    rank=10,
    dialect="This is Monty, a subset of Python: no yield, del, subclasses of builtins, files or "
    "network, no function as re.sub's replacement, and no io, ast, xml, sqlite3, heapq, string or "
    "textwrap. Call the given functions from loops or comprehensions, never through map() or a "
    "sort key.",
)


@hookimpl
def rlm_sandboxes() -> dict[str, object]:
    """Declare the sandboxes."""
    return {"cpython": cpython, "monty": monty}
