"""The digest's templates against the true kinds of event, as loghub labels them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rlm_core import Runtime

from ..trial_runner import Row, scratch_workspace
from .labelled_data import read_columns


def measure(runtime: Runtime, folder: Path, _seeds: int) -> Iterator[Row]:
    """A row for each NAME.log that has a NAME.log_structured.csv, and one for all."""
    total: Counter[str] = Counter()
    for labels in sorted(folder.glob("*.log_structured.csv")):
        log = labels.with_name(labels.name.removesuffix("_structured.csv"))
        kinds = read_columns(labels, "EventId")
        with scratch_workspace(runtime) as workspace:
            workspace.load("log", path=log)
            templates = workspace.digest("log", limit=len(kinds))["templates"]
        shown = {kind for n in {t["line"] for t in templates} for kind in kinds[n - 1 : n]}
        counts = Counter(kinds=len(set(kinds)), shown=len(shown), templates=len(templates))
        total.update(counts)
        yield _row(log.name, counts)
    if total:
        yield _row("all", total)


def _row(name: str, counts: Counter[str]) -> Row:
    return {
        "Log": name,
        "True kinds": counts["kinds"],
        "Shown as an example": counts["shown"],
        "Templates": counts["templates"],
        "For each kind": round(counts["templates"] / max(counts["kinds"], 1), 2),
    }
