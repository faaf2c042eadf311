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
from .worker.json_values import fallback, to_json
from .worker.protocol import TIMED_OUT, encoded

_MAX_MESSAGE = 200 << 20  # Monty takes at most 256 MB in a message.
_OVERHEAD = 16 << 20
_GRACE = 0.25
_OUT_OF_TIME: monty.ExternalResult = {"exc_type": "KeyboardInterrupt", "message": TIMED_OUT}
_RETURN_NONE: monty.ExternalResult = {"return_value": None}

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
            held.callback(Watchdog(pid).stop)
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

    def _is_late(self) -> bool:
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
            step = self._state_lost(str(error))
        except _UnknownRequestError:
            step = self._state_lost("The worker asked for something that was never offered")
        finally:
            timer.cancel()
        killed = self._ended.is_set() and not (isinstance(step, Execution) and step.state_lost)
        return self._state_lost("The worker ended") if killed else step

    def _state_lost(self, reason: str) -> Execution:
        error = KILLED if (late := self._is_late()) else f"{reason}, so the variables are gone.\n"
        return self._output.to_execution(error=error, timed_out=late, lost=True)

    def _cell(self, code: str) -> Flow:
        source, reaches_context = monty_source.instrument(code)
        if reaches_context and not self._has_context:
            self._load()
        yield from self._execute(monty_source.prefix(self._setup.functions, self._has_context))
        lines = code.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        self._cells[f"<python-input-{self._feeds}>"] = (len(self._cells) + 1, lines)
        result, problem = None, ""
        try:
            result = to_json((yield from self._outcome(source)), describe=_monty_fallback)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            if not error.traceback() and isinstance(error.exception(), MemoryError):
                raise  # The heap is full, and no cell could run to empty it.
            problem = self._traceback(error)
        except ValueError as error:
            problem = f"ValueError: {error}\n"
        return self._output.to_execution(result, problem, timed_out=self._is_late())

    def _outcome(self, source: str) -> Flow:
        try:
            yield from self._execute(source)
        except monty.MontyRuntimeError as error:
            if error.display("type-msg") != "SystemExit":
                raise
        return (yield from self._execute(monty_source.OUTCOME))

    def _load(self) -> None:
        rest = self._setup.corpus.whole
        while not self._has_context or rest.size:
            piece, rest = rest.head(_MAX_MESSAGE), rest.cut(rest.start + _MAX_MESSAGE, rest.end)
            joining = "_rlm_context + " if self._has_context else ""
            self._feed(f"_rlm_context = {joining}_rlm_piece\n_rlm_piece = None", piece.text)
            self._has_context = True

    def _feed(self, source: str, piece: str = "") -> monty.SyncSnapshot:
        self._feeds += 1
        return self._session.feed_start(
            source, inputs={"_rlm_piece": piece}, print_callback=self._output.write
        )

    def _execute(self, source: str) -> Flow:
        state = self._feed(source)
        while not isinstance(state, monty.MontyComplete):
            if isinstance(state, monty.FutureSnapshot):
                raise _UnknownRequestError
            if isinstance(state, monty.FunctionSnapshot):
                if state.function_name == monty_source.HOST:
                    state = state.resume((yield from self._call(state.args)))
                    continue
                if state.is_os_function and state.function_name == "time.sleep":
                    self._ended.wait(min(state.args[0], self._deadline - time.monotonic()))
                    state = state.resume(_OUT_OF_TIME if self._is_late() else _RETURN_NONE)
                    continue
            state = state.resume_auto()  # It was given no mounts, names or system: all is refused.
        return state.output

    def _call(self, request: tuple[Any, ...]) -> Flow:
        try:
            request = to_json(request, describe=_monty_fallback)
        except ValueError as error:
            return {"exception": error}
        match request:
            case [str(name), list(args), dict(kwargs)] if name in self._setup.functions:
                reply = {} if self._is_late() else (yield HostCall(name, args, kwargs))
            case _:
                raise _UnknownRequestError
        return _OUT_OF_TIME if self._is_late() else _answer(reply)

    def _traceback(self, error: monty.MontyRuntimeError | monty.MontySyntaxError) -> str:
        text = "Traceback (most recent call last):\n"
        for frame in error.traceback()[-50:]:
            if frame.filename in self._cells:
                number, lines = self._cells[frame.filename]
                place = frame.function_name or "<module>"
                text += f'  File "<cell {number}>", line {frame.line}, in {place}\n'
                text += f"    {''.join(lines[frame.line - 1 : frame.line]).strip()}\n"
        ending = f"TimeoutError: {TIMED_OUT}" if self._is_late() else error.display("type-msg")
        return f"{text}{ending}\n"


class _UnknownRequestError(Exception):
    """The code asked for something that was never offered."""


def _session(setup: Setup, held: ExitStack) -> monty.MontySession:
    pool = held.enter_context(monty.Monty(min_processes=0, max_checkouts_per_worker=1))
    session = pool.checkout(
        limits={
            # The text is held twice while it arrives, and the limit cannot be lowered afterwards.
            "max_memory": setup.memory + _OVERHEAD + 2 * setup.corpus.whole.size,
            "max_suspensions": 1 << 40,
        },
        print_flush_interval=0,  # A kill then loses no finished line.
        os_policy={"sleep": "call_host"},
    )
    return held.enter_context(session)


def _answer(reply: dict[str, Any]) -> monty.ExternalResult:
    """The reply as CPython would get it. One that Monty cannot take would leave it waiting."""
    body = encoded(reply)
    if len(body) > _MAX_MESSAGE:
        return {
            "exception": RuntimeError(f"The reply is over {_MAX_MESSAGE >> 20} MB. Ask for less.")
        }
    reply = json.loads(body)
    if "error" in reply:
        return {"exception": RuntimeError(reply["error"])}
    return {"return_value": reply["value"]}


def _monty_fallback(value: Any) -> Any:
    if isinstance(value, monty.MontyClassProxy):
        return value.attributes if value.is_dataclass else f"<{value.name} object>"
    return fallback(value)
