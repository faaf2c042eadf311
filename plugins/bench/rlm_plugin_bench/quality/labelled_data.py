"""Reading the public data sets, and loading one for a model that knows its labels."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlm_core import InputError, Runtime, Workspace

from ..labeller import Labeller
from ..simulated import SimulatedModel
from ..tasks.labelled_texts import TREC_LINE
from ..trial_runner import scratch_workspace

# Each text, on one line, with its label.
Records = list[tuple[str, str]]

REVIEWS = "sembench_movie/Reviews.csv"


def read_columns(file: Path, *names: str) -> list[tuple[str, ...]]:
    """Some columns of a CSV file, with each cell on one line."""
    with file.open(encoding="utf-8", errors="replace", newline="") as text:
        rows = csv.DictReader(text, restval="")
        if missing := set(names).difference(rows.fieldnames or ()):
            raise InputError(f"{file} lacks the column {min(missing)}.")
        return [tuple(" ".join(row[name].split()) for name in names) for row in rows]


def classified(folder: Path) -> Iterator[tuple[str, Records]]:
    """The name and the records of each data set that a folder has."""
    if (file := folder / "trec_train_5500.label").exists():
        lines = TREC_LINE.findall(file.read_text("latin-1"))
        yield "TREC", [(text.strip(), label) for label, text in lines]
    for name, path, columns in (
        ("Banking77", "banking77_train.csv", ("text", "category")),
        ("SemBench's reviews", REVIEWS, ("reviewText", "scoreSentiment")),
    ):
        if (file := folder / path).exists():
            yield name, [(text, label) for text, label in read_columns(file, *columns)]


@contextmanager
def loaded(
    runtime: Runtime, records: Records, careless: float = 0
) -> Iterator[tuple[Workspace, Labeller]]:
    """A new store with the texts as the context `records`, and the model that knows their labels."""
    truth = dict(records)
    labeller = Labeller(lambda text, _: truth[text], careless)
    with scratch_workspace(runtime, SimulatedModel(labeller)) as workspace:
        workspace.load("records", "\n".join(text for text, _ in records))
        yield workspace, labeller
