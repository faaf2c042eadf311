"""`rlm bench questions`: real questions with gold answers and gold evidence."""

from typing import Annotated, Any

from pydantic import Field

from rlm_core import Call, CommandLine, Count, InputError, Offset, about, operation

from ..arguments import Names, WholeBudget, shown_by


@operation(effect="add", command="bench questions", local=True, show=shown_by(__name__))
def bench_questions(  # noqa: PLR0913
    call: Call,
    /,
    path: Annotated[
        str,
        about("A JSON Lines file of questions, or a folder of them"),
        CommandLine(positional=True),
    ],
    sets: Annotated[Names, about("The files to use, without .jsonl; all by default")] = None,
    count: Annotated[Count | None, about("Questions from each set; all by default")] = None,
    offset: Annotated[Offset, about("Questions to skip in each set")] = 0,
    seed: Annotated[int | None, about("Shuffle each set with this seed first")] = None,
    strategy: Annotated[str, about("How to answer: one of {strategies}")] = "auto",
    provider: Annotated[str, about("auto picks a local model; agent waits for agents")] = "auto",
    model: Annotated[str | None, about("The provider's name for the model")] = None,
    judge: Annotated[str | None, about("A provider that grades, in place of the rule")] = None,
    judge_model: Annotated[str | None, about("The judge's model")] = None,
    seconds: Annotated[float | None, Field(gt=0), about("The time limit for each question")] = None,
    budget: WholeBudget = None,
    dry_run: Annotated[bool, about("Estimate calls and cost without running")] = False,
    out: Annotated[str | None, about("The results file; an existing one is resumed")] = None,
    filter: Annotated[str, about("With the strategy evidence, the filter that ranks")] = "bm25",
    passages: Annotated[Count, about("With the strategy evidence, how many are shown")] = 5,
) -> dict[str, Any]:
    """Ask real questions, and report accuracy, evidence shown, tokens and wrong `completed`s."""
    from ..results_file import ResultsFile, results_path, resumable  # noqa: PLC0415
    from ..shared_budget import SharedBudget  # noqa: PLC0415
    from ..trial_runner import TrialRunner  # noqa: PLC0415
    from . import asking, grading, question_sets, report  # noqa: PLC0415

    call.runtime.registry.get("strategies", strategy)
    call.runtime.registry.get("filters", filter)
    if (ranking := (filter, passages)) != asking.USUAL_RANKING and strategy != asking.EVIDENCE:
        raise InputError("`filter` and `passages` go with `--strategy evidence`.")
    file = results_path(out)
    files = question_sets.files_in(call.runtime.access.absolute(path), sets, but=file)
    questions = [q for f in files for q in question_sets.choose(f, count, offset, seed)]
    how = {"provider": provider, "model": model, "dry_run": dry_run}
    runner = TrialRunner(call.runtime, SharedBudget(budget, call.runtime), how)
    grader = grading.Grader.of(runner, judge, judge_model)
    who, rows = asking.answerer(runner, strategy, ranking), list[dict[str, Any]]()
    results = None if dry_run else ResultsFile(file, asking.KEYS)
    own_store = who["provider"] == asking.AGENT and not dry_run
    with runner.workspace(own_store=own_store) as workspace, resumable(results):
        asker = asking.Asker(workspace, runner, who, seconds, ranking)
        for question in questions:
            if call.watch:
                doing = f"{question.set}, line {question.line}"
                call.watch({"done": len(rows), "total": len(questions), "doing": doing})
            earlier = results.find(asker.trial(question)) if results else None
            row = grader.graded(asker.row(question, earlier))
            if results and row != earlier:
                results.add(row)
            rows.append(row)
    return report.reply(rows, who, dry_run=dry_run) | ({"out": str(file)} if results else {})
