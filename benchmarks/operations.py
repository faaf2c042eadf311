"""Seconds for each model-free operation on some input, through MCP, the command line and Python.

    python3 dev.py python benchmarks/operations.py PATH...

Each path is a file or a folder. Each interface gets a new store, and each figure is the least of
three runs, except those marked "first".
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

from rlm_core import Workspace

RLM = str(Path(sys.executable).with_name("rlm"))
RANKED = {"query": "connection lost during retreat", "filter": "bm25"}
# A label, the operation, its required arguments after `name`, and its optional ones.
STEPS: list[tuple[str, str, dict[str, Any], dict[str, Any]]] = [
    ("load again, unchanged", "load", {}, {}),
    ("inspect", "inspect", {}, {}),
    ("search, selective", "search", {"query": r"(?i)\bunreachable\b"}, {}),
    ("search `e`", "search", {"query": "e"}, {}),
    ("ranked search, first", "search", {"query": RANKED["query"]}, {"filter": "bm25"}),
    ("ranked search", "search", {"query": RANKED["query"]}, {"filter": "bm25"}),
    ("filter", "filter", {"output_name": "out", "pattern": "(?i)error"}, {}),
    ("chunk by lines", "chunk", {}, {}),
    ("chunk, auto", "chunk", {}, {"strategy": "auto"}),
    ("slice", "slice", {}, {"start": 100, "end": 120}),
]
Perform = Callable[[str, dict[str, Any], dict[str, Any]], Awaitable[object]]


async def timings(perform: Perform, path: Path) -> list[float]:
    """The seconds of the first load, and of each step."""
    results = []
    for label, operation, required, optional in [("first", "load", {}, {}), *STEPS]:
        runs = []
        for _ in range(1 if "first" in label else 3):
            started = time.perf_counter()
            more = {"path": str(path)} if operation == "load" else optional
            await perform(operation, {"name": "in"} | required, more)
            runs.append(time.perf_counter() - started)
        results.append(min(runs))
    return results


async def measure(path: Path, home: Path) -> list[list[float]]:
    """One column of timings for each interface."""
    variables = {"HOME": str(home), "RLM_ALLOWED_DIRS": str(path)}

    async def over_mcp(operation: str, required: dict[str, Any], optional: dict[str, Any]) -> None:
        result = await client.call_tool(workspace.operations[operation].tool, required | optional)
        if result.is_error:
            raise RuntimeError(result.content)

    async def by_command(
        operation: str, required: dict[str, Any], optional: dict[str, Any]
    ) -> None:
        flags = [f"--{key}={value}" for key, value in optional.items()]
        own = variables | {"RLM_DATA_DIR": str(home / "cli")}
        subprocess.run(
            [RLM, operation, *required.values(), *flags], env=own, capture_output=True, check=True
        )

    async def in_python(operation: str, required: dict[str, Any], optional: dict[str, Any]) -> None:
        workspace.call(operation, required | optional)

    with Workspace(home / "python") as workspace:
        async with Client(
            StdioServerParameters(command=RLM, args=["serve"], env=variables)
        ) as client:
            return [await timings(perform, path) for perform in (over_mcp, by_command, in_python)]


if __name__ == "__main__":
    for given in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            columns = asyncio.run(measure(Path(given).resolve(), Path(folder)))
        print(f"\n| {Path(given).name} | MCP | Command line | Python |")
        for name, *seconds in zip(
            ["load, first", *(step[0] for step in STEPS)], *columns, strict=True
        ):
            print(f"| {name} | {' | '.join(f'{value:.3f}' for value in seconds)} |")
