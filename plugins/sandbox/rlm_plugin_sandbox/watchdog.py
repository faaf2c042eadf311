"""A process that kills a worker when the host ends, however it ends.

The worker cannot be trusted to do that, and Linux's parent-death signal would come as soon as the
thread that started the worker ended.
"""

import subprocess
import sys

_PROGRAM = """
import os, sys
os.read(0, 1)
os.kill(int(sys.argv[1]), 9)
"""


class Watchdog:
    """Waits on a pipe that only the host holds."""

    def __init__(self, pid: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, str(pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def stop(self) -> None:
        """End it without its killing anything: the worker's id may be given to another process."""
        with self._process:
            self._process.kill()
            self._process.wait()
