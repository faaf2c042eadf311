"""Calling one function many times, on all cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from .worker_pool import most_workers, run_in_workers

_FIRST_BATCH_BYTES, _MOST_BATCH_BYTES, _BATCHES_AHEAD = 1 << 15, 1 << 19, 4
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
    """Small at first, so that a little work is shared too."""
    batch, size, enough = [], 0, _FIRST_BATCH_BYTES
    for arguments in calls:
        batch.append(arguments)
        if (size := size + len(arguments[0])) >= enough:
            yield batch
            batch, size, enough = [], 0, min(enough * 9 // 8, _MOST_BATCH_BYTES)
    if batch:
        yield batch
