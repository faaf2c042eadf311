"""Timing one program on one input."""

import asyncio
import statistics
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass
from itertools import count, groupby
from pathlib import Path
from typing import Any

import psutil

from rlm_core import RLMError

from .drivers import Perform, UnsupportedError
from .inputs import append_line, restored
from .steps import LOAD, Step

Cell = dict[str, Any]
Processes = Callable[[], list[psutil.Process]]

_ENOUGH_SECONDS = 1.0
_SAMPLE_SECONDS, _SAMPLES_BETWEEN_LISTINGS = 0.01, 20


@dataclass(frozen=True)
class Timer:
    """Repeats a step up to `most_runs` times, until it has taken a second in all.

    With `cpu`, it counts the CPU time of this process and all below it, and samples no memory.
    """

    patience: float
    most_runs: int
    cpu: bool

    async def time_steps(
        self, driver: AbstractAsyncContextManager[Perform], steps: Sequence[Step], source: Path
    ) -> dict[str, Cell]:
        """A cell for a server's start, and for each step that it has: `seconds`, or why it `failed`."""
        earlier = set(_descendants())

        def processes() -> list[psutil.Process]:
            return [process for process in _descendants() if process not in earlier]

        elapsed = self._stopwatch()
        async with driver as perform:
            start = {"seconds": elapsed()}
            is_server = bool(processes())
            cells: dict[str, Cell] = {"start": start} if is_server else {}
            with closing(_undoing_appends(steps, source)) as in_turn:
                for step in in_turn:
                    if cell := await self._cell(perform, step, source, processes):
                        cells[step.label] = cell
                    if step.label == LOAD and "seconds" not in cell:
                        break  # Without the text, a program can do nothing.
                    if is_server and "late" in cell:
                        break  # It is still at work, so later times would mean nothing.
        return cells

    async def _cell(self, perform: Perform, step: Step, source: Path, processes: Processes) -> Cell:
        memory: AbstractContextManager[list[int]] = (
            nullcontext([]) if self.cpu else _peak_memory(processes)
        )
        try:
            with memory as peak:
                cell = await self._repeat(perform, step, source)
        except UnsupportedError:
            return {}
        except RLMError as error:
            return {"failed": " ".join(str(error).split())[:200]}
        except TimeoutError:
            return {"failed": f"over {self.patience:g} s", "late": True}
        return cell | ({"megabytes": round(max(peak) / 1e6)} if peak else {})

    async def _repeat(self, perform: Perform, step: Step, source: Path) -> Cell:
        runs, totals = list[float](), []
        while len(runs) < (1 if step.first else self.most_runs) and sum(runs) < _ENOUGH_SECONDS:
            if step.append is not None:
                append_line(source, step.append)
            elapsed = self._stopwatch()
            async with asyncio.timeout(self.patience):
                totals.append([await perform(step, given) for given in step.calls])
            runs.append(elapsed())
        # Programs make different numbers of runs, and so of appends.
        counted = {"totals": totals[0]} if step.counted and None not in totals[0] else {}
        return {"seconds": statistics.median(runs)} | counted

    def _stopwatch(self) -> Callable[[], float]:
        """Start one. The function gives the seconds since then."""
        if not self.cpu:
            started = time.perf_counter()
            return lambda: time.perf_counter() - started
        # Listing the others takes time of our own, so it is done outside our two readings.
        others, own = _others_cpu_time(), time.process_time()
        return lambda: time.process_time() - own + max(0, _others_cpu_time() - others)


def _undoing_appends(steps: Sequence[Step], source: Path) -> Generator[Step, None, None]:
    """The steps. After each run of them that appends, the input is as it was."""
    for appends, group in groupby(steps, lambda step: step.append is not None):
        if appends:
            with restored(source):
                yield from group
        else:
            yield from group


def _descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _others_cpu_time() -> float:
    """What the processes below this one have used, whether they have ended or not."""
    assert sys.platform == "linux"
    import resource  # noqa: PLC0415

    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = ended.ru_utime + ended.ru_stime
    for process in _descendants():
        with suppress(psutil.Error, OSError):
            # The process's own clock, as `clock_getcpuclockid` names it. psutil's has ticks of 10 ms.
            seconds += time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])
    return seconds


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
