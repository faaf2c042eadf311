"""What `map` costs, whether it survives a careless model, and whether its intervals hold."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from rlm_core import Runtime, count_tokens

from ..trial_runner import Row
from .labelled_data import Records, classified, loaded

INSTRUCTION = "Which kind is it?"
_CARELESS, _MARGIN = 0.05, 0.03


def measure(runtime: Runtime, folder: Path, seeds: int) -> Iterator[Row]:
    """A row for each data set."""
    for name, records in classified(folder):
        truth = dict(records)
        counts = Counter(truth[text] for text, _ in records)
        yield {
            "Data": f"{name} ({len(records):,} records, {len(counts)} labels)",
            "Careful model": _exact(runtime, records, counts, 0),
            "Careless model": _exact(runtime, records, counts, _CARELESS),
            f"margin={_MARGIN}": _sampled(runtime, records, counts, seeds),
        }


def _exact(runtime: Runtime, records: Records, counts: Counter[str], careless: float) -> str:
    with loaded(runtime, records, careless) as (workspace, _):
        reply = workspace.map(INSTRUCTION, "records", "out", sorted(counts))
    exact = reply["counts"] == counts and reply["status"] == "completed"
    usage, own = reply["usage"], count_tokens("\n".join(text for text, _ in records))
    verdict = "Exact" if exact else "Not exact"
    return f"{verdict}; {usage['calls']} calls; input {usage['input_tokens'] / own:.2f}"


def _sampled(runtime: Runtime, records: Records, counts: Counter[str], seeds: int) -> str:
    with loaded(runtime, records) as (workspace, _):
        replies = [
            workspace.map(INSTRUCTION, "records", "out", sorted(counts), margin=_MARGIN, seed=seed)
            for seed in range(seeds)
        ]
    held = fmean(
        low <= counts[label] <= high
        for reply in replies
        for label, (low, high) in reply["intervals"].items()
    )
    asked = max(reply["coverage"]["read"] for reply in replies)
    return f"{asked:,} records; {held:.1%} of intervals hold"
