"""The contract of installers."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from hypothesis import strategies as st

from ..errors import RLMError
from ..installers import Action, System, make_plan, run_plan
from ..registry import Registry
from ..settings import Settings
from .rules import Options, Subject, brief, is_local

_MACHINES = {"linux": "x86_64", "darwin": "arm64", "win32": "AMD64"}
_FOLDERS = ("plain", "Zoë Smith", "it's #1 (100%) $HOME 😀")
_HOMES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA")


def make_system(folder: Path, platform: str = "linux", memory: int = 16 * 2**30) -> System:
    """A machine with default settings. Its home, project and PATH are new folders in `folder`."""
    home, project, programs = (folder / name for name in ("home", "project", "bin"))
    for made in (home, project, programs):
        made.mkdir(parents=True)
    environment = {"PATH": str(programs), "HOME": str(home)}
    if platform == "win32":
        data = home / "AppData"
        folders = {"USERPROFILE": home, "APPDATA": data / "Roaming", "LOCALAPPDATA": data / "Local"}
        environment |= {name: str(path) for name, path in folders.items()}
    release = "15.0" if platform == "darwin" else ""
    facts = platform, _MACHINES[platform], release, memory
    return System(*facts, home, project, environment, Settings(), _registry())


@cache
def _registry() -> Registry:
    return Registry(Settings(), {})


class _Machine(NamedTuple):
    platform: str
    gigabytes: int
    folder: str

    def __str__(self) -> str:
        return f"{self.platform} with {self.gigabytes} GB, in a folder called {self.folder!r}"


def check_installer(
    installer: Callable[..., Any],
    options: Options = None,
    *,
    prepare: Callable[[System], System | None] = lambda _: None,
    platforms: Sequence[str] = tuple(_MACHINES),
    examples: int = 20,
) -> None:
    """Raise `BrokenRuleError` unless planning changes nothing, the plan runs, and once is enough.

    The plan really runs, on systems from `make_system`, and may connect only to loopback addresses.
    `prepare` may put files and programs on each, or return a changed one.
    """
    subject = Subject("installers", installer, options)

    def trial(machine: _Machine) -> bool:
        with tempfile.TemporaryDirectory(prefix="rlm-check-") as name:
            root, decoy = (Path(name).resolve() / part for part in (machine.folder, "elsewhere"))
            system = make_system(root, machine.platform, machine.gigabytes * 2**30)
            system = prepare(system) or system
            with (
                _away_from_home(subject, decoy),
                subject.reaching(is_local, "stays on this machine"),
            ):
                return _install(subject, system, root)

    choices = (st.sampled_from(platforms), st.sampled_from([16, 4, 64]), st.sampled_from(_FOLDERS))
    idle = "it never had anything to do. Pass `options`, or `prepare` the system for it."
    subject.explore(trial, st.builds(_Machine, *choices), examples, idle=idle)


def _install(subject: Subject, system: System, root: Path) -> bool:
    def pending() -> list[Action]:
        before = _snapshot(root)
        try:
            with subject.held_to("plans, or raises SetupError"):
                plan = make_plan(subject.component, system, subject.options)
        finally:
            changed = sorted({path for path, _ in before ^ _snapshot(root)})
            subject.require(not changed, "planning changes nothing", f"it changed {brief(changed)}")
        return [action for action in plan if action.run]

    plan = pending()
    reply = run_plan(subject.component, plan, lambda _: None)
    subject.require(reply["success"], "its plan runs", " ".join(reply["errors"]))
    rule = "a second plan has nothing to do"
    try:
        again = [action.title for action in pending()]
    except RLMError as error:
        raise subject.broke(rule, f"it was refused: {error}") from error
    subject.require(not again, rule, f"it would {brief(again)}")
    return bool(plan)


@contextmanager
def _away_from_home(subject: Subject, decoy: Path) -> Iterator[None]:
    """Keep an installer that asks this process for its folders out of the author's real ones."""
    decoy.mkdir()
    names = [*_HOMES, *(name for name in os.environ if name.startswith("XDG_"))]
    try:
        with patch.dict(os.environ, dict.fromkeys(names, str(decoy))), chdir(decoy):
            yield
    finally:
        written = [path.name for path in decoy.iterdir()]
        detail = f"it wrote {brief(written)} in this process's own home or working folder"
        subject.require(not written, "takes its folders from `system`", detail)


def _snapshot(root: Path) -> set[tuple[str, tuple[int, ...]]]:
    """Each path, with facts that change when it is written.

    Logs may grow: a plan asks a service whether it runs, and the service notes that.
    """
    stats = {path.relative_to(root).as_posix(): path.lstat() for path in root.rglob("*")}
    return {
        (path, () if path.endswith(".log") else (stat.st_mode, stat.st_size, stat.st_mtime_ns))
        for path, stat in stats.items()
    }
