"""Whether an answer agrees with the gold: by a rule, or in the view of a model."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

from rlm_core import Answer, InputError, Prompt, Question, RLMError, fold

from ..scoring import numbers
from ..trial_runner import Row, TrialRunner
from .asking import AGENT

ANSWERED = ("completed", "partial")
_YES_OR_NO = re.compile(r"\W*(yes|no)\s*(?:[.,;:!]|$)", re.IGNORECASE)
_WORD = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|[^\W\d_]+")
_IGNORED = ("a", "an", "the")
_SPARE_WORDS, _WORDS_FOR_EACH = 40, 3
_JUDGE = (
    "Does the given answer agree with the gold answer? Wording, rounding and extra detail do not "
    "matter. It does not agree if it contradicts the gold, leaves out its main point, or offers "
    'several candidates. Reply with JSON: {"agrees": true or false}.'
)
_SCHEMA = {"type": "object", "properties": {"agrees": {"type": "boolean"}}, "required": ["agrees"]}


def agrees(answer: str, gold: str) -> bool:
    """The automatic rule: most of the gold's words and all of its numbers, in a short answer."""
    said, wanted = _words(answer), _words(gold)
    if verdict := _YES_OR_NO.match(gold):
        return said[:1] == [verdict[1].lower()]
    if not wanted:
        return answer.strip().casefold() == gold.strip().casefold()
    missing = set(wanted) - set(said)
    return (
        len(said) <= _SPARE_WORDS + _WORDS_FOR_EACH * len(wanted)
        and len(missing) < len(set(wanted)) / 2
        and not any(word[0].isdigit() for word in missing)
    )


def _words(text: str) -> list[str]:
    undotted = re.sub(r"(?<=\b[a-z])\.", "", fold(text))
    return [
        f"{Decimal(found.pop()).normalize():f}" if (found := numbers(word)) else word
        for word in _WORD.findall(undotted)
        if word not in _IGNORED
    ]


async def _judge(question: Question, /) -> Answer:
    prompt = Prompt(_JUDGE, question.run.reply_tokens(256), schema=_SCHEMA)
    completion = await question.run.complete(prompt.about(question.corpus.whole.text), "judge")
    return Answer("", value=completion.value)


@dataclass(frozen=True)
class Grader:
    """Grades by the rule, or with a `judge` whose calls come out of the benchmark's budget."""

    name: str = "rule"
    judge: TrialRunner | None = None

    @classmethod
    def of(cls, runner: TrialRunner, provider: str | None, model: str | None) -> Self:
        """Raises, before anything is spent, if the judge cannot be asked."""
        if provider is None:
            if model:
                raise InputError("`judge_model` needs `judge`, the provider.")
            return cls()
        if provider == AGENT:
            raise InputError("Agents cannot be the `judge`. They can set `right` in `out` instead.")
        judge = replace(runner, arguments={"provider": provider, "model": model})
        return cls("judge {provider} {model}".format_map(judge.model()), judge)

    def graded(self, row: Row) -> Row:
        """The row with `right`, if it has an answer to grade. A boolean that is there stays."""
        if isinstance(row.get("right"), bool) or row["status"] not in ANSWERED:
            return row
        try:
            right = row["answer"] is not None and self._agrees(row)
        except RLMError as error:
            return row | {"judge_error": str(error)}
        return row | {"right": right, "graded": right, "graded_by": self.name, "judge_error": None}

    def _agrees(self, row: Row) -> bool:
        if not self.judge:
            return agrees(str(row["answer"]), row["gold"])
        budget = self.judge.budget
        text = "Question: {question}\nGold answer: {gold}\nGiven answer: {answer}".format_map(row)
        with self.judge.workspace(judge=_judge) as workspace:
            workspace.load("input", text)
            how = {**self.judge.arguments, "budget": budget.remaining}
            try:
                reply = workspace.ask(_JUDGE, "input", strategy="judge", **how)
            finally:
                for job in workspace.job()["jobs"]:
                    budget.spend(workspace.store.calls.usage(job["job_id"]))
        if not isinstance(reply["answer"], dict):
            raise RLMError(f"The judge gave no verdict. {reply['note']}")
        return bool(reply["answer"]["agrees"])
