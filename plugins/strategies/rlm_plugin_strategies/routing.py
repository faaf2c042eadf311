"""Choosing a strategy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rlm_core import Answer, BudgetError, Corpus, InputError, Question, SandboxError, TooLongError

from .log_digest import DIGEST, suits_digest
from .notes import answering
from .question_keywords import is_lookup, is_summary, is_tally
from .scanning import CHUNK_TOKENS, main_type, size_in_prompt

_REPL, _TALLY = "repl", "tally"
# Past this, one long prompt is dearer and less reliable than a search or a scan, even if it fits.
_MOST_AT_ONCE = 32_000
# A short cut that finds nothing becomes a scan by itself only if that takes at most so many calls.
_MOST_CALLS_UNASKED = 50
_MOST_LINES_COUNTED_BY_EYE = 50


async def auto(question: Question, /) -> Answer:
    """Direct if the text fits; else digest, search, repl or tally, as the question suits; else scan."""
    run = question.run
    room, tokens = run.room(answering(question)), size_in_prompt(question)
    # Models miscount in a long text, even one that fits.
    counts = (
        _counts_records(question) and question.corpus.whole.line_count > _MOST_LINES_COUNTED_BY_EYE
    )
    if tokens <= min(room, _MOST_AT_ONCE) and not (counts or run.runtime.functions):
        return await question.answer_with("direct")
    calls, reasons = -(-tokens // min(room, CHUNK_TOKENS)), list[str]()
    answer = await _try_in_turn(question, calls, reasons)
    run.estimate_note = ""
    if answer and (answer.settled or run.failure):
        return _because(reasons, answer)
    if answer and calls > _MOST_CALLS_UNASKED:
        note = f"{answer.note} A scan would take over {calls:,} calls."
        return _because(reasons, replace(answer, note=note))
    try:
        scanned = await question.answer_with("scan")
    except BudgetError as error:
        if answer is None:
            raise
        run.mark_partial(error)
        return _because(reasons, answer)
    return _because(reasons or ["The question depends on all of the text."], scanned)


async def _try_in_turn(question: Question, calls: int, reasons: list[str]) -> Answer | None:
    """The first answer that settles the question, or else the best that reading a part gave."""
    run, best = question.run, None
    for strategy, reason, options in _plan(question):
        reasons.append(reason)
        run.estimate_note = (
            f"This is for {strategy}. A scan after it would take over {calls:,} calls."
        )
        try:
            answer = await question.answer_with(strategy, options)
        except (SandboxError, TooLongError, InputError) as error:
            if strategy not in (_REPL, _TALLY):
                raise
            reasons.append(f"The strategy {strategy} could not run: {error}")
            continue
        if answer.settled or run.failure:
            return answer
        if strategy == _REPL:
            reasons.append("The model submitted no answer with working code.")
            continue
        reasons.append(f"The strategy {strategy} did not settle it.")
        if strategy != _TALLY and (best is None or answer.text is not None):
            best = answer
    return best


def _plan(question: Question) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """What may answer without reading everything: each strategy, the reason, and its options."""
    runtime, text = question.run.runtime, question.text
    lookup = is_lookup(text)
    # What a loop will cost cannot be known, so an estimate is for the scan that it would replace.
    can_loop = runtime.registry.has("strategies", _REPL) and not question.run.options.dry_run
    loop = {"patience": 2, "grounded": not lookup}
    if can_loop and runtime.functions:
        yield _REPL, "The loop has the functions that were given.", loop
        return
    if suits_digest(question):
        yield DIGEST, "The question asks what happened in a log.", {}
    if lookup and runtime.registry.has("strategies", "search"):
        yield "search", "The question asks for one fact.", {}
    if can_loop and not is_summary(text):
        yield _REPL, "Code can look through all of the text.", loop
    if _counts_records(question):
        yield _TALLY, "The question counts records.", {}


def _counts_records(question: Question) -> bool:
    installed = question.run.runtime.registry.has("strategies", _TALLY)
    return installed and is_tally(question.text) and _has_records(question.corpus)


def _has_records(corpus: Corpus) -> bool:
    """Whether each line or row stands alone, unlike those of code or of wrapped prose."""
    if (kind := main_type(corpus)) != "text":
        return kind in ("table", "jsonl", "json", "log")
    middle = corpus.whole.cut(corpus.whole.end // 2, corpus.whole.end).head(20_000)
    lines = middle.text.split("\n")[1:-1]
    return sum(not line.strip() or line[0].islower() for line in lines) < len(lines) / 10


def _because(reasons: list[str], answer: Answer) -> Answer:
    return replace(answer, note=" ".join([*reasons, answer.note]))
