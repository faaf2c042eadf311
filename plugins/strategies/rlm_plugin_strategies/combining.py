"""Combining notes into one that keeps their citations."""

from collections.abc import Sequence
from functools import partial

from rlm_core import Completion, Prompt, Question, Span, combine

from .citations import distinct, quotations_in, verify
from .notes import Note
from .planning import known_plan

_MOST_CITATIONS = 200


async def reduce(question: Question, notes: Sequence[Note]) -> Note:
    """One note from several. If the model fails on some, they are joined as they stand."""
    instruction = (
        "The text above is a series of notes, each on a different part of a longer text, in order."
        f"\n{question.posed}\nCombine the notes into one answer. Keep every fact that "
        "bears on the question, with its quotation. Add up counts. Where a later note overturns "
        "an earlier one, say so. Do not mention the notes."
    )
    prompt = Prompt(instruction, question.run.reply_tokens())
    return await combine(question.run, prompt, notes, partial(_merged, question))


def _merged(question: Question, notes: Sequence[Note], reply: Completion) -> Note:
    quoted = [span for note in notes for span in note.citations]
    inferred = [span for note in notes for span in note.inferred]
    cited, invented = verify(quotations_in(reply.text), quoted + inferred, question.text)
    # A count or a summary rests on all of its notes' lines; one fact rests only on its own.
    if not (cited and known_plan(question).is_narrow):
        cited = distinct([*cited, *_spread(quoted)])
    doubtful = [quote for note in notes for quote in note.unverified][:20]
    return Note(
        reply.text,
        cited,
        list(dict.fromkeys([*invented, *doubtful])),
        [] if cited else _spread(inferred),
        reply.cut or any(note.cut for note in notes),
        notes[0].leads if all(note.leads for note in notes) else (),
    )


def _spread(spans: list[Span]) -> list[Span]:
    return spans[:: len(spans) // _MOST_CITATIONS + 1]
