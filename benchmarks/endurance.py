"""What one server holds as it answers many mixed calls over stdio. Linux only.

    python3 dev.py python benchmarks/endurance.py [CALLS] 2> server.log

The calls are those of tests/support/server_workload.py, with a fake model on the loopback address.
"""

import os
import re
import sys
import tempfile
import time
from contextlib import chdir
from importlib import import_module
from pathlib import Path


def main(calls: int) -> None:
    """Print a row after each tenth of the calls."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    fakes, tickets = import_module("support.fakes"), import_module("support.tickets")
    stress = import_module("support.server_workload")
    with tempfile.TemporaryDirectory() as home, fakes.FakeOllama() as model:
        model.window, model.respond = 32_768, tickets.labeller()
        store, project = Path(home, "store"), Path(home, "project")
        project.mkdir()
        os.environ.clear()
        os.environ.update(HOME=home, RLM_DATA_DIR=str(store), OLLAMA_URL=model.url)
        with chdir(project):
            mcp, pid = stress.started()
            rounds, began = calls // stress.CALLS_A_ROUND, time.monotonic()
            with mcp:
                for number in range(1, rounds + 1):
                    stress.one_round(mcp, number)
                    if number % max(1, rounds // 10) == 0:
                        row = {
                            "calls": number * stress.CALLS_A_ROUND,
                            "seconds": round(time.monotonic() - began),
                            "MB": _megabytes(pid),
                            "MB in workers": round(sum(map(_megabytes, stress.children(pid))), 1),
                            **stress.held(pid),
                            "KB on disk": sum(f.stat().st_size for f in store.rglob("*")) // 1000,
                        }
                        print(", ".join(f"{k} {v:,}" for k, v in row.items()), flush=True)


def _megabytes(pid: int) -> float:
    found = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return round(sum(map(int, found)) / 1000, 1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
