"""Asking a model about text, and what is kept of its reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlm_core import Answer, Completion, Prompt, Question, Reading, Span

from .citations import cite
from .question_keywords import stems

NOTHING, _LOOK_UP = "NOT IN TEXT", "LOOK UP"

_MARKED = re.compile(rf"\W*(?:(?:the )?answer(?: is|:)\W*)?{NOTHING}\b", re.IGNORECASE)
_LEAD = re.compile(rf"\**{_LOOK_UP}\**:(.{{0,200}})\s*\Z")
# One clause and no more: whatever follows it may be the finding.
_DENIAL = re.compile(
    r"\W*(?:the|this) (?:\w+ )?(?:text|passage|part|document|log)s? (?:does not|doesn't|do not) "
    r"(?:mention|say|provide|contain|specify|state|give|include)(?!.*\b(?:but|only|except)\b)"
    rf"[^.,;:\n]*\.?(?:\s*{NOTHING}\.?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Note:
    """A reply that says something, with the places that support it.

    With a `lead`, it is only a step towards the answer, and that is what to look up next.
    """

    text: str
    citations: Sequence[Span] = ()
    unverified: Sequence[str] = ()
    cut: bool = False
    lead: str = ""

    def answer(self, account: str) -> Answer:
        """The note as the final answer; `account` says what was read."""
        if self.cut:
            account += " A reply was cut off by the output limit."
        if self.lead:
            account += f" This is only a step towards the answer: '{self.lead}' led no further."
        if not self.citations:
            account += (
                " No line was found that bears the answer out: check it before relying on it."
            )
        return Answer(self.text, self.citations, account, self.unverified, self.cut, not self.lead)


def _says_nothing(note: Note) -> bool:
    if note.lead:
        return False
    quotes = '"' in note.text and note.citations
    return bool(
        not note.text or _DENIAL.fullmatch(note.text) or (_MARKED.match(note.text) and not quotes)
    )


def answering(question: Question, most_tokens: int = 2048) -> Prompt:
    """The prompt for text that may hold the whole answer."""
    instruction = (
        f"{question.posed}\nAnswer briefly and quote the words of the text that show it. "
        f"If the text says nothing about it, reply {NOTHING}."
    )
    return Prompt(instruction, question.run.reply_tokens(most_tokens))


def offering_leads(prompt: Prompt) -> Prompt:
    """The prompt for text that may hold one link of a chain of facts."""
    offer = (
        f" If it gives only a step towards the answer, quote that and end with {_LOOK_UP}: and the "
        "name to look up next."
    )
    return replace(prompt, instruction=prompt.instruction + offer)


async def take_notes(
    question: Question, prompt: Prompt, pieces: Sequence[Sequence[Span]]
) -> list[Note]:
    """Have the model read each piece, and keep the replies that say something."""
    run = question.run
    return notes_from(question, await run.read(prompt, pieces, combined_in=run.room(prompt)))


def notes_from(question: Question, results: Sequence[Sequence[Reading]]) -> list[Note]:
    """The replies that say something. If nothing at all could be read, that failure is raised."""
    run = question.run
    if run.failure and not any(reading.completion for reading in run.readings):
        raise run.failure
    notes = (
        _note(question, reply, reading.spans)
        for readings in results
        for reading in readings
        if (reply := reading.completion) and reply.text != NOTHING
    )
    return [note for note in notes if not _says_nothing(note)]


def _note(question: Question, reply: Completion, spans: Sequence[Span]) -> Note:
    text, lead = reply.text, ""
    if found := _LEAD.search(text):
        text, lead = text[: found.start()].strip(), found[1].strip(" .*`'\"")
        # Small models echo the offer. A real lead names something new that is in the text.
        words, shown = stems(lead), stems(" ".join(span.text for span in spans))
        new = words - stems(question.text)
        if not (words & shown and new <= shown) or lead.lower() in question.text.lower():
            lead = ""
    return Note(text or lead, *cite(text or lead, question.text, spans), reply.cut, lead)
