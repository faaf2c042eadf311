"""The filter `symbol` through MCP, against Python's `ast` and beside ripgrep, and code on all cores.

python3 dev.py python benchmarks/symbols.py FOLDER
"""

import ast
import asyncio
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from typing import Any

import psutil
from mcp import Client, StdioServerParameters

NAMES, SEED = 200, 1
LEFT_OUT = "site-packages"
Place = tuple[str, int]


def read_with_ast() -> tuple[dict[str, set[Place]], set[str], set[str]]:
    """Where each function and class is defined, the names that are called, and the files read."""
    defined, called, read = defaultdict(set), set(), set()
    for path in sorted(Path().rglob("*.py")):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            continue
        read.add(path.as_posix())
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                defined[node.name].add((path.as_posix(), node.lineno))
            elif isinstance(node, ast.Call):
                called.add(getattr(node.func, "id", "") or getattr(node.func, "attr", ""))
    return defined, called, read


async def call(client: Client, tool: str, **arguments: Any) -> str:
    """The text of a tool's reply."""
    result: Any = await client.call_tool(f"rlm_{tool}", {"name": "code", **arguments})
    if result.is_error:
        sys.exit(result.content[0].text)
    return str(result.content[0].text)


def cpu_seconds() -> float:
    """What the server and its workers have used so far."""
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


async def timed(client: Client, label: str, tool: str, **arguments: Any) -> None:
    """Print how long a call takes, and how many cores it keeps busy."""
    began, used = time.perf_counter(), cpu_seconds()
    await call(client, tool, **arguments)
    print(f"{label}: {time.perf_counter() - began:.2f} s, {cpu_seconds() - used:.2f} CPU s")


async def pages(client: Client, name: str) -> list[str]:
    """Every page of the reply for a name."""
    found = [await call(client, "search", query=name, filter="symbol")]
    while cursor := json.loads(found[-1]).get("cursor"):
        found.append(await call(client, "search", query=name, filter="symbol", cursor=cursor))
    return found


async def compare_with_ast(client: Client, defined: dict[str, set[Place]], read: set[str]) -> None:
    """Print how many random names have all the definitions that `ast` finds, and what differs."""
    names, complete, same = sample(set(defined)), 0, 0
    for name in names:
        found = {
            (match["source"], match["line"])
            for page in await pages(client, name)
            for match in json.loads(page)["matches"]
            if match["source"] in read
        }
        complete, same = complete + (found >= defined[name]), same + (found == defined[name])
        if found != defined[name]:
            print(
                f"  {name}: lacks {defined[name] - found or 0}, adds {found - defined[name] or 0}"
            )
    print(f"Of {len(names)} names, {complete} have every definition, and {same} no others.")


async def compare_with_ripgrep(client: Client, label: str, among: set[str]) -> None:
    """Print the sizes of the replies for random names, and of what `rg -n NAME` prints."""
    sizes = []
    for name in sample(among):
        command = ["rg", "-n", name]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        sizes.append((len("".join(await pages(client, name)).encode()), len(done.stdout)))
    over = [ours - theirs for ours, theirs in sizes if ours > theirs]
    ours, theirs = map(sum, zip(*sizes, strict=True))
    print(
        f"{label}: {len(sizes) - len(over)} of {len(sizes)} replies are no longer than ripgrep's, and "
        f"the others at most {max(over, default=0)} bytes longer. In all {ours:,} bytes against "
        f"{theirs:,}; the median ratio is {statistics.median(a / max(b, 1) for a, b in sizes):.2f}."
    )


def copy_python_files(origin: Path, copy: Path) -> Path:
    """A folder with only the Python files, so that all three tools read the same."""
    for path in origin.rglob("*.py"):
        if LEFT_OUT not in (name := path.relative_to(origin)).parts:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy / name)
    return copy


def sample(names: set[str]) -> list[str]:
    """The same random names in every run."""
    return random.Random(SEED).sample(sorted(names), min(NAMES, len(names)))


async def main(store: str) -> None:
    """Load the current folder into a new store, and measure."""
    defined, called, read = read_with_ast()
    arguments, environment = (
        ["-P", "-m", "rlm_core", "serve"],
        {**os.environ, "RLM_DATA_DIR": store},
    )
    server = StdioServerParameters(command=sys.executable, args=arguments, env=environment)
    async with Client(server) as client:
        await timed(client, "load", "load_context", path=".")
        await timed(client, "index and map (first inspect)", "inspect_context")
        await timed(client, "first ranked search", "search", query="parse url", filter="bm25")
        await timed(client, "chunk auto", "chunk_context", strategy="auto")
        await compare_with_ast(client, defined, read)
        await compare_with_ripgrep(client, "Names that are called", called & set(defined))
        await compare_with_ripgrep(client, "All names", set(defined))


if __name__ == "__main__":
    origin = Path(sys.argv[1]).resolve()
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(copy_python_files(origin, Path(folder, "code"))),
    ):
        asyncio.run(main(f"{folder}/store"))
