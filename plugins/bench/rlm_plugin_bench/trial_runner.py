"""Putting one case to one strategy, in a store of its own."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rlm_core import (
    BudgetError,
    Corpus,
    InputError,
    NoModelError,
    RefusalError,
    RLMError,
    Runtime,
    SandboxError,
    TooLongError,
    Workspace,
)

from . import simulated
from .baseline import PLAIN, report_window, truncated_prompt
from .shared_budget import SharedBudget
from .tasks.case import Case

Row = dict[str, Any]

OVER_BUDGET, FAILED = "over_budget", "failed"
OUT_OF_TIME = "The benchmark has reached its time limit."
_REFUSALS = (TooLongError, InputError, SandboxError, RefusalError)
NO_USAGE = {"calls": 0, "input_tokens": 0, "output_tokens": 0, "cost": 0.0}
# The job is gone with its store, and its limits were only the rest of the benchmark's.
_ADVICE_FOR_ONE_JOB = re.compile(r"To (?:go on, resume job|raise it, pass) .*", re.DOTALL)
_ADVICE = "That is all the benchmark had left. To continue, run it again with the same `--out`."
# What the simulated reader has been taught to take part in.
_SIMULATED = (PLAIN, "auto", "direct", "search", "scan", "digest", "sql", "tally")


@contextmanager
def scratch_workspace(
    runtime: Runtime,
    model: simulated.SimulatedModel | None = None,
    strategies: Mapping[str, Any] | None = None,
    **overrides: Any,
) -> Iterator[Workspace]:
    """An empty store under the user's settings, so that no reply or index is there before.

    `model` becomes its provider, and `overrides` replace settings.
    """
    registry = runtime.registry
    own = registry.get("operations", "bench")
    added = [*registry.all("providers").values(), *registry.all("strategies").values()]
    added += [
        replace(own, kind="strategies", name=n, function=f) for n, f in (strategies or {}).items()
    ]
    if model:
        added.append(replace(own, kind="providers", name=simulated.NAME, function=lambda: model))
        overrides |= {"provider": simulated.NAME, "model": None}
    with TemporaryDirectory(prefix="rlm-bench-", ignore_cleanup_errors=True) as folder:
        settings: Row = {**dict(runtime.settings), "data_dir": folder, **overrides}
        with Workspace(**settings) as workspace:
            workspace.runtime.registry.add(*added)
            # The daily ceiling is kept in the user's own folder.
            yield workspace.given(spending=runtime.spending)


@dataclass(frozen=True)
class TrialRunner:
    """`arguments` are those that every `ask` gets. With a `reader`, that is the provider."""

    runtime: Runtime
    budget: SharedBudget
    arguments: Mapping[str, Any]
    reader: simulated.SimulatedModel | None = None

    def workspace(
        self, *, own_store: bool = False, **strategies: Any
    ) -> AbstractContextManager[Workspace]:
        """A `scratch_workspace` under what is left of the budget. `strategies` are added, by name."""
        strategies |= {PLAIN: truncated_prompt, "window": report_window}
        store = {"data_dir": self.runtime.settings.data_dir} if own_store else {}
        return scratch_workspace(
            self.runtime, self.reader, strategies, max_tokens=self.budget.unpriced, **store
        )

    @contextmanager
    def load(self, data: str) -> Iterator[Corpus]:
        """The user's data as `load` reads it, whatever its encoding or format."""
        with self.workspace() as workspace:
            workspace.load("data", path=data)
            with workspace.store.contexts.open("data") as context:
                if context.corpus.whole.blank:
                    raise InputError(f"There is no text in {data}. Choose other `data`.")
                yield context.corpus

    def model(self) -> Row:
        """Who will answer, found with no call. Raises if nobody may."""
        with self.workspace() as workspace:
            workspace.load("input", "Nothing.")
            arguments = {**self.arguments, "dry_run": False}
            reply = workspace.ask("Who?", "input", strategy="window", **arguments)
        if reply["status"] == "evidence":
            reason = reply["note"].partition("\n")[0]
            raise NoModelError(f"{reason} `--provider {simulated.NAME}` needs no model.")
        answerer = {key: reply[key] for key in ("provider", "model")}
        return answerer | {"window": reply["answer"], "simulated": "simulated" in reply}

    def run(self, case: Case, folder: Path, strategy: str) -> Row:
        """What came of it. Only an answer has a score; `seconds` includes the load."""
        if self.reader and strategy not in _SIMULATED:
            return unanswered("not_simulated", "The simulated reader cannot run this strategy.")
        if self.budget.remaining.get("seconds") == 0:
            return unanswered(OVER_BUDGET, OUT_OF_TIME)
        with self.workspace() as workspace:
            started = time.monotonic()
            arguments = {**self.arguments, "budget": self.budget.remaining}
            try:
                workspace.load("input", path=folder, gitignore=False)
                reply = workspace.ask(case.question, "input", strategy=strategy, **arguments)
                outcome = _outcome(case, reply)
            except RLMError as error:
                outcome = {"status": status_of(error), "note": str(error)}
            row: Row = unanswered(FAILED, "") | {"seconds": round(time.monotonic() - started, 2)}
            for job in workspace.job()["jobs"]:  # Also what a run spent before it failed.
                row |= usage_of(workspace, job["job_id"])
        row |= outcome
        self.budget.spend(row)
        row["note"] = _ADVICE_FOR_ONE_JOB.sub(_ADVICE, row["note"])
        return row


def unanswered(status: str, note: str) -> Row:
    """The outcome of a trial that has no score and spent nothing."""
    return {"status": status, "score": None, **NO_USAGE, "seconds": 0.0, "note": note}


def usage_of(workspace: Workspace, job_id: str | None) -> Row:
    """What a job has spent, if there is one."""
    usage = workspace.store.calls.usage(job_id) if job_id else NO_USAGE
    return {key: usage[key] for key in NO_USAGE}


def status_of(error: RLMError) -> str:
    """The status of a trial that ended in an error."""
    if isinstance(error, BudgetError):
        return OVER_BUDGET
    return "refused" if isinstance(error, _REFUSALS) else FAILED


def estimated(reply: Row) -> Row:
    """The outcome of a dry run."""
    estimate = {key: reply[key] for key in (*NO_USAGE, "seconds")}
    status = "estimated" if reply["within_budget"] else OVER_BUDGET
    return estimate | {"status": status, "note": reply.get("note") or reply.get("scope", "")}


def _outcome(case: Case, reply: Row) -> Row:
    if reply["status"] == "dry_run":
        return estimated(reply)
    if reply["status"] == "evidence":
        return {"status": FAILED, "note": reply["note"]}
    covered, failure = reply["coverage"], reply.get("failure")
    answer = "" if reply["answer"] is None else str(reply["answer"])
    row = {
        "status": reply["status"],
        "score": round(case.score(answer), 4),
        "seen": covered["read"] / max(covered["total"], 1),
        "answered_by": reply["strategy"],
        "answer": answer,
        "note": reply["note"],
    }
    if failure:
        status = OVER_BUDGET if failure["error"] == BudgetError.code else FAILED
        return row | {"status": status, "score": None, "note": failure["message"]}
    return row
