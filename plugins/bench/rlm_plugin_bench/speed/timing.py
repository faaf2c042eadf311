"""Timing one program on one input."""

import asyncio
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from itertools import count
from typing import Any

import psutil

from rlm_core import RLMError

from .drivers import Perform, UnsupportedError
from .steps import Step

Cell = dict[str, Any]
Processes = Callable[[], list[psutil.Process]]

# A step is repeated up to so many times, until it has taken so long in all.
_MOST_RUNS, _ENOUGH_SECONDS = 9, 1.0
_SAMPLE_SECONDS, _SAMPLES_BETWEEN_LISTINGS = 0.01, 20


async def time_steps(
    driver: AbstractAsyncContextManager[Perform], steps: Sequence[Step], patience: float
) -> dict[str, Cell]:
    """A cell for its start, and for each step that it has: `seconds`, or why it `failed`."""
    earlier = set(psutil.Process().children(recursive=True))

    def processes() -> list[psutil.Process]:
        return [p for p in psutil.Process().children(recursive=True) if p not in earlier]

    started = time.perf_counter()
    async with driver as perform:
        cells: dict[str, Cell] = {"start": {"seconds": time.perf_counter() - started}}
        is_server = bool(processes())
        for step in steps:
            try:
                cells[step.label] = await _time(perform, step, patience, processes)
            except UnsupportedError:
                if step.label == "load" and is_server:  # A server without the text can do nothing.
                    break
            except RLMError as error:
                cells[step.label] = {"failed": " ".join(str(error).split())[:200]}
                if step.label == "load":
                    break
            except TimeoutError:
                cells[step.label] = {"failed": f"over {patience:g} s"}
                if is_server:  # It is still at work, so later times would mean nothing.
                    break
    return cells if is_server else {label: c for label, c in cells.items() if label != "start"}


async def _time(perform: Perform, step: Step, patience: float, processes: Processes) -> Cell:
    runs: list[float] = []
    with _peak_memory(processes) as peak:
        while len(runs) < (1 if step.first else _MOST_RUNS) and sum(runs) < _ENOUGH_SECONDS:
            started = time.perf_counter()
            async with asyncio.timeout(patience):
                totals = [await perform(step, given) for given in step.calls]
            runs.append(time.perf_counter() - started)
    counted = {} if None in totals else {"totals": totals}
    return {"seconds": statistics.median(runs), "megabytes": round(max(peak) / 1e6)} | counted


@contextmanager
def _peak_memory(listing: Processes) -> Iterator[list[int]]:
    """Samples of the private bytes of some processes. Mapped files do not count."""
    samples, stop, children = [0], threading.Event(), listing()

    def sample(processes: list[psutil.Process]) -> None:
        with suppress(psutil.Error):
            infos = [process.memory_info() for process in processes]
            samples.append(sum(info.rss - getattr(info, "shared", 0) for info in infos))

    def watch(processes: list[psutil.Process]) -> None:
        rounds = count(1)
        while not stop.wait(_SAMPLE_SECONDS):
            processes = processes if next(rounds) % _SAMPLES_BETWEEN_LISTINGS else listing()
            sample(processes)

    thread = threading.Thread(target=watch, args=(children,))
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()
        sample(listing())
