"""Load a log and search it five times and run code on it through MCP, beside the peers and ripgrep.

    python3 dev.py python benchmarks/against_peers.py LOG [--peers FOLDER] [--rlm COMMAND]

FOLDER holds one virtual environment for each peer, named after it. Each run starts a new server
with an empty home folder and no ambient variables. No model is called.
"""

import argparse
import asyncio
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import psutil
from mcp import Client, StdioServerParameters

PATTERNS = [
    r"(?i)connection reset",
    r"FATAL|panic|segfault",
    r"blk_-?\d+ is added to invalidSet of 10\.251\.9",
    r"\w+NoRouteToHost\w+|OutOfMemory",
    r"\b\d{1,3}(\.\d{1,3}){3}:31337\b",
]
Tool = Callable[..., Awaitable[str]]
Search = Callable[[str], Awaitable[str]]


async def load_rlm(call: Tool, log: Path) -> Search:
    """Load by path."""
    await call("rlm_load_context", name="log", path=str(log))
    return lambda pattern: call("rlm_search", name="log", query=pattern)


async def load_massive(call: Tool, log: Path) -> Search:
    """It takes only inline text, and searches by filtering."""
    await call("rlm_load_context", name="log", content=log.read_text("utf-8"))
    return lambda pattern: call("rlm_filter_context", name="log", output_name="o", pattern=pattern)


async def load_aleph(call: Tool, log: Path) -> Search:
    """Its limit on matches is raised, so that it reads the whole log as the others do."""
    await call("load_file", path=str(log))
    return lambda pattern: call(
        "search_context", pattern=pattern, max_results=5000, context_lines=0
    )


async def load_better(call: Tool, log: Path) -> Search:
    """As for aleph."""
    context = re.findall(r"ctx_\w{6,}", await call("rlm_load_file", path=str(log)))[0]
    return lambda pattern: call("rlm_grep", ctx_id=context, pattern=pattern, max_matches=5000)


PEERS = {
    "massive-context-mcp": (["massive-context-mcp"], load_massive),
    "aleph-rlm": (["aleph", "--enable-actions", "--workspace-mode", "any"], load_aleph),
    "better-rlm": (["python", "-m", "better_rlm.server"], load_better),
}


EXEC: dict[Any, tuple[str, dict[str, str]]] = {
    load_rlm: ("rlm_exec", {"context_name": "log"}),
    load_aleph: ("exec_python", {}),
}


async def measure(
    command: list[str], load: Callable[[Tool, Path], Awaitable[Search]], log: Path
) -> list[float]:
    """Seconds to load and to search, private megabytes, and seconds for a first and a warm cell."""
    with tempfile.TemporaryDirectory() as home, socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{nowhere.getsockname()[1]}"
        variables = {
            "HOME": home,
            "RLM_ALLOWED_DIRS": str(log.parent),
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }
        variables |= dict.fromkeys(["OLLAMA_URL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"], closed)
        server = StdioServerParameters(
            command=command[0], args=command[1:], env=variables, cwd=home
        )
        async with Client(server, mode="legacy") as client:

            async def call(tool: str, /, **arguments: Any) -> str:
                result = await client.call_tool(tool, arguments)
                text = "".join(getattr(block, "text", "") for block in result.content)
                if result.is_error or text.startswith("Error"):
                    raise RuntimeError(text)
                return text

            await client.list_tools()
            started = time.perf_counter()
            search = await load(call, log)
            loaded = time.perf_counter()
            for pattern in PATTERNS:
                await search(pattern)
            results = [loaded - started, time.perf_counter() - loaded, private_megabytes()]
            cells = []
            for _ in range(20 if load in EXEC else 0):
                started = time.perf_counter()
                await call(
                    EXEC[load][0], code="result = len(context)\nprint(result)", **EXEC[load][1]
                )
                cells.append(time.perf_counter() - started)
            return results + ([cells[0], statistics.median(cells[1:])] if cells else [0, 0])


def private_megabytes() -> float:
    """The anonymous memory of this process's descendants, on Linux."""
    reports = (
        Path(f"/proc/{child.pid}/status").read_text() for child in psutil.Process().children(True)
    )
    return sum(int(kb) for text in reports for kb in re.findall(r"RssAnon:\s*(\d+)", text)) / 1000


def ripgrep(log: Path) -> list[float]:
    """The same searches, counting lines."""
    started = time.perf_counter()
    for pattern in PATTERNS:
        subprocess.run(["rg", "-c", pattern, log], capture_output=True, check=False)
    return [0, time.perf_counter() - started, 0, 0, 0]


def main() -> None:
    """Print the medians of interleaved runs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=lambda text: Path(text).resolve())
    parser.add_argument("--peers", type=lambda text: Path(text).resolve())
    parser.add_argument("--rlm", default=str(Path(sys.executable).with_name("rlm")))
    parser.add_argument("--runs", type=int, default=5)
    flags = parser.parse_args()
    servers = {"rlm": ([flags.rlm, "serve"], load_rlm)}
    for name, (command, load) in PEERS.items() if flags.peers else ():
        servers[name] = [str(flags.peers / name / "bin" / command[0]), *command[1:]], load
    runs: dict[str, list[list[float]]] = {}
    for _ in range(flags.runs):
        for name, (command, load) in servers.items():
            runs.setdefault(name, []).append(asyncio.run(measure(command, load, flags.log)))
        if shutil.which("rg"):
            runs.setdefault("ripgrep", []).append(ripgrep(flags.log))
    ours = statistics.median(load + search for load, search, *_ in runs["rlm"])
    print(
        "| | Load | Five searches | Both, as a multiple of rlm | Private memory | First exec | Warm exec |"
    )
    for name, rows in runs.items():
        loading, searching, memory, first, warm = map(statistics.median, zip(*rows, strict=True))
        cells = f"{first:.3f} s | {warm * 1000:.1f} ms" if first else "|"
        ratio = statistics.median(row[0] + row[1] for row in rows) / ours
        print(
            f"| {name} | {loading:.3f} s | {searching:.3f} s | {ratio:.1f} | {memory:.0f} MB | {cells} |"
        )


if __name__ == "__main__":
    main()
