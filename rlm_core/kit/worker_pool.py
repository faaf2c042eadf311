"""Starting, reusing and ending the processes in which untrusted patterns and queries run."""

import atexit
import marshal
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from ..cancellation import check_cancelled
from ..errors import LimitError, PluginError, TimeLimitError
from . import worker_process

_EXIT_ON_TIMEOUT = 1
_POLL_SECONDS = 0.05


def most_workers() -> int:
    """One for each core that this process may use. Beyond 16, memory is the limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 16)


def run_in_process(
    function: Callable[..., Any], *arguments: object, seconds: float, memory: int, advice: str
) -> Any:
    """Call a function in another process, which is ended if the call is cancelled or passes a limit.

    The function must be at the top level of a module that imports nothing from the package around
    it. Its arguments and its result must be values that `marshal` can write. `memory` is in bytes,
    and `advice` ends the message for a limit.
    """
    path = function.__globals__["__file__"]
    task = path, function.__name__, None, seconds, [(seconds, arguments)]
    return run_in_workers(
        [task], f"The work took more than {seconds:,.0f} seconds. {advice}", path, (memory, advice)
    )[0][0]


def run_in_workers(
    tasks: Sequence[tuple[Any, ...]],
    too_slow: str,
    pool: str = "",
    memory: tuple[int, str] | None = None,
) -> list[list[Any]]:
    """Carry out each task in a process of its own, all at once. Cancellation ends the processes."""
    check_cancelled()
    idle, threads = _pool(os.getpid(), pool)
    workers = [_take(idle) for _ in tasks]
    try:
        # Windows cannot wait on a pipe with a timeout, so threads do the waiting.
        replies = [
            threads.submit(_exchange, *pair, too_slow) for pair in zip(workers, tasks, strict=True)
        ]
        while wait(replies, _POLL_SECONDS).not_done:
            check_cancelled()
            if memory and _resident_bytes(workers[0]) > memory[0]:
                raise LimitError(f"The work took more than {memory[0] // 10**6:,} MB. {memory[1]}")
        results = [reply.result() for reply in replies]
        while workers and len(idle) < most_workers():
            idle.append(workers.pop())
        return results
    finally:
        _end(workers)


def _resident_bytes(worker: Popen[bytes]) -> int:
    import psutil  # noqa: PLC0415

    with suppress(psutil.Error):
        return psutil.Process(worker.pid).memory_info().rss
    return 0


def _exchange(worker: Any, task: tuple[Any, ...], too_slow: str) -> list[Any]:
    try:
        # Wrapped as one bytes object, a task takes one read from the pipe, not one for each item.
        marshal.dump(marshal.dumps(task), worker.stdin)
        worker.stdin.flush()
        reply: list[Any] | str = marshal.loads(marshal.load(worker.stdout))
    except (EOFError, OSError):
        if worker.wait() == _EXIT_ON_TIMEOUT:
            raise TimeLimitError(too_slow) from None
        reply = f"it ended with status {worker.returncode}"
    if isinstance(reply, str):
        raise PluginError(f"A worker process failed: {reply}.")
    return reply


@cache
def _pool(_process: int, _name: str) -> tuple[list[Popen[bytes]], ThreadPoolExecutor]:
    """The idle workers and the waiting threads. A forked process must not share its parent's."""
    idle: list[Popen[bytes]] = []
    atexit.register(_end, idle)
    return idle, ThreadPoolExecutor(1024, "rlm-worker")


def _take(idle: list[Popen[bytes]]) -> Popen[bytes]:
    with suppress(IndexError):
        while (worker := idle.pop()).poll() is not None:
            _end([worker])
        return worker
    # Without `site`, a worker starts in a few milliseconds.
    command = [sys.executable, "-I", "-S", "-W", "ignore", worker_process.__file__]
    paths = filter(os.path.isabs, sys.path)
    return Popen([*command, *paths], stdin=PIPE, stdout=PIPE, stderr=DEVNULL)


def _end(workers: Sequence[Popen[bytes]]) -> None:
    for worker in workers:
        with suppress(OSError), worker:  # Leaving closes the pipes, and waits.
            worker.kill()
