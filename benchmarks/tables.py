"""SQL through MCP, the command line and Python, beside DuckDB reading the same file.

python3 dev.py python benchmarks/tables.py FILE "SELECT region, sum(amount) FROM t GROUP BY 1"
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

import psutil
from mcp import Client, StdioServerParameters

from rlm_core import Workspace

ROUNDS, REPEATS = 5, 7
DUCKDB = """
import sys, time
began = time.perf_counter()
import duckdb
db = duckdb.connect()
for _ in range(4):
    db.execute(f"WITH t AS (FROM '{sys.argv[1]}') {sys.argv[2]}").fetchall()
    print(time.perf_counter() - began)
    began = time.perf_counter()
"""


def watch_memory(peak: list[int], stop: threading.Event) -> None:
    """The most private bytes that this process's children have had together."""
    while not stop.wait(0.05):
        try:
            infos = [child.memory_info() for child in psutil.Process().children(recursive=True)]
        except psutil.Error:
            continue
        peak.append(sum(info.rss - getattr(info, "shared", 0) for info in infos))


async def first_and_later(query: Callable[[], Awaitable[object]]) -> list[float]:
    """The seconds of a first query, and the median of later ones."""
    seconds = []
    for _ in range(1 + REPEATS):
        began = time.perf_counter()
        await query()
        seconds.append(time.perf_counter() - began)
    return [seconds[0], statistics.median(seconds[1:])]


async def through_mcp(file: Path, query: str, store: str) -> list[float]:
    """Also the peak memory of the server and its worker, in megabytes."""
    variables = {"RLM_DATA_DIR": store, "RLM_ALLOWED_DIRS": str(file.parent)}
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "rlm_core", "serve"], env=variables
    )
    peak, stop = [0], threading.Event()
    async with Client(server) as client:
        await client.call_tool("rlm_load_context", {"name": "t", "path": str(file)})

        async def ask() -> None:
            reply = await client.call_tool("rlm_sql", {"query": query, "wait": 3600})
            assert not reply.is_error, reply

        threading.Thread(target=watch_memory, args=(peak, stop)).start()
        try:
            return [*await first_and_later(ask), max(peak) / 1e6]
        finally:
            stop.set()


async def through_command(file: Path, query: str, store: str) -> list[float]:
    """Each query is a new process."""

    def rlm(*words: str) -> None:
        command = [sys.executable, "-m", "rlm_core", *words]
        subprocess.run(
            command, env=os.environ | {"RLM_DATA_DIR": store}, check=True, capture_output=True
        )

    rlm("load", "t", str(file))
    return await first_and_later(lambda: asyncio.to_thread(rlm, "sql", query))


async def through_python(file: Path, query: str, store: str) -> list[float]:
    """After the first round, the worker is running already."""
    with Workspace(data_dir=store) as workspace:
        workspace.load("t", path=str(file))
        return await first_and_later(lambda: asyncio.to_thread(workspace.sql, query))


async def duckdb_itself(file: Path, query: str, _store: str) -> list[float]:
    """The first query includes importing DuckDB, as ours does. Later ones read the file again."""
    output = subprocess.check_output([sys.executable, "-c", DUCKDB, str(file), query])
    first, *later = map(float, output.split())
    return [first, statistics.median(later)]


def report(measures: Iterable[Callable[..., Any]], file: Path, query: str) -> None:
    """Print the median of each figure over some rounds."""
    for measure in measures:
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as store:
                rounds.append(asyncio.run(measure(file, query, store)))
        medians = [round(statistics.median(each), 3) for each in zip(*rounds, strict=True)]
        figures = dict(zip(("first", "later", "megabytes"), medians, strict=False))
        print(measure.__name__, json.dumps(figures))


if __name__ == "__main__":
    every = duckdb_itself, through_mcp, through_command, through_python
    report(every, Path(sys.argv[1]).resolve(), sys.argv[2])
