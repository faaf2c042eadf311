"""Combining notes into one that keeps their citations."""

import re
from collections.abc import Sequence
from functools import partial

from rlm_core import Completion, Prompt, Question, combine

from .citations import cite, distinct
from .notes import Note
from .question_keywords import is_lookup

_NONE = re.compile(r"\W*(?:0|zero|none)\b(?![.,]\d)", re.IGNORECASE)
_MOST_CITATIONS = 200


async def reduce(question: Question, notes: Sequence[Note]) -> Note:
    """One note from several. If the model fails on some, they are joined as they stand."""
    instruction = (
        "The text above is a series of notes, each on a different part of a longer text, in order."
        f"\n{question.posed}\nCombine the notes into one answer. Keep every fact that "
        "bears on the question, with its quotation. Add up counts. Do not mention the notes."
    )
    prompt = Prompt(instruction, question.run.reply_tokens())
    return await combine(question.run, prompt, notes, partial(_merged, question.text))


def _merged(question: str, notes: Sequence[Note], reply: Completion) -> Note:
    sources = [span for note in notes if not _NONE.match(note.text) for span in note.citations]
    doubtful = [quote for note in notes for quote in note.unverified][:20]
    cited, invented = cite(reply.text, question, sorted(sources, key=lambda span: span.start))
    # A count or a summary rests on all of its notes' lines; one fact rests only on its own.
    if not is_lookup(question):
        cited = distinct([*cited, *sources[:: len(sources) // _MOST_CITATIONS + 1]])
    cut = reply.cut or any(note.cut for note in notes)
    lead = notes[0].lead if all(note.lead for note in notes) else ""
    return Note(reply.text, cited, list(dict.fromkeys([*invented, *doubtful])), cut, lead)
