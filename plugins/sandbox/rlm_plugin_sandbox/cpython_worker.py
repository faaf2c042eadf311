"""The host's side of a confined CPython process, which it trusts in nothing once code has run."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rlm_core import Execution, HostCall, SandboxError, Setup, Step

from .output import KILLED, Output
from .pipes import BrokenWorkerError, Pipes
from .stdlib_modules import marshalled_module
from .watchdog import Watchdog
from .worker.protocol import framed, length_prefixed

# As a top-level package, so that neither this plugin's name nor rlm_core is needed.
_BOOT = "import sys; sys.path.append(sys.argv[1]); import worker.main; worker.main.main()"
_START_SECONDS = 30.0
_GRACE = 1.0
_SIGNAL_INTERVAL = 0.05


class CPythonWorker:
    """A process that has confined itself and passed its self-test. It is stopped between steps."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._output = Output(setup.output)
        self._pipes = Pipes(lambda stream, text: self._output.write(stream, text))  # noqa: PLW0108
        with ExitStack() as held:
            held.callback(self._pipes.close)
            try:
                self._process = held.enter_context(_spawn(*self._pipes.worker_ends))
                held.callback(self.kill)
                held.callback(Watchdog(self._process.pid).stop)
                self._confine()
            except OSError as error:
                raise SandboxError(f"Python could not be started: {error}.") from error
            self._held = held.pop_all()

    def run(self, code: str, seconds: float) -> Step:
        """Start a cell."""
        self._output = Output(self._setup.output)
        return self._step(framed({"code": code}), seconds)

    def resume(self, reply: dict[str, Any], seconds: float) -> Step:
        """Give the waiting call a `value` or an `error`; with no time left, time the cell out."""
        return self._step(framed(reply if seconds > 0 else {}), seconds)

    def kill(self) -> None:
        """End the process."""
        self._process.kill()

    def release(self) -> None:
        """End the process and free what it held."""
        self.kill()
        self._held.close()

    def _confine(self) -> None:
        whole = self._setup.corpus.whole
        with tempfile.TemporaryDirectory(prefix="rlm-canary-") as folder:
            canary = Path(folder, "canary")
            canary.write_text("canary")
            settings = {
                "canary": str(canary),
                "functions": list(self._setup.functions),
                "memory": self._setup.memory,
                "size": whole.size,
                "length": whole.length,
            }
            self._pipes.send(framed(settings))
            try:
                message = self._receive(time.monotonic() + _START_SECONDS)
            except BrokenWorkerError as error:
                message = ["unsafe", f"The worker {error}. {self._state_lost('').stderr[-500:]}"]
        if message != ["ready"]:
            raise SandboxError(message[-1] if message else "The worker did not start in time.")

    def _step(self, request: bytes, seconds: float) -> Step:
        deadline, late = time.monotonic() + max(seconds, 0), seconds <= 0
        self._process.send_signal(signal.SIGCONT)
        try:
            self._pipes.send(request)
            while (now := time.monotonic()) < deadline + _GRACE:
                message = self._receive(now + _SIGNAL_INTERVAL if late else deadline)
                if message is None:
                    late = True
                    self._process.send_signal(signal.SIGALRM)
                elif step := self._handle_message(message, late):
                    return step
        except BrokenWorkerError as error:
            return self._state_lost(f"The worker {error}, so the variables are gone.\n", late)
        return self._state_lost(KILLED, late=True)

    def _receive(self, deadline: float) -> list[Any] | None:
        """The next message that is not an import, or None once the deadline has passed."""
        while True:
            match self._pipes.receive(deadline):
                case ["module", str(name)]:
                    self._pipes.send(length_prefixed(marshalled_module(name)))
                case message:
                    return message

    def _handle_message(self, message: list[Any], late: bool) -> Step | None:
        match message:
            case ["context"]:
                self._pipes.send(self._setup.corpus.whole.view)
            case ["call", str(name), list(args), dict(kwargs)] if name in self._setup.functions:
                if not late:
                    self._pause()
                    return HostCall(name, args, kwargs)
                self._pipes.send(framed({}))
            case ["done", result, str(error)]:
                self._pause()
                return self._output.to_execution(result, error, timed_out=late)
            case _:
                raise BrokenWorkerError("sent an unknown kind of message")
        return None

    def _pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)  # Its word that it has finished is not enough.
        self._pipes.drain()

    def _state_lost(self, error: str, late: bool = False) -> Execution:
        self.kill()
        self._pipes.drain()
        return self._output.to_execution(error=error, timed_out=late, lost=True)


def _spawn(requests: int, replies: int, stdout: int, stderr: int) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT, str(Path(__file__).parent)]
    # Some builds of Python cannot find their own shared library without this.
    needed = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    try:
        return subprocess.Popen(
            [*command, str(requests), str(replies)],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=(requests, replies),
            cwd="/",
            env={**needed, "TZ": "UTC0"},
            start_new_session=True,
        )
    finally:
        for descriptor in (requests, replies, stdout, stderr):
            os.close(descriptor)
