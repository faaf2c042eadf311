"""How many records the cascade asks about, and how often it meets its target.

The model is simulated: it answers from the data sets' public labels, so this measures the cascade
and no model. DATA holds trec_train_5500.label (Li and Roth, 2002) and banking77_train.csv
(Casanueva et al., 2020), and may hold SemBench's sembench_movie/Reviews.csv. With `--embeddings`,
the model from `rlm setup embeddings` embeds each text once.

    python benchmarks/cascade.py DATA [--seeds 20] [--accuracy 0.95] [--only TREC] [--embeddings]
"""

import argparse
import asyncio
import csv
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from rlm_core import Labelling, Workspace
from rlm_plugin_cascade import cascade
from rlm_plugin_embeddings.cache import VectorCache

Records = list[tuple[str, str]]
Vectors = dict[str, list[float]]


@dataclass(frozen=True)
class Outcome:
    """One run: its cost, its true agreement, and the agreement that it claimed."""

    asked: int
    rounds: int
    agreement: float
    claimed: float
    seconds: float


def tasks(folder: Path) -> Iterator[tuple[str, Records]]:
    """Each task's name, and its texts with their labels."""
    lines = (folder / "trec_train_5500.label").read_text("latin-1").splitlines()
    trec = [(line.split(" ", 1)[1], line.split(":")[0]) for line in lines]
    with (folder / "banking77_train.csv").open(encoding="utf-8", newline="") as file:
        banking = [(row["text"], row["category"]) for row in csv.DictReader(file)]
    yield "TREC", trec
    yield "Banking77", banking
    for word in ("card", "transfer", "top_up", "payment", "charge"):
        yield f"yes/no: {word}", [(text, str(word in label)) for text, label in banking]
    if (reviews := folder / "sembench_movie" / "Reviews.csv").exists():
        with reviews.open(encoding="utf-8", newline="") as file:
            yield "reviews", [(r["reviewText"], r["scoreSentiment"]) for r in csv.DictReader(file)]
    coin = random.Random(0)
    yield "random labels", [(text, coin.choice("ab")) for text, _ in trec]


def embedded(texts: list[str]) -> Vectors:
    """The vectors that a map would get. They stay in the store, with the context `cascade-bench`."""
    with Workspace() as workspace:
        workspace.load("cascade-bench", content="The vectors of benchmarks/cascade.py.")
        runtime = workspace.runtime
        with runtime.open("cascade-bench") as context:
            vectors = VectorCache.local(runtime, corpus=context.corpus).get(texts, "record")
    return {text: vector.tolist() for text, vector in zip(texts, vectors, strict=True)}


def run(records: Records, accuracy: float, seed: int, vectors: Vectors | None) -> Outcome:
    """Label `records`, asking about duplicates once, as a map does."""
    weights = Counter(text for text, _ in records)
    texts, truth = list(weights), dict(records)
    rounds: list[int] = []

    async def ask(indices: Sequence[int]) -> list[str]:
        rounds.append(len(indices))
        return [truth[texts[index]] for index in indices]

    async def embed(wanted: Sequence[str]) -> list[list[float]]:
        assert vectors
        return [vectors[text] for text in wanted]

    labels = sorted(set(truth.values()))
    labelling = Labelling(
        texts, list(weights.values()), labels, accuracy, seed, ask, embed if vectors else None
    )
    start = time.process_time()
    guesses = asyncio.run(cascade(labelling))
    seconds = time.process_time() - start
    wrong = sum(
        weights[texts[i]] for i, label in guesses.labels.items() if label != truth[texts[i]]
    )
    return Outcome(sum(rounds), len(rounds), 1 - wrong / len(records), guesses.agreement, seconds)


def main() -> None:
    """Print a row for each task."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--accuracy", type=float, default=0.95)
    parser.add_argument("--only", default="", help="run the tasks whose name holds this")
    parser.add_argument("--embeddings", action="store_true")
    options = parser.parse_args()
    print(f"Simulated model, accuracy={options.accuracy}, {options.seeds} seeds\n")
    print(
        "| Task | Records | Asked | Times fewer (worst) | Agreement (worst) | Target met "
        "| Bound held | Most rounds | CPU seconds |\n" + "| --- " * 9 + "|"
    )
    for name, records in tasks(options.data):
        if options.only not in name:
            continue
        vectors = embedded([text for text, _ in records]) if options.embeddings else None
        runs = [run(records, options.accuracy, seed, vectors) for seed in range(options.seeds)]
        asked, agreements = [r.asked for r in runs], [r.agreement for r in runs]
        print(
            f"| {name} | {len(records):,} | {mean(asked):,.0f} "
            f"| {len(records) / mean(asked):.2f} ({len(records) / max(asked):.2f}) "
            f"| {mean(agreements):.1%} ({min(agreements):.1%}) "
            f"| {sum(share >= options.accuracy for share in agreements)}/{len(runs)} "
            f"| {sum(r.agreement >= r.claimed for r in runs)}/{len(runs)} "
            f"| {max(r.rounds for r in runs)} | {mean(r.seconds for r in runs):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
