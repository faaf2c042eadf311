"""Starting, reusing and ending the processes in which untrusted patterns and queries run."""

import atexit
import marshal
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from ..cancellation import check_cancelled, on_cancel
from ..errors import LimitError, PluginError, TimeLimitError
from . import worker_process

_EXIT_ON_TIMEOUT = 1
_POLL_SECONDS = 0.05


def most_workers() -> int:
    """One for each core that this process may use. Beyond 16, memory is the limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 16)


def run_in_process(
    function: Callable[..., Any] | tuple[str, str],
    *arguments: object,
    seconds: float,
    memory: int,
    advice: str,
    process: Popen[bytes] | None = None,
) -> Any:
    """Call a function in another process, which is ended if the call is cancelled or passes a limit.

    The function must be at the top level of a module that imports nothing from the package around
    it. To spare this process the import, give the module's path and the function's name instead.
    Its arguments and its result must be values that `marshal` can write. `memory` is in bytes, and
    `advice` ends the message for a limit. A `process` is one from `process_for`.
    """
    path, name = (
        (function.__globals__["__file__"], function.__name__) if callable(function) else function
    )
    task = path, name, None, seconds, [(seconds, arguments)]
    too_slow = f"The work took more than {seconds:,.0f} seconds. {advice}"
    taken = nullcontext(process) if process else process_for(path)
    with taken as worker, _memory_limit(worker, memory, advice):
        _send(worker, task)
        return _receive(worker, too_slow)[0]


@contextmanager
def process_for(path: str) -> Iterator[Popen[bytes]]:
    """A process that is kept for a `with` block, for several calls to the module at a path."""
    with _workers(1, path) as (worker,):
        yield worker


def run_in_workers(tasks: Sequence[tuple[Any, ...]], too_slow: str) -> list[list[Any]]:
    """Carry out each task in a process of its own, all at once."""
    with _workers(len(tasks), "patterns") as workers:
        for worker, task in zip(workers, tasks, strict=True):
            _send(worker, task)
        return [_receive(worker, too_slow) for worker in workers]


@contextmanager
def _workers(count: int, pool: str) -> Iterator[list[Popen[bytes]]]:
    """Processes for the length of a block. Cancellation ends them, and so does any error."""
    idle = _idle(os.getpid(), pool)
    workers = [_take(idle) for _ in range(count)]

    def kill() -> None:
        for worker in workers.copy():
            worker.kill()

    try:
        with on_cancel(kill):
            yield workers
        check_cancelled()
        while workers and len(idle) < most_workers():
            idle.append(workers.pop())
    finally:
        _end(workers)


@contextmanager
def _memory_limit(worker: Popen[bytes], most: int, advice: str) -> Iterator[None]:
    done, exceeded = threading.Event(), threading.Event()

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            import psutil  # noqa: PLC0415

            with suppress(psutil.Error):
                if psutil.Process(worker.pid).memory_info().rss > most:
                    exceeded.set()
                    worker.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        if exceeded.is_set():
            raise LimitError(f"The work took more than {most // 10**6:,} MB. {advice}")


def _send(worker: Any, task: tuple[Any, ...]) -> None:
    with suppress(OSError):  # The reply will tell why.
        # Wrapped as one bytes object, a task takes one read from the pipe, not one for each item.
        marshal.dump(marshal.dumps(task), worker.stdin)
        worker.stdin.flush()


def _receive(worker: Any, too_slow: str) -> list[Any]:
    try:
        reply: list[Any] | str = marshal.loads(marshal.load(worker.stdout))
    except (EOFError, OSError):
        check_cancelled()
        if worker.wait() == _EXIT_ON_TIMEOUT:
            raise TimeLimitError(too_slow) from None
        reply = f"it ended with status {worker.returncode}"
    if isinstance(reply, str):
        raise PluginError(f"A worker process failed: {reply}.")
    return reply


@cache
def _idle(_process: int, _pool: str) -> list[Popen[bytes]]:
    """A forked process must not share its parent's workers."""
    idle: list[Popen[bytes]] = []
    atexit.register(_end, idle)
    return idle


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
