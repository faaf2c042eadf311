"""Putting one case to every strategy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rlm_core import InputError

from .results_file import ResultsFile
from .simulated import Reader
from .tasks.case import Case, Family
from .trial_runner import Row, TrialRunner, unanswered


def run_case(
    runner: TrialRunner, family: Family, trials: Sequence[Row], results: ResultsFile | None
) -> Iterator[Row]:
    """A row for each trial of one case. The case's input is written only if a trial needs it."""
    if runner.reader:
        runner = replace(runner, reader=replace(runner.reader, respond=Reader(family.labels)))
    case: Case | InputError | None = None
    with TemporaryDirectory(prefix="rlm-bench-") as folder:
        for trial in trials:
            if results and (earlier := results.find(trial)):
                yield earlier
                continue
            try:
                case = case or family.write(Path(folder), trial["size"], trial["seed"])
            except InputError as error:  # The user's data makes no case of this size.
                case = error
            if isinstance(case, Case):
                row = trial | runner.run(case, Path(folder), trial["strategy"])
                row |= {"question": case.question, "truth": case.truth}
            else:
                row = trial | unanswered("no_data", str(case))
            if results:
                results.add(row)
            yield row
