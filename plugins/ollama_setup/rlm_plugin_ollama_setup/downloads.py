"""Long waits that show their progress, and that end when the user gives up."""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rlm_core import Attempt

TICK = 0.1

Report = Callable[[int, int], None]


def follow(attempt: Attempt, transfer: Callable[[Report], Coroutine[Any, Any, None]]) -> None:
    """Run `transfer(report)`. It can be given up even while the other side says nothing."""
    latest = [0, 0]

    def report(done: int, total: int) -> None:
        latest[:] = done, total

    async def watch() -> None:
        task = asyncio.create_task(transfer(report))
        while not task.done():
            attempt.progress(*latest)
            await asyncio.wait([task], timeout=TICK)
        task.result()
        attempt.progress(*latest)

    asyncio.run(watch())


@contextmanager
def alone(folder: Path, attempt: Attempt) -> Iterator[Attempt]:
    """Wait until no other run is changing the installation. The lock ends with its process.

    Use the attempt that this gives: its failure is undone before the next run may look.
    """
    assert sys.platform != "win32"
    import fcntl  # noqa: PLC0415

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock, ExitStack() as undo:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                attempt.progress(0, 0)
                time.sleep(TICK)
        yield Attempt(attempt.progress, undo.callback)
        undo.pop_all()
