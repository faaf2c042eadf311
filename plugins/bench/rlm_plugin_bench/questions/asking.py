"""Putting one question to `ask`, or collecting the job that waited for agents."""

import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rlm_core import BudgetError, NoModelError, RLMError, Workspace

from ..trial_runner import (
    FAILED,
    NO_USAGE,
    OUT_OF_TIME,
    OVER_BUDGET,
    Row,
    TrialRunner,
    estimated,
    status_of,
    usage_of,
)
from .evidence import all_shown, text_read
from .question_sets import GoldQuestion

KEYS = ("set", "line", "question", "strategy", "provider", "model")
AGENT, EVIDENCE, WAITING = "agent", "evidence", "waiting"
USUAL_RANKING = "bm25", 5
_BLANK: Row = dict.fromkeys(("status", "answer", "gold", "right", "evidence_shown", "seconds"))


def answerer(runner: TrialRunner, strategy: str, ranking: tuple[str, int]) -> Row:
    """The strategy, provider and model that will answer.

    With no model, the strategy is `evidence`, and `ranking` is its filter and number of passages.
    """
    if strategy != EVIDENCE:
        with suppress(NoModelError):
            who = runner.arguments if runner.arguments["provider"] == AGENT else runner.model()
            return {"strategy": strategy, "provider": who["provider"], "model": who["model"]}
    return {"strategy": EVIDENCE, "provider": None, "model": None} | (
        {} if ranking == USUAL_RANKING else {"ranking": "{} {}".format(*ranking)}
    )


@dataclass(frozen=True)
class Asker:
    """Asks in one workspace, into which it loads each corpus once. `who` is from `answerer`."""

    workspace: Workspace
    runner: TrialRunner
    who: Row
    seconds: float | None
    ranking: tuple[str, int]
    _loaded: set[str] = field(default_factory=set)

    def trial(self, question: GoldQuestion) -> Row:
        """What tells its row from others in the results file."""
        return {"set": question.set, "line": question.line, "question": question.text} | self.who

    def row(self, question: GoldQuestion, earlier: Row | None) -> Row:
        """The question's row, not yet graded. One that still waits does not have the gold."""
        if earlier and earlier["status"] != WAITING:
            return earlier
        name = self._load(question.corpus)
        if self.who["strategy"] == EVIDENCE:
            outcome, shown = self._search(question, name)
        else:
            outcome = self._collect(earlier["job_id"]) if earlier else self._ask(question, name)
            shown = self._text_read(outcome.get("job_id"), name)
        row = self.trial(question) | _BLANK | NO_USAGE | outcome
        if row["status"] == WAITING:
            return row
        return row | {"gold": question.gold, "evidence_shown": all_shown(question.evidence, shown)}

    def _load(self, corpus: Path) -> str:
        name = f"bench-{corpus.stem}-{zlib.crc32(bytes(corpus.resolve())):08x}"
        if name not in self._loaded:
            self.workspace.load(name, path=corpus, gitignore=False)
            self._loaded.add(name)
        return name

    def _search(self, question: GoldQuestion, name: str) -> tuple[Row, str]:
        started, (filter, limit) = time.monotonic(), self.ranking
        try:
            matches = self.workspace.search(name, question.text, filter, limit=limit)["matches"]
        except RLMError as error:
            return {"status": FAILED, "note": str(error)}, ""
        matches.sort(key=lambda match: (match.get("source", ""), match["line"]))
        outcome = {"status": EVIDENCE, "seconds": round(time.monotonic() - started, 2)}
        return outcome, "\n".join(match["text"] for match in matches)

    def _ask(self, question: GoldQuestion, name: str) -> Row:
        shared = self.runner.budget
        if (budget := shared.remaining).get("seconds") == 0:
            return {"status": OVER_BUDGET, "note": OUT_OF_TIME}
        if self.seconds:
            budget["seconds"] = min(self.seconds, budget.get("seconds", self.seconds))
        settings = self.workspace.runtime.settings.model_copy(
            update={"max_tokens": shared.unpriced}
        )
        how = {**self.runner.arguments, "strategy": self.who["strategy"], "budget": budget}
        before, started = self._jobs(name), time.monotonic()
        try:
            workspace = self.workspace.given(settings=settings)
            outcome = _outcome(workspace.ask(question.text, name, refresh=True, **how))
        except RLMError as error:  # Its job still tells what was spent and shown.
            job_id = next(iter(self._jobs(name) - before), None)
            outcome = {"status": status_of(error), "note": str(error), "job_id": job_id}
        taken = time.monotonic() - started
        if outcome["status"] == OVER_BUDGET and self.seconds and taken >= self.seconds:
            outcome["status"] = "timed_out" if outcome.get("answer") is None else "partial"
        outcome = (
            {"seconds": round(taken, 2)} | usage_of(self.workspace, outcome.get("job_id")) | outcome
        )
        shared.spend(outcome)
        return outcome

    def _collect(self, job_id: str) -> Row:
        try:
            outcome = _outcome(self.workspace.job(job_id))
        except RLMError as error:
            return {"status": FAILED, "note": str(error)}
        if outcome["status"] == WAITING:
            return outcome
        created = self.workspace.store.jobs.get(job_id).created
        ended = max((call["at"] for call in self._calls(job_id)), default=created)
        return {"seconds": round(ended - created, 2)} | usage_of(self.workspace, job_id) | outcome

    def _jobs(self, name: str) -> set[str]:
        return {
            job["job_id"] for job in self.workspace.job()["jobs"] if job["context_name"] == name
        }

    def _calls(self, job_id: str | None) -> list[Row]:
        return self.workspace.store.calls.trace(job_id, 0, -1)[1] if job_id else []

    def _text_read(self, job_id: str | None, name: str) -> str:
        with self.workspace.store.contexts.open(name) as context:
            return text_read(context.corpus, self._calls(job_id))


def _outcome(reply: Row) -> Row:
    status, failure = reply["status"], reply.get("failure", {})
    if status == "dry_run":
        return estimated(reply)
    if status == "running":
        return {"status": WAITING, "job_id": reply["job_id"], "seconds": None}
    if failure.get("error") == BudgetError.code:
        status = OVER_BUDGET
    elif status not in ("completed", "partial"):
        status = FAILED
    return {
        "status": status,
        "answer": reply.get("answer"),
        "answered_by": reply.get("strategy"),
        "note": failure.get("message") or reply.get("note") or f"The job is {reply['status']}.",
        "job_id": reply["job_id"],
    }
