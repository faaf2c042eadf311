"""What a sandbox takes and gives, and the choice among those installed."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...cancellation import check_cancelled
from ...errors import InputError, RLMError, SandboxError
from ...runtime import Runtime
from ...text.corpus import Corpus

_MOST_KEPT, _SECONDS_TO_WAIT = 4, 600


@dataclass(frozen=True)
class Setup:
    """What confined code gets: the text as `context`, and `functions` that the host carries out.

    `memory` is in bytes, beside what `context` takes. `output` is the most characters that are
    kept of a cell's standard output, and of its standard error. The corpus is open only while the
    sandbox starts, but its `data` and an open descriptor of its `path` stay good.
    """

    corpus: Corpus
    functions: Sequence[str]
    memory: int
    output: int


@dataclass(frozen=True)
class HostCall:
    """The code is waiting for one of the host's functions. Its arguments are plain JSON data."""

    name: str
    args: list[Any]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class Execution:
    """How a cell ended. `result` is plain JSON data.

    `stderr` ends with the traceback if it `failed`. `omitted` counts the characters of output that
    were not kept. `state_lost` says that variables are gone, as after a kill.
    """

    result: Any = None
    stdout: str = ""
    stderr: str = ""
    failed: bool = False
    timed_out: bool = False
    state_lost: bool = False
    omitted: int = 0


Step = HostCall | Execution
"""What an interpreter gives when its code calls the host, or ends."""


class Interpreter(Protocol):
    """Confined Python whose variables last from cell to cell. Its methods block, one at a time.

    Each runs the code for at most `seconds`, until it ends or calls the host.
    """

    def run(self, code: str, seconds: float) -> Step:
        """Start a cell."""

    def answer(self, value: Any, seconds: float) -> Step:
        """Make the waiting call return plain data."""

    def refuse(self, message: str, seconds: float) -> Step:
        """Make the waiting call raise `RuntimeError`."""

    def close(self) -> None:
        """End it for good, from any thread, even while a cell runs."""


@dataclass
class _Kept:
    started: tuple[str, Interpreter] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Sandboxes:
    """Starts interpreters, and keeps a few alive so that their variables last. It is a `Service`."""

    def __init__(self, runtime: Runtime) -> None:
        self._registry = runtime.registry
        self._settings = runtime.settings
        self._kept: OrderedDict[tuple[str, str], _Kept] = OrderedDict()
        self._lock = threading.Lock()

    def start(self, setup: Setup) -> tuple[str, Interpreter]:
        """The name of the fullest sandbox that passes its self-test, and an interpreter in it."""
        installed, chosen = self._registry.all("sandboxes").values(), self._settings.sandbox
        ranked = sorted(installed, key=lambda component: -getattr(component.function, "rank", 0))
        reasons = []
        for component in [self._registry.get("sandboxes", chosen)] if chosen else ranked:
            try:
                return component.name, component.call(setup)
            except RLMError as error:
                reasons.append(f"{component.name}: {error}")
        why = " ".join(reasons) or "None is installed."
        raise SandboxError(f"No sandbox works here, and code is never run unconfined. {why}")

    @contextmanager
    def kept(self, key: tuple[str, str], setup: Setup) -> Iterator[tuple[str, Interpreter, bool]]:
        """Sole use of the interpreter kept for an owner and a hash of text, and whether it is a new one."""
        with self._lock:
            kept = self._kept.setdefault(key, _Kept())
            self._kept.move_to_end(key)
            surplus = list(self._kept)[:-_MOST_KEPT]
            # One on the owner's earlier text would keep that on disk.
            surplus += [other for other in self._kept if other[0] == key[0] and other != key]
        self._drop(lambda other: other in surplus and not self._kept[other].lock.locked())
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while not kept.lock.acquire(timeout=0.1):
            check_cancelled()
            if time.monotonic() > deadline:
                raise InputError(
                    "Other code is still running on this context. Wait for it, or cancel its job."
                )
        try:
            new = kept.started is None
            kept.started = kept.started or self.start(setup)
            yield *kept.started, new
        except BaseException:  # It may be in the middle of a cell.
            self._drop(lambda other: self._kept[other] is kept)
            raise
        finally:
            if self._kept.get(key) is not kept and kept.started:  # It was dropped while it started.
                kept.started[1].close()
            kept.lock.release()

    def release(self, name: str | None, but: str | None = None) -> None:
        """Close an owner's interpreters, except one on the text whose hash is `but`."""
        self._drop(lambda key: key[0] == name and key[1] != but)

    def close(self) -> None:
        """Close every interpreter that is kept."""
        self._drop(lambda _: True)

    def _drop(self, unwanted: Callable[[Any], bool]) -> None:
        """Close the kept interpreters whose keys are unwanted."""
        with self._lock:
            dropped = [self._kept.pop(key) for key in list(self._kept) if unwanted(key)]
        for kept in dropped:
            if started := kept.started:
                kept.started = None
                started[1].close()
