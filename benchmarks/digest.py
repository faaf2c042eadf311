"""Measure the digest on loghub's samples: python benchmarks/digest.py LOGHUB_FOLDER.

The folder holds NAME.log files, each with the NAME.log_structured.csv that labels its lines.
"""

import argparse
import csv
import os
import random
import re
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from rlm_core import Corpus, Workspace
from rlm_plugin_logs.grouping import Groups
from rlm_plugin_logs.masking import BLOCK


def quality(workspace: Workspace, log: Path) -> Counter[str]:
    """Counts of true kinds, of groups, and of kinds that lead a group or are a group's example."""
    with log.with_name(f"{log.name}_structured.csv").open(encoding="utf-8", newline="") as file:
        kinds = [row["EventId"] for row in csv.DictReader(file)]
    workspace.load("log", path=str(log))
    templates = workspace.digest("log")["templates"]
    # The reply does not say which lines are in a group, so the grouping is run again for that.
    groups, corpus = Groups(), Corpus.of(log.read_text("utf-8"))
    numbers = [n for run in corpus.runs() for block in run.blocks(BLOCK) for n in groups.add(block)]
    groups.finish()
    members: dict[int, Counter[str]] = defaultdict(Counter)
    for group, kind in zip(groups.merged_into()[numbers], kinds, strict=True):
        members[group][kind] += 1
    return Counter(
        kinds=len(set(kinds)),
        groups=len(templates),
        majority=len({own.most_common(1)[0][0] for own in members.values()}),
        example=len({kinds[template["line"] - 1] for template in templates}),
    )


def write_large(logs: list[Path], target: Path, lines: int) -> None:
    """Lines drawn from the samples, with every number and hexadecimal id drawn afresh."""
    chance = random.Random(0)
    pool = [line for log in logs for line in log.read_text("utf-8").splitlines()]
    pieces = [re.split(r"(\b(?=[a-f]*\d)[\da-f]{6,}\b|\d+)", line) for line in pool]
    with target.open("w", encoding="utf-8") as file:
        for parts in chance.choices(pieces, k=lines):
            fresh = parts.copy()
            for place in range(1, len(parts), 2):
                alphabet = "0123456789" if parts[place].isdigit() else "0123456789abcdef"
                fresh[place] = "".join(chance.choices(alphabet, k=len(parts[place])))
            file.write("".join(fresh) + "\n")


def row(name: str, counts: Counter[str]) -> str:
    """One line of the table."""
    kinds = counts["kinds"]
    shares = f"{counts['majority'] / kinds:9.1%}{counts['example'] / kinds:9.1%}"
    return f"{name:16}{kinds:6}{counts['groups']:7}{counts['groups'] / kinds:9.2f}{shares}"


def main() -> None:
    """Print the quality on each sample, then the speed on a large log made from them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lines", type=int, default=1_000_000, help="in the large log")
    arguments = parser.parse_args()
    if not (logs := sorted(arguments.folder.glob("*.log"))):
        parser.error(f"{arguments.folder} has no .log files")
    with TemporaryDirectory() as scratch:
        os.environ["RLM_DATA_DIR"] = str(Path(scratch, "store"))
        with Workspace() as workspace:
            results = {log.stem: quality(workspace, log) for log in logs}
            print(f"{'':16} kinds groups per kind majority  example")
            for name, counts in (results | {"all": sum(results.values(), Counter())}).items():
                print(row(name, counts))
            write_large(logs, large := Path(scratch, "large.log"), arguments.lines)
            workspace.load("large", path=str(large))
            wall, cpu = time.perf_counter(), time.process_time()
            reply = workspace.digest("large")
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(
                f"{reply['lines']:,} lines in {reply['total']:,} templates: "
                f"{reply['lines'] / wall:,.0f} lines/s, {reply['lines'] / cpu:,.0f} per CPU second"
            )


if __name__ == "__main__":
    main()
