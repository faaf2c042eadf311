"""Downloads that show their progress, can be cancelled, and do not fill the disk."""

import asyncio
import shutil
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from rlm_core import Attempt, SetupError

TICK = 0.1

Progress = Callable[[int, int], None]


def run_with_progress(
    attempt: Attempt, transfer: Callable[[Progress], Coroutine[Any, Any, None]]
) -> None:
    """Run `transfer(report)`. The user can cancel it even while the server sends nothing."""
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


def require_space(folder: Path, size: int) -> None:
    """Raise unless the folder's disk has that many bytes free."""
    if size > (free := shutil.disk_usage(folder).free):
        raise SetupError(
            f"This needs about {size / 10**9:,.1f} GB in {folder}, and {free / 10**9:,.1f} GB "
            "are free. Make room, then run it again."
        )
