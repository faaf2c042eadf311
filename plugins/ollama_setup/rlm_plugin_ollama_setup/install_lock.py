"""The lock that lets one run at a time change the installation."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rlm_core import Attempt

from .downloads import TICK


def run_locked(
    folder: Path, done: Callable[[], object], step: Callable[[Attempt], None], attempt: Attempt
) -> None:
    """Wait for the lock, then run `step` unless another run has `done` it meanwhile.

    A failure is undone before the next run gets the lock. The lock ends with its process.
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
        if not done():
            step(Attempt(attempt.progress, undo.callback))
        undo.pop_all()
