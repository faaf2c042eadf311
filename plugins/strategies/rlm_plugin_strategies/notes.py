"""Asking a model about text, and what is kept of its reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rlm_core import Answer, Prompt, Question, Reading, Span

from .citing import cite

NOTHING = "NOT IN TEXT"

_MARKED = re.compile(rf"\W*(?:(?:the )?answer(?: is|:)\W*)?{NOTHING}\b", re.IGNORECASE)
# One clause and no more: whatever follows it may be the finding.
_DENIAL = re.compile(
    r"\W*(?:the|this) (?:\w+ )?(?:text|passage|part|document|log)s? (?:does not|doesn't|do not) "
    r"(?:mention|say|provide|contain|specify|state|give|include)(?!.*\b(?:but|only|except)\b)"
    rf"[^.,;:\n]*\.?(?:\s*{NOTHING}\.?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Note:
    """A reply that says something, with the places that support it."""

    text: str
    citations: Sequence[Span] = ()
    unverified: Sequence[str] = ()
    cut: bool = False

    def answer(self, account: str) -> Answer:
        """The note as the final answer; `account` says what was read."""
        if self.cut:
            account += " A reply was cut off by the output limit."
        if not self.citations:
            account += (
                " No line was found that bears the answer out: check it before relying on it."
            )
        return Answer(self.text, self.citations, account, self.unverified, partial=self.cut)


def _says_nothing(note: Note) -> bool:
    quotes = '"' in note.text and note.citations
    return bool(_DENIAL.fullmatch(note.text) or (_MARKED.match(note.text) and not quotes))


def answering(question: Question, most_tokens: int = 2048) -> Prompt:
    """The prompt for text that may hold the whole answer."""
    instruction = (
        f"{question.posed}\nAnswer briefly and quote the words of the text that show it. "
        f"If the text says nothing about it, reply {NOTHING}."
    )
    return Prompt(instruction, question.run.reply_tokens(most_tokens))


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
        Note(reply.text, *cite(reply.text, question.text, reading.spans), reply.cut)
        for readings in results
        for reading in readings
        if (reply := reading.completion) and reply.text != NOTHING
    )
    return [note for note in notes if not _says_nothing(note)]
