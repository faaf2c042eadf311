"""How many records a map with `accuracy` asks about, and how often it meets its target."""

import random
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from rlm_core import Runtime

from ..trial_runner import Row
from .labelled_data import Records, classified, loaded
from .map import INSTRUCTION

_ACCURACY = 0.95
_BANKING_WORDS = "card", "transfer", "top_up", "payment", "charge"


def measure(runtime: Runtime, folder: Path, seeds: int) -> Iterator[Row]:
    """A row for each task."""
    for name, records in _tasks(folder):
        asked, agreed = zip(*(_run(runtime, records, seed) for seed in range(seeds)), strict=True)
        yield {
            "Task": name,
            "Records": f"{len(records):,}",
            "Asked, mean": f"{fmean(asked):,.0f}",
            "Times fewer (worst run)": f"{len(records) / fmean(asked):.2f} ({len(records) / max(asked):.2f})",
            "Agreement (worst run)": f"{fmean(agreed):.1%} ({min(agreed):.1%})",
            "Target met": f"{sum(share >= _ACCURACY for share in agreed)}/{seeds}",
        }


def _tasks(folder: Path) -> Iterator[tuple[str, Records]]:
    for name, records in classified(folder):
        yield name, records
        if name == "TREC":
            coin = random.Random(0)
            yield "TREC, random labels", [(text, coin.choice("ab")) for text, _ in records]
        for word in _BANKING_WORDS if name == "Banking77" else ():
            yield f"yes/no: {word}", [(text, str(word in label)) for text, label in records]


def _run(runtime: Runtime, records: Records, seed: int) -> tuple[int, float]:
    """The texts that the model was asked about, and the share of records that have its label."""
    truth = dict(records)
    with loaded(runtime, records) as (workspace, labeller):
        labels = sorted(set(truth.values()))
        workspace.map(INSTRUCTION, "records", "out", labels, accuracy=_ACCURACY, seed=seed)
        rows = workspace.sql("SELECT line, value FROM out", limit=len(records))["rows"]
    agreeing = sum(row["value"] == truth[records[row["line"] - 1][0]] for row in rows)
    return len(labeller.asked), agreeing / len(records)
