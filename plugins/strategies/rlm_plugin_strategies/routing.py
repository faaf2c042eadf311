"""Choosing a strategy."""

from dataclasses import replace

from rlm_core import Answer, Question

from .notes import answering
from .scanning import CHUNK_TOKENS, size_in_prompt
from .wording import is_lookup

# Past this, one long prompt is dearer and less reliable than a search or a scan, even if it fits.
_MOST_AT_ONCE = 32_000
# A search that finds nothing becomes a scan by itself only if that takes at most this many calls.
_MOST_CALLS_UNASKED = 50


async def auto(question: Question, /) -> Answer:
    """Direct if the text fits; search if the question asks for one fact; otherwise scan."""
    room, tokens = question.run.room(answering(question)), size_in_prompt(question)
    if tokens <= min(room, _MOST_AT_ONCE):
        return await question.answer_with("direct")
    if not is_lookup(question.text):
        return _because(
            "The question may depend on all of the text.", await question.answer_with("scan")
        )
    answer = await question.answer_with("search")
    calls = -(-tokens // min(room, CHUNK_TOKENS))
    if answer.citations or question.run.failure:
        return _because("The question asks for one fact.", answer)
    if calls > _MOST_CALLS_UNASKED:
        return replace(answer, note=f"{answer.note} A scan would take about {calls:,} calls.")
    return _because("The best passages did not settle it.", await question.answer_with("scan"))


def _because(reason: str, answer: Answer) -> Answer:
    return replace(answer, note=f"{reason} {answer.note}")
