"""Choosing a strategy by the model's plan, and falling back to a wider one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from rlm_core import (
    TABULAR,
    Answer,
    BudgetError,
    DateOrder,
    DecimalMark,
    Question,
    SandboxError,
    SummaryRows,
    TooLongError,
    main_type,
)

from .log_digest import DIGEST
from .notes import CHUNK_TOKENS, answering
from .pace import readable_tokens
from .passages import prepare_queries
from .planning import CHAIN, COMPUTATION, EVERY, FACT, WHOLE, Plan, plan_for
from .scanning import size_in_prompt
from .searching import first_matches

# Below this, reading all of a text costs no more than planning and searching.
_FEW_TOKENS, _FEW_LINES = 2500, 50
# Past this, one long prompt is dearer and less reliable than a scan, even if it fits.
_MOST_AT_ONCE = 32_000
# A search that finds nothing becomes a scan by itself only if that takes at most so many calls.
_MOST_CALLS_UNASKED = 50
_REASONS = {
    FACT: "The question asks for one fact.",
    CHAIN: "The question asks for a chain of facts.",
    EVERY: "The question asks for everything that matches.",
    COMPUTATION: "The question asks for a computation.",
    WHOLE: "The question is about the whole text.",
    "": "The model made no plan.",
}


async def auto(
    question: Question,
    /,
    *,
    summary_rows: SummaryRows = None,
    date_order: DateOrder = None,
    decimal_mark: DecimalMark = None,
) -> Answer:
    """The model plans; then search, sql, digest or repl, as the plan suits; then, if need be, all is read."""
    run, corpus = question.run, question.corpus
    room, tokens = run.room(answering(question)), size_in_prompt(question)
    is_short = tokens <= min(room, _FEW_TOKENS) and corpus.whole.line_count <= _FEW_LINES
    if is_short and not run.runtime.functions:
        return await question.answer_with("direct")
    reading = "direct" if tokens <= min(room, _MOST_AT_ONCE) else "scan"
    if run.options.dry_run:
        run.estimate_note = "This is for reading everything. One fact takes a few thousand tokens."
        await prepare_queries(question, [question.text])  # A search may come first.
        return await question.answer_with(reading)
    options = {"summary_rows": summary_rows, "date_order": date_order, "decimal_mark": decimal_mark}
    calls, can_search = -(-tokens // min(room, CHUNK_TOKENS)), _has(question, "search")
    if can_search and run.time_limit is not None:
        await first_matches(question)
    reasons, best = list[str](), None
    try:
        plan = Plan(COMPUTATION) if run.runtime.functions else await plan_for(question)
        reasons.append(_REASONS[plan.kind])
        best = await _try_in_turn(question, plan, options, reasons)
        if best is None or _is_worth_reading(question, plan, best, calls, tokens):
            read = await question.answer_with(reading)
            keep = best and run.failure and (best.text is not None or read.text is None)
            best = best if best and keep else read
    except BudgetError as error:
        if not (best or can_search):
            raise
        best = best or await question.answer_with("search")
        run.mark_partial(error)
    return _explained(best, reasons, calls, tokens)


def _has(question: Question, strategy: str) -> bool:
    return question.run.runtime.registry.has("strategies", strategy)


def _is_worth_reading(
    question: Question, plan: Plan, best: Answer, calls: int, tokens: int
) -> bool:
    """Whether to read all of the text, after a part of it gave `best`."""
    run = question.run
    if best.settled or run.failure or tokens > readable_tokens(run) * run.model.concurrency:
        return False
    if plan.kind in (EVERY, COMPUTATION, WHOLE):
        return True
    return calls <= (1 if plan.is_narrow and best.text is not None else _MOST_CALLS_UNASKED)


def _explained(answer: Answer, reasons: list[str], calls: int, tokens: int) -> Answer:
    """With why it was answered so and, unless that settled it, the price of the rest."""
    price = f"A scan of everything would take about {calls:,} calls and {tokens:,} tokens."
    owed = not answer.settled and answer.strategy != "direct"
    return replace(answer, note=" ".join([*reasons, answer.note, *[price] * owed]))


async def _try_in_turn(
    question: Question, plan: Plan, options: dict[str, Any], reasons: list[str]
) -> Answer | None:
    """The first answer that settles the question, or else the best that reading a part gave."""
    run, best = question.run, None
    own = {"sql": options, "repl": {"patience": 2, "grounded": not run.runtime.functions}}
    for strategy in filter(partial(_has, question), _route(question, plan)):
        try:
            answer = await question.answer_with(strategy, own.get(strategy))
        except (SandboxError, TooLongError) as error:
            reasons.append(f"The strategy {strategy} could not run: {error}")
            continue
        if answer.settled or run.failure:
            return answer if answer.text is not None or best is None else best
        if strategy == "search" or (strategy == DIGEST and answer.text is not None):
            best = answer if best is None or answer.text is not None else best
        else:
            reasons.append(f"The strategy {strategy} did not settle it. {answer.note}")
    return best


def _route(question: Question, plan: Plan) -> Iterator[str]:
    """What may answer without a model's reading everything."""
    run, kind = question.run, main_type(question.corpus)
    if run.runtime.functions:
        yield "repl"
        return
    if plan.kind in (EVERY, COMPUTATION) or (kind in TABULAR and plan.kind != WHOLE):
        yield "sql"
    if plan.kind == WHOLE and kind == "log":
        yield DIGEST
    # A time limit may end a long reading at any point, and a search leaves something to show then.
    if plan.is_narrow or not plan.kind or run.time_limit is not None:
        yield "search"
    if plan.kind == COMPUTATION:
        yield "repl"
