"""A Monty process. It can do nothing to the machine but ask the host, which refuses."""

import json
import os
import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from typing import Any

import pydantic_monty as monty

from rlm_core import Execution, HostCall, SandboxError, Setup, Step

from . import monty_source
from .output import KILLED, Output
from .watchdog import Watchdog
from .worker.json_values import described, plain
from .worker.protocol import TIMED_OUT, encoded

_PIECE = 200 << 20  # Monty takes at most 256 MB in a message.
_OWN_USE = 16 << 20
_GRACE = 0.25
_OUT_OF_TIME: monty.ExternalResult = {"exc_type": "KeyboardInterrupt", "message": TIMED_OUT}

# Yields each call for the host, and is sent the reply.
Flow = Generator[HostCall, dict[str, Any], Any]


class MontyWorker:
    """One session in a process of its own. It can be interrupted only in a call or a sleep."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._output = Output(setup.output)
        self._cells: dict[str, tuple[int, list[str]]] = {}
        self._feeds = 0
        self._has_context = False
        self._deadline = 0.0
        self._ended = threading.Event()
        with ExitStack() as held:
            try:
                self._session = _session(setup, held)
                self._feed(monty_source.PRELUDE)
            except (OSError, RuntimeError, monty.MontyError) as error:
                raise SandboxError(f"Monty could not be started: {error}") from error
            if (pid := self._session.worker_pid) is None:
                raise SandboxError("Monty ended as soon as it had started.")
            self._pid = pid
            held.callback(Watchdog(pid).dismiss)
            self._held = held.pop_all()

    def run(self, code: str, seconds: float) -> Step:
        """Start a cell."""
        self._output = Output(self._setup.output)
        self._flow = self._cell(code)
        return self._step(None, seconds)

    def resume(self, reply: dict[str, Any], seconds: float) -> Step:
        """Give the waiting call a `value` or an `error`; with no time left, time the cell out."""
        return self._step(reply, seconds)

    def kill(self) -> None:
        """End the process."""
        if not self._ended.is_set():
            self._ended.set()
            with suppress(OSError):  # It has ended by itself.
                os.kill(self._pid, 9)

    def release(self) -> None:
        """End the process and free what it held."""
        self.kill()
        self._held.close()

    def _late(self) -> bool:
        return time.monotonic() >= self._deadline

    def _step(self, reply: Any, seconds: float) -> Step:
        self._deadline = time.monotonic() + seconds
        timer = threading.Timer(min(max(seconds, 0) + _GRACE, threading.TIMEOUT_MAX), self.kill)
        timer.daemon = True
        timer.start()
        try:
            step: Step = self._flow.send(reply)
        except StopIteration as stop:
            step = stop.value
        except monty.MontyError as error:
            if isinstance(error, monty.MontyCrashedError):
                self._ended.set()
            step = self._lost(str(error))
        except _BrokenError:
            step = self._lost("The worker asked for something that was never offered")
        finally:
            timer.cancel()
        killed = self._ended.is_set() and not (isinstance(step, Execution) and step.state_lost)
        return self._lost("The worker ended") if killed else step

    def _lost(self, reason: str) -> Execution:
        error = KILLED if (late := self._late()) else f"{reason}, so the variables are gone.\n"
        return self._output.ended(error=error, timed_out=late, lost=True)

    def _cell(self, code: str) -> Flow:
        cell = monty_source.marked(code)
        if cell.reaches_context and not self._has_context:
            self._load()
        yield from self._driven(monty_source.opening(self._setup.functions, self._has_context))
        lines = code.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        self._cells[f"<python-input-{self._feeds}>"] = (len(self._cells) + 1, lines)
        result, problem = None, ""
        try:
            result = plain((yield from self._outcome(cell.source)), describe=_described)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            if not error.traceback() and isinstance(error.exception(), MemoryError):
                raise  # The heap is full, and no cell could run to empty it.
            problem = self._traceback(error)
        except ValueError as error:
            problem = f"ValueError: {error}\n"
        return self._output.ended(result, problem, timed_out=self._late())

    def _outcome(self, source: str) -> Flow:
        try:
            yield from self._driven(source)
        except monty.MontyRuntimeError as error:
            if error.display("type-msg") != "SystemExit":
                raise
        return (yield from self._driven(monty_source.OUTCOME))

    def _load(self) -> None:
        rest = self._setup.corpus.whole
        while not self._has_context or rest.size:
            piece, rest = rest.head(_PIECE), rest.cut(rest.start + _PIECE, rest.end)
            joining = "_rlm_context + " if self._has_context else ""
            self._feed(f"_rlm_context = {joining}_rlm_piece\n_rlm_piece = None", piece.text)
            self._has_context = True

    def _feed(self, source: str, piece: str = "") -> monty.SyncSnapshot:
        self._feeds += 1
        return self._session.feed_start(
            source, inputs={"_rlm_piece": piece}, print_callback=self._output.write
        )

    def _driven(self, source: str) -> Flow:
        state = self._feed(source)
        while not isinstance(state, monty.MontyComplete):
            if isinstance(state, monty.FutureSnapshot):
                raise _BrokenError
            if isinstance(state, monty.FunctionSnapshot):
                if state.function_name == monty_source.HOST:
                    state = state.resume((yield from self._call(state.args)))
                    continue
                if state.is_os_function and state.function_name == "time.sleep":
                    self._ended.wait(min(state.args[0], self._deadline - time.monotonic()))
                    state = state.resume(_OUT_OF_TIME if self._late() else {"return_value": None})
                    continue
            state = state.resume_auto()  # It was given no mounts, names or system: all is refused.
        return state.output

    def _call(self, request: tuple[Any, ...]) -> Flow:
        try:
            request = plain(request, describe=_described)
        except ValueError as error:
            return {"exception": error}
        match request:
            case [str(name), list(args), dict(kwargs)] if name in self._setup.functions:
                reply = {} if self._late() else (yield HostCall(name, args, kwargs))
            case _:
                raise _BrokenError
        return _OUT_OF_TIME if self._late() else _answer(reply)

    def _traceback(self, error: monty.MontyRuntimeError | monty.MontySyntaxError) -> str:
        text = "Traceback (most recent call last):\n"
        for frame in error.traceback()[-50:]:
            if frame.filename in self._cells:
                number, lines = self._cells[frame.filename]
                place = frame.function_name or "<module>"
                text += f'  File "<cell {number}>", line {frame.line}, in {place}\n'
                text += f"    {''.join(lines[frame.line - 1 : frame.line]).strip()}\n"
        ending = f"TimeoutError: {TIMED_OUT}" if self._late() else error.display("type-msg")
        return f"{text}{ending}\n"


class _BrokenError(Exception):
    """The code asked for something that was never offered."""


def _session(setup: Setup, held: ExitStack) -> monty.MontySession:
    pool = held.enter_context(monty.Monty(min_processes=0, max_checkouts_per_worker=1))
    session = pool.checkout(
        limits={
            # The text is held twice while it arrives, and the limit cannot be lowered afterwards.
            "max_memory": setup.memory + _OWN_USE + 2 * setup.corpus.whole.size,
            "max_suspensions": 1 << 40,
        },
        print_flush_interval=0,  # A kill then loses no finished line.
        os_policy={"sleep": "call_host"},
    )
    return held.enter_context(session)


def _answer(reply: dict[str, Any]) -> monty.ExternalResult:
    """The reply as CPython would get it. One that Monty cannot take would leave it waiting."""
    body = encoded(reply)
    if len(body) > _PIECE:
        return {"exception": RuntimeError(f"The reply is over {_PIECE >> 20} MB. Ask for less.")}
    reply = json.loads(body)
    if "error" in reply:
        return {"exception": RuntimeError(reply["error"])}
    return {"return_value": reply["value"]}


def _described(value: Any) -> Any:
    if isinstance(value, monty.MontyClassProxy):
        return value.attributes if value.is_dataclass else f"<{value.name} object>"
    return described(value)
