"""Choosing a strategy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rlm_core import Answer, BudgetError, Question, SandboxError, TooLongError

from .digesting import DIGEST
from .notes import answering
from .scanning import CHUNK_TOKENS, main_type, size_in_prompt
from .wording import is_about_events, is_lookup, is_summary

_REPL = "repl"
# Past this, one long prompt is dearer and less reliable than a search or a scan, even if it fits.
_MOST_AT_ONCE = 32_000
# A short cut that finds nothing becomes a scan by itself only if that takes at most so many calls.
_MOST_CALLS_UNASKED = 50


async def auto(question: Question, /) -> Answer:
    """Direct if the text fits; else digest, search or repl, as the question suits; else scan."""
    run = question.run
    room, tokens = run.room(answering(question)), size_in_prompt(question)
    if tokens <= min(room, _MOST_AT_ONCE) and not run.runtime.functions:
        return await question.answer_with("direct")
    reasons: list[str] = []
    unsettled: Answer | None = None
    calls = -(-tokens // min(room, CHUNK_TOKENS))
    for strategy, reason, options in _plan(question):
        reasons.append(reason)
        run.quote_note = f"This is for {strategy}. A scan after it would take over {calls:,} calls."
        try:
            answer = await question.answer_with(strategy, options)
        except (SandboxError, TooLongError) as error:
            if strategy != _REPL:
                raise
            reasons.append(f"The loop could not run: {error}")
            continue
        if answer.settled or run.failure:
            return _because(reasons, answer)
        if strategy == _REPL:
            reasons.append("The model submitted no answer with working code.")
        else:
            unsettled = unsettled if unsettled and answer.text is None else answer
            reasons.append(f"The strategy {strategy} did not settle it.")
    run.quote_note = ""
    if unsettled and calls > _MOST_CALLS_UNASKED:
        return _because(
            reasons,
            replace(unsettled, note=f"{unsettled.note} A scan would take over {calls:,} calls."),
        )
    try:
        return _because(
            reasons or ["The question depends on all of the text."],
            await question.answer_with("scan"),
        )
    except BudgetError as error:
        if unsettled is None:
            raise
        run.fell_short(error)
        return _because(reasons, unsettled)


def _plan(question: Question) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """What may answer without reading everything: each strategy, the reason, and its options."""
    runtime, text = question.run.runtime, question.text
    lookup = is_lookup(text)
    # What a loop will cost cannot be known, so a quote is for the scan that it would replace.
    can_loop = _REPL in runtime.registry.all("strategies") and not question.run.options.dry_run
    loop = {"patience": 2, "grounded": not lookup}
    if can_loop and runtime.functions:
        yield _REPL, "The loop has the functions that were given.", loop
        return
    can_digest = DIGEST in runtime.registry.all("transforms")
    if can_digest and is_about_events(text) and main_type(question.corpus) == "log":
        yield DIGEST, "The question asks what happened in a log.", {}
    if lookup:
        yield "search", "The question asks for one fact.", {}
    if can_loop and not is_summary(text):
        yield _REPL, "Code can look through all of the text.", loop


def _because(reasons: list[str], answer: Answer) -> Answer:
    return replace(answer, note=" ".join([*reasons, answer.note]))
