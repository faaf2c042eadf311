"""Searching by `path` after a change, through MCP, beside ripgrep on the same files.

    python3 dev.py python benchmarks/changes.py [LINES [RLM]]

The inputs are a copy of the standard library's Python files, and a generated log of 11 million
lines (1 GB). With RLM, the command of another version, a load and a search in that are timed too.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from anyio.from_thread import start_blocking_portal
from log_sql import write_log
from mcp import Client, StdioServerParameters

WORD = "wombat"


@contextmanager
def server(command: list[str], project: Path) -> Iterator[Callable[..., dict[str, Any]]]:
    """A function that calls a tool of a new server, whose search workers have started."""
    with tempfile.TemporaryDirectory() as home, start_blocking_portal() as portal:
        variables = {"HOME": home, "RLM_DATA_DIR": home, "RLM_PROJECT_DIR": str(project)}
        how = StdioServerParameters(command=command[0], args=[*command[1:], "serve"], env=variables)
        with portal.wrap_async_context_manager(Client(how, mode="legacy")) as client:

            def call(tool: str, **arguments: object) -> dict[str, Any]:
                reply: Any = portal.call(client.call_tool, f"rlm_{tool}", arguments)
                return dict(json.loads(reply.content[0].text))

            call("load_context", name="warm", content="a line\n" * 400_000)
            call("search", name="warm", query="b")
            yield call


def seconds(work: Callable[[], object]) -> float:
    """How long some work takes."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(path: Path, files: list[Path], other: list[str]) -> None:
    """Print the figures for one input. Each of `files` gets one more line in turn."""
    ripgrep = partial(subprocess.run, ["rg", "-n", WORD, path], capture_output=True, check=True)
    rows: dict[str, list[float]] = {}
    if other:
        with server(other, path.parent) as call:
            load = seconds(partial(call, "load_context", name="t", path=path.name))
            rows["load and search, other"] = [
                load + seconds(partial(call, "search", name="t", query=WORD))
            ]
    with server([sys.executable, "-m", "rlm_core"], path.parent) as call:
        search, added = partial(call, "search", path=path.name, query=WORD), 0

        def after_change(name: str, file: Path, **how: str) -> None:
            nonlocal added
            with file.open("a") as text:
                added += bool(text.write(f"\n\ndef f{added}():\n    return '{WORD}'\n"))
            rows.setdefault("ripgrep", []).append(seconds(ripgrep))
            began, total = time.perf_counter(), search(**how)["total"]
            rows.setdefault(name, []).append(time.perf_counter() - began)
            if total != added:
                sys.exit(f"Found {total} of {added} in {path}.")

        rows["first search"] = [seconds(search)]
        rows["search, no change"] = [seconds(search) for _ in files]
        for file in files:
            after_change("search after a change", file)
        rows["first ranked search"] = [seconds(partial(search, filter="bm25"))]
        for file in files:
            after_change("ranked search after a change", file, filter="bm25")
    for name, times in rows.items():
        print(f"{path.name:8}{name:32}{median(times) * 1000:10,.1f} ms", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        library, tree = Path(sysconfig.get_path("stdlib")), Path(folder, "tree")
        names = sorted(file.relative_to(library) for file in library.rglob("*.py"))
        names = [name for name in names if "site-packages" not in name.parts]
        for name in names:
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library / name, tree / name)
        log = write_log(Path(folder, "app.log"), int(sys.argv[1]) if sys.argv[1:] else 11_000_000)
        time.sleep(2)  # A file that has just been written is read twice.
        measure(tree, [tree / name for name in names[100 :: len(names) // 7]], sys.argv[2:])
        measure(log, [log] * 5, sys.argv[2:])
