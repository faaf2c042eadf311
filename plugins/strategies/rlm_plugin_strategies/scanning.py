"""Strategies that read all of the text."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from rlm_core import Answer, Prompt, Question, Span, TooLongError, count_tokens, pack, sample_tokens

from .notes import NOTHING, answering, take_notes
from .reducing import reduce
from .wording import is_lookup

CHUNK_TOKENS = 8000


def size_in_prompt(question: Question) -> int:
    """About how many tokens the whole text takes, with the names of its documents."""
    entries = question.corpus.entries
    names = count_tokens("".join(f"[{entry.source}]\n" for entry in entries)) if entries[1:] else 0
    return sample_tokens(question.corpus.whole) + names


async def direct(question: Question, /) -> Answer:
    """One call with the whole text, which must fit the window."""
    run, prompt = question.run, answering(question)
    if (tokens := size_in_prompt(question)) > run.room(prompt):
        model = await run.connect()
        raise TooLongError(
            f"The text has about {tokens:,} tokens, but the {model.window:,}-token window of "
            f"{model.name} has room for {run.room(prompt):,}. Use the strategy auto or scan."
        )
    return await _read_all(question, prompt, [[question.corpus.whole]])


async def scan(
    question: Question, /, *, chunk_tokens: Annotated[int, Field(ge=50)] = CHUNK_TOKENS
) -> Answer:
    """Read every chunk, then combine the notes as a tree."""
    prompt = answering(question) if is_lookup(question.text) else _noting(question)
    room = min(chunk_tokens, question.run.room(prompt))
    documents = (document.whole for document in question.corpus.documents())
    return await _read_all(question, prompt, list(pack(documents, room)))


def _noting(question: Question) -> Prompt:
    instruction = (
        f"The text above is one part of a longer text.\nQuestion: {question.text}\nAnswer for this "
        "part alone, briefly, and quote the words of the text that show it. If the question asks "
        f"how many, count within this part. If nothing here bears on it, reply {NOTHING}."
    )
    return Prompt(instruction, question.run.reply_tokens(1024))


async def _read_all(question: Question, prompt: Prompt, pieces: Sequence[Sequence[Span]]) -> Answer:
    run = question.run
    notes = await take_notes(question, prompt, pieces)
    how = f"in {len(pieces):,} chunks" if pieces[1:] else "at once"
    account = (
        f"Some of the text was not read ({how})."
        if run.failure
        else f"Read all of the text, {how}."
    )
    if not notes:
        return Answer(None, note=f"{account} The model found nothing on the question.")
    if is_lookup(question.text):  # Small models invent an answer for each chunk that has none.
        notes = [note for note in notes if note.citations] or notes
    elif "how many" in question.text.lower():
        account += " The count is the model's own; rlm_search counts matching lines exactly."
    return (await reduce(question, notes)).answer(account)
