"""The processes that scan.

`re` cannot be interrupted and holds the GIL, so patterns run in processes of their own. That gives
a time limit, every core, and a server that keeps replying.
"""

import atexit
import marshal
import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, cast

from rlm_core import PluginError, TimeLimitError

_START = "import sys; sys.path += sys.argv[1:]; import scanner; scanner.serve()"
_EXIT_ON_TIMEOUT = 1


class _Worker:
    def __init__(self) -> None:
        # Without `site` and the package above `scanner`, a worker starts in a few milliseconds.
        paths = [str(Path(__file__).parent), *filter(os.path.isabs, sys.path)]
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-W", "ignore", "-c", _START, *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._in = cast("IO[bytes]", self.process.stdin)
        self._out = cast("IO[bytes]", self.process.stdout)

    def send(self, task: tuple[Any, ...]) -> None:
        with suppress(OSError):  # If it is dead, `receive` says why.
            marshal.dump(task, self._in)
            self._in.flush()

    def receive(self) -> list[Any]:
        try:
            result = marshal.load(self._out)
        except EOFError:
            if self.process.wait() == _EXIT_ON_TIMEOUT:
                raise TimeLimitError(
                    "The pattern ran out of time. Repeats inside repeats, as in (a+)+, are the usual "
                    "cause: simplify it, narrow the context, or raise the option `timeout`."
                ) from None
            result = f"it ended with status {self.process.returncode}"
        if isinstance(result, str):
            raise PluginError(f"A search process of plugin 'filters' failed: {result}.")
        return list(result)

    def end(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:  # Closes the pipes, and waits.
            pass


def most_workers() -> int:
    """One for each core that this process may use. Beyond 16, memory is the limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 16)


def run_in_workers(tasks: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    """Carry out each task in a process of its own, all at once."""
    idle = _idle(os.getpid())
    workers = [_take(idle) for _ in tasks]
    try:
        for worker, task in zip(workers, tasks, strict=True):
            worker.send(task)
        results = [worker.receive() for worker in workers]
        while workers and len(idle) < most_workers():
            idle.append(workers.pop())
        return results
    finally:
        _end(workers)


@cache
def _idle(_process: int) -> deque[_Worker]:
    """The workers kept for the next search. A forked process must not share its parent's."""
    idle: deque[_Worker] = deque()
    atexit.register(_end, idle)
    return idle


def _take(idle: deque[_Worker]) -> _Worker:
    with suppress(IndexError):
        while (worker := idle.pop()).process.poll() is not None:
            worker.end()
        return worker
    return _Worker()


def _end(workers: Sequence[_Worker]) -> None:
    for worker in workers:
        worker.end()
