"""Choosing a strategy."""

from dataclasses import replace

from rlm_core import Answer, BudgetError, Question

from .digesting import DIGEST
from .notes import answering
from .scanning import CHUNK_TOKENS, main_type, size_in_prompt
from .wording import is_about_events, is_lookup

# Past this, one long prompt is dearer and less reliable than a search or a scan, even if it fits.
_MOST_AT_ONCE = 32_000
# A short cut that finds nothing becomes a scan by itself only if that takes at most so many calls.
_MOST_CALLS_UNASKED = 50


async def auto(question: Question, /) -> Answer:
    """Direct if the text fits; digest for what happened in a log; search for one fact; else scan."""
    run = question.run
    room, tokens = run.room(answering(question)), size_in_prompt(question)
    if tokens <= min(room, _MOST_AT_ONCE):
        return await question.answer_with("direct")
    answer = None
    for strategy, reason in _short_cuts(question):
        answer = _because(reason, await question.answer_with(strategy))
        if answer.citations or run.failure:
            return answer
    if answer is None:
        return _because(
            "The question may depend on all of the text.", await question.answer_with("scan")
        )
    if (calls := -(-tokens // min(room, CHUNK_TOKENS))) > _MOST_CALLS_UNASKED:
        return replace(answer, note=f"{answer.note} A scan would take over {calls:,} calls.")
    try:
        return _because("Reading less did not settle it.", await question.answer_with("scan"))
    except BudgetError as error:
        run.fell_short(error)
        return answer


def _short_cuts(question: Question) -> list[tuple[str, str]]:
    """The strategies that may answer without reading everything, each with the reason to try it."""
    found = []
    can_digest = DIGEST in question.run.runtime.registry.all("transforms")
    if can_digest and is_about_events(question.text) and main_type(question.corpus) == "log":
        found.append((DIGEST, "The question asks what happened in a log."))
    if is_lookup(question.text):
        found.append(("search", "The question asks for one fact."))
    return found


def _because(reason: str, answer: Answer) -> Answer:
    return replace(answer, note=f"{reason} {answer.note}")
