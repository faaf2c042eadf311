"""Measure the digest on loghub's samples: python benchmarks/digest.py LOGHUB_FOLDER.

The folder holds NAME.log files, each with the NAME.log_structured.csv that labels its lines.
"""

import argparse
import csv
import os
import sys
from collections import Counter, defaultdict
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from rlm_core import Corpus, Workspace
from rlm_plugin_logs.digest_cache import line_templates


def quality(workspace: Workspace, log: Path) -> Counter[str]:
    """Counts of true kinds, of groups, and of kinds that lead a group or are a group's example."""
    with log.with_name(f"{log.name}_structured.csv").open(encoding="utf-8", newline="") as file:
        kinds = [row["EventId"] for row in csv.DictReader(file)]
    workspace.load("log", path=str(log))
    templates = workspace.digest("log", limit=len(kinds))["templates"]
    # The reply does not say which lines have a template.
    _, numbers = line_templates(Corpus.of(log.read_text("utf-8"), log.name))
    members: dict[int, Counter[str]] = defaultdict(Counter)
    for group, kind in zip(numbers, kinds, strict=True):
        members[group][kind] += 1
    return Counter(
        kinds=len(set(kinds)),
        groups=len(templates),
        majority=len({own.most_common(1)[0][0] for own in members.values()}),
        example=len({kinds[template["line"] - 1] for template in templates}),
    )


def incidents(workspace: Workspace, folder: Path, seeds: range) -> None:
    """For each generated incident, print the cause's place among the first page's first suspects."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    generators = import_module("support.incidents")
    folder.mkdir()
    for incident in (*generators.INCIDENTS, generators.quiet):
        places, reported = [], 0
        for seed in seeds:
            causes = generators.write(incident, seed, folder)
            workspace.load("shop", path=str(folder))
            reply = workspace.digest("shop")
            suspects = [s for first in reply["incidents"][:1] for s in first["suspects"]]
            places.append(next((n for n, s in enumerate(suspects, 1) if s["example"] in causes), 0))
            reported += len(reply["incidents"]) + len(reply.get("silent", ()))
        print(
            f"{incident.__name__:16} cause shown in {sum(map(bool, places))} of {len(seeds)}, first in "
            f"{places.count(1)}; {reported} incidents and silences reported; places: {places}"
        )


def row(name: str, counts: Counter[str]) -> str:
    """One line of the table."""
    kinds = counts["kinds"]
    shares = f"{counts['majority'] / kinds:9.1%}{counts['example'] / kinds:9.1%}"
    return f"{name:16}{kinds:6}{counts['groups']:7}{counts['groups'] / kinds:9.2f}{shares}"


def main() -> None:
    """Print the quality on each sample and on the incidents."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], help="of the incidents")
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
            incidents(workspace, Path(scratch, "shop"), range(*arguments.seeds))


if __name__ == "__main__":
    main()
