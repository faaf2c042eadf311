"""Running one program to its end, and leaving none of its children behind."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

_ERROR_BYTES = 65_536


@dataclass(frozen=True)
class ProgramResult:
    """`errors` is the end of standard error. With `output_exceeded`, it was ended for printing too much."""

    status: int
    output: bytes
    errors: bytes
    output_exceeded: bool


async def run_program(words: Sequence[str], given: bytes, max_bytes: int) -> ProgramResult:
    """Run it with `given` on standard input. Cancelling this ends its whole process group."""
    # An empty folder, since programs take settings and code from the one that they start in.
    with tempfile.TemporaryDirectory(prefix="rlm-", ignore_cleanup_errors=True) as folder:
        transport, child = await asyncio.get_running_loop().subprocess_exec(
            lambda: _OutputCollector(max_bytes), *words, cwd=folder, start_new_session=True
        )
        try:
            stdin = cast("asyncio.WriteTransport", transport.get_pipe_transport(0))
            stdin.write(given)
            stdin.close()
            await child.closed.wait()
        finally:
            child.kill_group()
            try:
                await child.exited.wait()
            finally:
                transport.close()
    status = transport.get_returncode() or 0
    return ProgramResult(status, bytes(child.output), bytes(child.errors), child.output_exceeded)


class _OutputCollector(asyncio.SubprocessProtocol):
    def __init__(self, max_bytes: int) -> None:
        self.output, self.errors = bytearray(), bytearray()
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self.output_exceeded = self._ended = False
        self._max_bytes = max_bytes

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._pid = cast("asyncio.SubprocessTransport", transport).get_pid()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.errors = (self.errors + data)[-_ERROR_BYTES:]
        elif len(self.output) + len(data) <= self._max_bytes:
            self.output += data
        else:
            self.output_exceeded = True
            self.kill_group()

    def process_exited(self) -> None:
        self.kill_group()  # A child that lived on would hold the pipes open.
        self.exited.set()

    def connection_lost(self, _: Exception | None) -> None:
        self.closed.set()

    def kill_group(self) -> None:
        if self._ended:
            return
        self._ended = True
        if sys.platform == "win32":
            taskkill = os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe")
            words = [taskkill, "/T", "/F", "/PID", str(self._pid)]
            subprocess.run(words, capture_output=True, check=False)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL)
