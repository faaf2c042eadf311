"""Installers give a plan of actions for a `System`. The core shows the plan, then carries it out."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from .components import Component
from .errors import RLMError, SetupError, StoppedError
from .registry import Registry
from .settings import Settings

_MOST_OUTPUT = 600
_TICK, _GRACE = 0.2, 3


@dataclass(frozen=True)
class System:
    """The facts that a plan depends on. A test makes one up, to plan for another machine.

    `platform` is as in `sys.platform`, and `machine` as in `platform.machine()`. `release` is the
    version of macOS, and empty elsewhere. `memory` is in bytes. The core adds the caller's
    `settings` and `registry`, for a plan that has to know what is configured.
    """

    platform: str
    machine: str
    release: str
    memory: int
    home: Path
    project: Path
    environment: Mapping[str, str] = field(repr=False)
    settings: Settings | None = field(default=None, repr=False)
    registry: Registry | None = field(default=None, repr=False)

    @classmethod
    def here(cls, project: Path) -> Self:
        """This machine."""
        import psutil  # noqa: PLC0415

        facts = sys.platform, platform.machine(), platform.mac_ver()[0]
        return cls(*facts, psutil.virtual_memory().total, Path.home(), project, os.environ)

    def which(self, program: str) -> Path | None:
        """Where a program is, by this system's PATH."""
        found = shutil.which(program, path=self.environment.get("PATH", ""))
        return Path(found) if found else None

    def run(
        self, *words: str | Path, seconds: float = 3600, attempt: "Attempt | None" = None
    ) -> str:
        """Run a program, with no shell and no input, and give its output. Raises `SetupError`.

        Given the `attempt`, the program is ended as soon as the user gives up.
        """
        command = list(map(str, words))
        try:
            with subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=self.environment,
            ) as process:
                output, errors = _outputs(process, seconds, attempt)
        except OSError as error:
            raise SetupError(f"Cannot run `{shlex.join(command)}`: {error}") from None
        if status := process.returncode:
            said = (errors.strip() or output.strip())[-_MOST_OUTPUT:]
            raise SetupError(f"`{shlex.join(command)}` ended with status {status}: {said}")
        return output


def _outputs(
    process: subprocess.Popen[str], seconds: float, attempt: "Attempt | None"
) -> tuple[str, str]:
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_TICK)
            if attempt:
                attempt.progress(0, 0)
        raise TimeoutError(f"it had not ended after {seconds:g} seconds")
    finally:
        process.terminate()  # First, so that a package manager can tidy up.
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE)
        process.kill()


@dataclass(frozen=True)
class Attempt:
    """What an action is given while it runs.

    `progress(done, total)` tells the user how far it is, and raises if they have given up.
    `on_failure(function, *arguments)` is called if the action raises, the latest first.
    """

    progress: Callable[[int, int], None]
    on_failure: Callable[..., object]


@dataclass(frozen=True)
class Action:
    """One step of a plan. Without `run` there is nothing to do, and `title` says why."""

    title: str
    run: Callable[[Attempt], object] | None = None


def make_plan(installer: Component, system: System, options: Mapping[str, Any]) -> list[Action]:
    """An installer's plan. Making it changes nothing."""
    with installer.reporting_faults():
        plan = list(installer.call(system, options=options))
    for action in plan:
        if not isinstance(action, Action):
            raise installer.fault(f"gave {type(action).__name__}, not an Action")
    return plan


def run_plan(
    installer: Component,
    plan: Sequence[Action],
    watch: Callable[[dict[str, Any]], None],
    *,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Run a plan up to its first failure. That action is undone, and those before it stay."""
    pending = [action.title for action in plan if action.run]
    skipped = [action.title for action in plan if not action.run]
    taken: list[str] = []
    errors: list[str] = []
    if pending and not dry_run:
        watch({"plan": pending})
        for action in plan:
            if action.run and errors:
                skipped.append(f"Not tried: {action.title}")
            elif action.run and (error := _attempt(installer, action, watch)):
                errors.append(f"{action.title}: {error}")
            elif action.run:
                taken.append(action.title)
    reply = {"success": not errors, "actions_taken": taken, "actions_skipped": skipped}
    return reply | {"errors": errors} | ({"plan": pending} if dry_run else {})


def _attempt(
    installer: Component, action: Action, watch: Callable[[dict[str, Any]], None]
) -> RLMError | None:
    def progress(done: int, total: int) -> None:
        watch({"doing": action.title, "done": done, "total": total})

    assert action.run
    progress(0, 0)
    try:
        with installer.reporting_faults(), ExitStack() as undo:
            try:
                action.run(Attempt(progress, undo.callback))
            except OSError as error:
                raise SetupError(f"{error}. Check the permissions and the free space.") from None
            undo.pop_all()
    except StoppedError:
        raise
    except RLMError as error:
        return error
    return None
