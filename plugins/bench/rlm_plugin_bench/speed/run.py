"""Choosing the programs to time, and setting up each run."""

import asyncio
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from rlm_core import Call, InputError

from ..arguments import check_names
from . import drivers, rivals
from .drivers import INTERFACES, Driver
from .peers import PEERS
from .report import with_sums
from .steps import LOAD, LOAD_BASELINE, Step
from .timing import Cell, Timer


def available_drivers(call: Call, peers: Path | None, only: Sequence[str]) -> dict[str, Driver]:
    """The drivers of the programs that are installed, or those of them that were named."""
    declared = {
        n: cast("Any", c.function) for n, c in call.runtime.registry.all("operations").items()
    }
    found: dict[str, Driver] = {
        "MCP": partial(drivers.over_mcp, declared),
        "command": partial(drivers.by_command, declared),
        "Python": drivers.in_python,
    }
    if peers:
        if not (installed := [name for name in PEERS if (peers / name).is_dir()]):
            raise InputError(f"{peers} has no virtual environment named {' or '.join(PEERS)}.")
        found |= {name: partial(drivers.peer, name, peers) for name in installed}
    found |= rivals.installed_rivals() | {"re": rivals.line_by_line}
    check_names("column", only, found)
    return {name: driver for name, driver in found.items() if name in (only or found)}


def steps_for(column: str, steps: Sequence[Step], operations: Sequence[str]) -> list[Step]:
    """The steps that were asked for, and in which a program takes part."""
    loads = (LOAD, LOAD_BASELINE) if "digest" in operations else (LOAD,)
    chosen = [s for s in steps if not operations or s.label in loads or s.operation in operations]
    if column in PEERS:
        return [step for step in chosen if not step.reads_changes]
    if column == "re":
        return [step for step in chosen if step.patterns and not step.first]
    return [step for step in chosen if column in (*INTERFACES, step.rival)]


def time_driver(driver: Driver, source: Path, steps: list[Step], timer: Timer) -> dict[str, Cell]:
    """One column of the table. The program gets a new home folder and store."""
    with tempfile.TemporaryDirectory(prefix="rlm-bench-") as home:
        return with_sums(asyncio.run(timer.time_steps(driver(Path(home), source), steps, source)))
