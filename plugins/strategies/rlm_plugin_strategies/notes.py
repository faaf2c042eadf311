"""Asking a model about a part of a text that is read in full, and what is kept of its reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlm_core import Answer, Completion, Prompt, Question, Reading, Span, readable

from .citations import infer, quotations_in, verify

CHUNK_TOKENS = 8000
NOTHING, _LOOK_UP = "NOT IN TEXT", "LOOK UP"

_LEAD = re.compile(rf"\**{_LOOK_UP}\**:(.{{0,200}})\s*\Z")


@dataclass(frozen=True)
class Note:
    """A reply that says something. Its `citations` are the model's quotations, verified.

    With `leads`, it is only a step towards the answer, and those are what to search for next.
    """

    text: str
    citations: Sequence[Span] = ()
    unverified: Sequence[str] = ()
    inferred: Sequence[Span] = ()
    cut: bool = False
    leads: Sequence[str] = ()

    @classmethod
    def of(
        cls, text: str, quotes: Sequence[str], question: Question, spans: Sequence[Span]
    ) -> "Note":
        """A reply about some spans. Only if none of its quotations is there is a place inferred."""
        cited, invented = verify(quotes, spans, question.text)
        inferred = [] if cited else infer("\n".join([text, *invented]), question.text, spans)
        return cls(text, cited, invented, inferred)

    def answer(self, account: str) -> Answer:
        """The note as the final answer; `account` says what was read."""
        if self.cut:
            account += " A reply was cut off by the output limit."
        if self.leads:
            account += (
                f" This is only a step towards the answer: the model still needs '{self.leads[0]}'."
            )
        if not self.citations:
            account += (
                " The model quoted nothing, so the citations are only inferred from its words."
                if self.inferred
                else " No supporting citation was found, so check the answer before you rely on it."
            )
        return Answer(
            self.text,
            self.citations,
            account,
            self.unverified,
            self.cut,
            not self.leads,
            inferred=self.inferred,
        )


def answering(question: Question) -> Prompt:
    """The prompt for all of a text."""
    instruction = (
        f"{question.posed}\nAnswer briefly and quote the words of the text that show it. "
        f"If the text says nothing about it, reply {NOTHING}."
    )
    return Prompt(instruction, question.run.reply_tokens(), show=readable)


def noting(question: Question, *, leads: bool = False) -> Prompt:
    """The prompt for one chunk among many. With `leads`, it may hold one link of a chain of facts."""
    instruction = (
        f"The text above is one part of a longer text.\n{question.posed}\nAnswer for this "
        "part alone, briefly, and quote the words of the text that show it. If the question asks "
        f"how many, count within this part. If nothing here bears on it, reply {NOTHING}."
    )
    offer = (
        f" If it gives only a step towards the answer, quote that and end with {_LOOK_UP}: and the "
        "name to look up next."
    )
    return Prompt(instruction + offer * leads, question.run.reply_tokens(1024), show=readable)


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
    return [note for note in notes if note.leads or note.citations or not _is_nothing(note.text)]


def _is_nothing(text: str) -> bool:
    """Whether a reply starts or ends with the mark that the prompt gave for it."""
    return not text or bool(re.search(rf"\A\W*(?i:{NOTHING})|{NOTHING}\W*\Z", text))


def _note(question: Question, reply: Completion, spans: Sequence[Span]) -> Note:
    text, lead = reply.text, ""
    if found := _LEAD.search(text):
        text, lead = text[: found.start()].strip(), found[1].strip(" .*`'\"")
    note = Note.of(text or lead, quotations_in(text), question, spans)
    return replace(note, cut=reply.cut, leads=[lead] * bool(lead))
