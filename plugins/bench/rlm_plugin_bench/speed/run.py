"""Choosing the programs to time, and setting up each run."""

import asyncio
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

from rlm_core import Call, InputError

from ..arguments import check_names
from . import drivers, inputs
from .peers import PEERS
from .report import with_sum
from .steps import Step, steps
from .timing import Cell, time_steps

Driver = Callable[[Path, Path], AbstractAsyncContextManager[drivers.Perform]]


def available_drivers(call: Call, peers: Path | None, only: Sequence[str]) -> dict[str, Driver]:
    """The drivers of the programs that are installed, or those of them that were named."""
    declared = {
        n: cast("Any", c.function) for n, c in call.runtime.registry.all("operations").items()
    }
    required = {
        name: [key for key, p in op.arguments.parameters.items() if p.default is p.empty]
        for name, op in declared.items()
    }
    found: dict[str, Driver] = {
        "MCP": partial(drivers.over_mcp, {name: op.tool for name, op in declared.items()}),
        "command": partial(drivers.by_command, required),
        "Python": drivers.in_python,
    }
    if peers:
        if not (installed := [name for name in PEERS if (peers / name).is_dir()]):
            raise InputError(f"{peers} has no virtual environment named {' or '.join(PEERS)}.")
        found |= {name: partial(drivers.peer, name, peers) for name in installed}
    if shutil.which("rg"):
        found["ripgrep"] = drivers.ripgrep
    found["re"] = drivers.line_by_line
    check_names("column", only, found)
    return {name: driver for name, driver in found.items() if name in (only or found)}


@contextmanager
def prepared(
    kind: str, size: int, logs: Path | None, operations: Sequence[str]
) -> Iterator[tuple[Path, list[Step]]]:
    """A temporary input, and the steps to time on it."""
    check_names("timed operation", operations, {step.operation for step in steps("")})
    with tempfile.TemporaryDirectory(prefix="rlm-bench-") as scratch:
        source = inputs.write(kind, size, Path(scratch).resolve(), logs)
        if sys.platform != "win32":  # Or the first program would wait for the input's writing.
            os.sync()
        time.sleep(1)
        chosen = steps(str(source))
        if operations:
            chosen = [s for s in chosen if s.label == "load" or s.operation in operations]
        yield source, chosen


def time_driver(driver: Driver, source: Path, chosen: list[Step], limit: float) -> dict[str, Cell]:
    """One column of the table. The program gets a new home folder and store."""
    with tempfile.TemporaryDirectory(prefix="rlm-bench-") as home:
        return with_sum(asyncio.run(time_steps(driver(Path(home), source), chosen, limit)))
