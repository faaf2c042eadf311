"""Calling one function many times, on all cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from .worker_pool import most_workers, run_in_workers

_BATCH_BYTES, _BATCHES_AHEAD = 1 << 16, 4
_SECONDS = 300


def map_in_workers(
    function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], too_slow: str
) -> Iterator[Any]:
    """The result of each call, in order. The first argument of each is the bytes to work on.

    The rules of `run_in_process` hold for the function, its arguments and its result.
    """
    target = function.__globals__["__file__"], function.__name__, None, _SECONDS
    threads, pending = ThreadPoolExecutor(most_workers()), deque[Future[list[list[Any]]]]()
    try:
        for batch in _batches(calls):
            task = (*target, [(_SECONDS, arguments) for arguments in batch])
            pending.append(threads.submit(copy_context().run, run_in_workers, [task], too_slow))
            if len(pending) > most_workers() * _BATCHES_AHEAD:
                yield from pending.popleft().result()[0]
        while pending:
            yield from pending.popleft().result()[0]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _batches(calls: Iterable[tuple[Any, ...]]) -> Iterator[list[tuple[Any, ...]]]:
    batch, size = [], 0
    for arguments in calls:
        batch.append(arguments)
        if (size := size + len(arguments[0])) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
