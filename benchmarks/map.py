"""`map` on two labelled data sets, with a simulated model that answers from their public labels.

    python3 dev.py python benchmarks/map.py FOLDER

FOLDER holds trec_train_5500.label and banking77_train.csv. This measures rlm, not a model.
"""

import csv
import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rlm_core import Model, Reply, Request, UnavailableError, Workspace, count_tokens
from rlm_core.components import Component

ASK = "Which kind is it?"


@dataclass
class Simulated:
    """It mishandles the share `careless` of the ids in each way, and fails the share `failing` of calls."""

    truth: dict[str, str]
    careless: float = 0
    failing: float = 0
    rng: random.Random = field(default_factory=lambda: random.Random(0))
    remote = automatic = False

    async def model(self, name: str | None) -> Model:  # noqa: ARG002
        """One with a 32k window."""
        return Model("simulated", 32_768, remote=False, simulated=True)

    async def complete(self, model: Model, request: Request) -> Reply:  # noqa: ARG002
        """The true labels."""
        if self.rng.random() < self.failing:
            raise UnavailableError("A simulated failure.")
        shown = request.messages[0].content.partition("\n</text-")[0].split("\n")[1:]
        if request.schema:
            return Reply(json.dumps(self.truth[shown[0]]))
        lines = []
        for line in shown:
            drops, repeats, invents, moves = (self.rng.random() < self.careless for _ in range(4))
            lines += [f"{line[:3]} {self.truth[line[4:]]}"] * (0 if drops else 1 + repeats)
            unknown_id = "".join(self.rng.choices("aeiou", k=3))
            if invents:
                lines.append(f"{unknown_id} {self.truth[line[4:]]}")
            if moves and lines:
                lines.insert(self.rng.randrange(len(lines)), lines.pop())
        return Reply("\n".join(lines))

    async def aclose(self) -> None:
        """Nothing is open."""


def data_sets(folder: Path) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each one's name, and its (text, label) pairs, with each text on one line."""
    trec = [
        line.split(" ", 1)
        for line in (folder / "trec_train_5500.label").read_text("latin-1").splitlines()
    ]
    yield "TREC", [(text.strip(), label.partition(":")[0]) for label, text in trec]
    with (folder / "banking77_train.csv").open(encoding="utf-8", newline="") as file:
        yield (
            "Banking77",
            [(" ".join(text.split()), label) for text, label in list(csv.reader(file))[1:]],
        )


@contextmanager
def workspace_with(model: Simulated, texts: list[str]) -> Iterator[Workspace]:
    """A new store with the texts loaded, one a line."""
    with tempfile.TemporaryDirectory() as data, Workspace(data, provider="simulated") as workspace:
        workspace.runtime.registry.add(
            Component("providers", "simulated", "benchmark", lambda: model)
        )
        workspace.load("records", "\n".join(texts))
        yield workspace


def main(folder: Path) -> None:
    """Print a line for each case."""
    for name, pairs in data_sets(folder):
        truth, texts = dict(pairs), [text for text, _ in pairs]
        counts, own = Counter(truth[text] for text in texts), count_tokens("\n".join(texts))
        for careless, failing in ((0, 0), (0.05, 0.1)):
            with workspace_with(Simulated(truth, careless, failing), texts) as workspace:
                reply = workspace.map(ASK, "records", "out", sorted(counts))
            usage, exact = (
                reply["usage"],
                reply["counts"] == counts and reply["status"] == "completed",
            )
            print(
                f"{name}, {len(texts):,} records, careless {careless:.0%}, failing {failing:.0%}: "
                f"exact {exact}, "
                f"{usage['calls']} calls, input {usage['input_tokens'] / own:.2f} times the records' tokens"
            )
        with workspace_with(Simulated(truth), texts) as workspace:
            runs = [
                workspace.map(ASK, "records", "out", sorted(counts), margin=0.03, seed=n)
                for n in range(200)
            ]
        held = [
            low <= counts[label] <= high
            for run in runs
            for label, (low, high) in run["intervals"].items()
        ]
        asked = max(run["coverage"]["read"] for run in runs)
        print(
            f"{name}, margin 0.03, 200 seeds: {asked:,} records each; "
            f"{sum(held) / len(held):.1%} of intervals hold"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
