"""Time the digest and SQL on a million lines, at first and after an append, beside another version.

python3 dev.py python benchmarks/log_speed.py LOGHUB_FOLDER --released OTHER_PYTHON

Each figure is the best of some runs, each in a new process with an empty store.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from rlm_core import Workspace

QUERIES = {
    "by minute": "SELECT date_trunc('minute', time), count(*) FROM t WHERE level = 'error' GROUP BY 1",
    "p95": "SELECT path, quantile_cont(duration, 0.95) FROM t GROUP BY 1",
}
LAYOUTS = {
    "plain": "{t:%F %T}.{ms:03} {level} [web] served {id:x} path=/api/v{n} duration={took}",
    "json": '{{"ts": "{t:%F %T}.{ms:03}", "level": "{level}", "msg": "served {id:x}", '
    '"path": "/api/v{n}", "duration": {took}}}',
    "access": '10.0.0.{n} - - [{t:%d/%b/%Y:%T} +0000] "GET /api/v{n}?id={id:x} HTTP/1.1" {status} '
    '{ms} "-" "curl/8.5" 0.{took:03}',
}


def generated(layout: str) -> Iterator[str]:
    """Seeded lines, of which one in 30 is an error."""
    chance, now = random.Random(0), datetime(2024, 3, 1)
    while True:
        now += timedelta(milliseconds=chance.randrange(100))
        level, status = ("ERROR", 500) if chance.random() < 1 / 30 else ("INFO", 200)
        drawn = {
            "id": chance.getrandbits(64),
            "n": chance.randrange(20),
            "took": chance.randrange(900),
        }
        yield layout.format(t=now, ms=now.microsecond // 1000, level=level, status=status, **drawn)


def mixed(folder: Path) -> Iterator[str]:
    """Lines drawn from the samples, with every number and id drawn afresh. Few times stay valid."""
    chance, logs = random.Random(0), sorted(folder.glob("*.log"))
    pool = [line for log in logs for line in log.read_text("utf-8").splitlines()]
    pieces = [re.split(r"(\b(?=[a-f]*\d)[\da-f]{6,}\b|\d+)", line) for line in pool]
    while True:
        parts = chance.choice(pieces).copy()
        for place in range(1, len(parts), 2):
            alphabet = "0123456789" if parts[place].isdigit() else "0123456789abcdef"
            parts[place] = "".join(chance.choices(alphabet, k=len(parts[place])))
        yield "".join(parts)


def measure(log: Path, task: str) -> dict[str, float]:
    """Wall-clock and CPU seconds of a task before and after an append. Workers are counted."""
    import psutil  # noqa: PLC0415

    def clocks() -> tuple[float, float]:
        workers = sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())
        return time.perf_counter(), time.process_time() + workers

    figures, size = {}, log.stat().st_size
    with Workspace() as workspace, log.open("ab") as file:
        for name in ("first", "again"):
            workspace.load("t", path=str(log))
            before = clocks()
            workspace.sql(QUERIES[task]) if task in QUERIES else workspace.digest("t")
            for unit, start, end in zip(("", " CPU"), before, clocks(), strict=True):
                figures[name + unit] = end - start
            file.write(log.with_suffix(".more").read_bytes())
            file.flush()
        file.truncate(size)
    return figures


def best(python: str, log: Path, task: str, runs: int) -> dict[str, float]:
    """The least of each figure."""
    found = []
    for _ in range(runs):
        with TemporaryDirectory() as store:
            command = [python, __file__, str(log), "--measure", task]
            environment = os.environ | {"RLM_DATA_DIR": store}
            found.append(
                json.loads(subprocess.check_output(command, env=environment, cwd=log.parent))
            )
    return {name: min(each[name] for each in found) for name in found[0]}


def main() -> None:
    """Print a row for each log and task."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--released", help="the Python of the version to compare the digest with")
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        print(json.dumps(measure(given.folder, given.measure)))
        return
    sources = {name: generated(layout) for name, layout in LAYOUTS.items()}
    print(f"{'seconds (CPU)':18}{'released':>15}{'first':>15}{'after append':>15}")
    for name, lines in (sources | {"mix": mixed(given.folder)}).items():
        with TemporaryDirectory() as scratch:
            log = Path(scratch, f"{name}.log")
            for path, count in ((log, given.lines), (log.with_suffix(".more"), 100)):
                with path.open("w", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for line in islice(lines, count))
            for task in ("digest", *(QUERIES if name in sources else ())):
                now = best(sys.executable, log, task, given.runs)
                old = (
                    given.released
                    and task == "digest"
                    and best(given.released, log, task, given.runs)
                )
                cells = [
                    f"{own[key]:.2f} ({own[f'{key} CPU']:.2f})" if own else "-"
                    for own, key in ((old, "first"), (now, "first"), (now, "again"))
                ]
                print(f"{name:7}{task:11}", *(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
