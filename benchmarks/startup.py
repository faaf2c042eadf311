"""Time the start of the server and of commands, and print their ratios to the yardsticks.

python3 dev.py python benchmarks/startup.py [--baseline OTHER_RLM] [--cpu] [--rounds N]

The server's yardstick is a Python that imports the MCP SDK, timed up to the end of that import.
A command's is the same command of another installation. Rounds alternate between them all.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import psutil

RLM = str(Path(sys.executable).with_name("rlm"))
SDK = "Import of the MCP SDK"
CLIENT = {"name": "benchmark", "version": "1"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}
META = {
    "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": CLIENT,
    }
}
ERAS: dict[str, list[dict[str, object]]] = {
    "2025-11-25": [
        {"id": 1, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ],
    "2026-07-28": [
        {"id": 1, "method": "server/discover", "params": META},
        {"id": 2, "method": "tools/list", "params": META},
    ],
}
COMMANDS = ["--help", "list", "search numbers 55"]
Timings = Iterator[tuple[str, float]]


class Stopwatch:
    """Starts programs, and gives their seconds on the clock or, with `cpu`, on a processor."""

    def __init__(self, cpu: bool) -> None:
        self.cpu = cpu

    def command(self, words: list[str]) -> float:
        """The time to its end, with that of its workers."""
        started = self._now()
        subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
        return self._now() - started

    def replies(self, words: list[str], messages: list[dict[str, object]]) -> Timings:
        """The time from its spawn to its reply to each request."""
        started, pipe = time.perf_counter(), subprocess.PIPE
        with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) as process:
            assert process.stdin
            assert process.stdout
            for message in messages:
                print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
                if "id" in message:
                    reply, seconds = process.stdout.readline(), time.perf_counter() - started
                    assert "result" in json.loads(reply), reply
                    if self.cpu:
                        seconds = sum(psutil.Process(process.pid).cpu_times()[:2])
                    yield str(message["method"]), seconds

    def _now(self) -> float:
        return sum(os.times()[2:4]) if self.cpu else time.perf_counter()


def one_round(watch: Stopwatch, programs: dict[str, str]) -> Timings:
    """Everything once. Each installation has its own store."""
    bare = "import mcp.server.stdio, sys; print('{\"result\": 0}', flush=True); sys.stdin.read()"
    yield from watch.replies([sys.executable, "-c", bare], [{"id": 1, "method": SDK}])
    for label, program in programs.items():
        os.environ["RLM_DATA_DIR"] = str(Path(f"store{label}").resolve())
        watch.command([program, "load", "numbers", "numbers.txt"])
        for era, messages in ERAS.items():
            for method, seconds in watch.replies([program, "serve"], messages):
                yield f"{era} {method}{label}", seconds
        for command in COMMANDS:
            yield f"rlm {command}{label}", watch.command([program, *command.split()])


def report(times: dict[str, float], baseline: str) -> None:
    """Print a table of the times and their ratios."""
    print("| Start | ms | To the SDK's import | Baseline, ms | To the baseline |")
    print("| --- | --- | --- | --- | --- |")
    for name, seconds in times.items():
        if not name.endswith(baseline):
            to_sdk = "" if name.startswith("rlm") else f"{seconds / times[SDK]:.2f}"
            old = times.get(name + baseline)
            to_old = f"{old * 1000:.0f} | {seconds / old:.2f}" if old else "|"
            print(f"| {name} | {seconds * 1000:.0f} | {to_sdk} | {to_old} |")


def main() -> None:
    """Measure in an empty home, where the only model's address is a closed port."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="The rlm command of another installation")
    parser.add_argument("--cpu", action="store_true", help="Count CPU time, for a busy machine")
    parser.add_argument("--rounds", type=int, default=15)
    flags, baseline = parser.parse_args(), ", baseline"
    programs = {"": RLM} | ({baseline: str(flags.baseline.resolve())} if flags.baseline else {})
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as home, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        os.chdir(home)
        os.environ.clear()
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        os.environ.update(HOME=home, RLM_PROVIDER="ollama", OLLAMA_URL=nowhere)
        Path("numbers.txt").write_text("\n".join(map(str, range(1000))), "utf-8")
        for _ in range(1 + flags.rounds):
            for name, seconds in one_round(Stopwatch(flags.cpu), programs):
                times[name].append(seconds)
    # The first round compiles bytecode. CPU time comes in ticks, which a mean evens out.
    middle = statistics.fmean if flags.cpu else statistics.median
    report({name: middle(found[1:]) for name, found in times.items()}, baseline)


if __name__ == "__main__":
    main()
