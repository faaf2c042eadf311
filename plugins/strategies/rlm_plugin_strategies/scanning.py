"""Strategies that read all of the text."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from rlm_core import (
    Answer,
    Chunk,
    Corpus,
    Prompt,
    Question,
    content_type,
    count_tokens,
    merged,
    requires,
    run_chunker,
    sample_tokens,
)

from .combining import reduce
from .multi_hop import follow
from .notes import NOTHING, Note, answering, offering_leads, take_notes
from .question_keywords import is_lookup, is_summary, is_tally

CHUNK_TOKENS = 8000
# Its boundaries depend on content, so after an edit most replies still come from the cache.
STABLE = "stable"


async def direct(question: Question, /) -> Answer:
    """One call with the whole text, which must fit the window."""
    prompt = answering(question)
    question.run.require_room(prompt, size_in_prompt(question), "Use the strategy auto or scan.")
    return await conclude(
        question, await take_notes(question, prompt, [[question.corpus.whole]]), 1
    )


@requires(chunkers=[STABLE])
async def scan(
    question: Question, /, *, chunk_tokens: Annotated[int, Field(ge=100)] = CHUNK_TOKENS
) -> Answer:
    """Read every chunk, then combine the notes as a tree."""
    bulk = replace(question, run=await question.run.sub())
    prompt = noting(bulk)
    if not (is_summary(question.text) or is_tally(question.text)):
        prompt = offering_leads(prompt)
    pieces = [chunk.spans for chunk in await chunks_for(bulk, prompt, STABLE, chunk_tokens)]
    notes = await take_notes(bulk, prompt, pieces)
    # Where several parts add to the answer, to read a passage again could count it twice.
    if is_lookup(question.text) or all(note.lead for note in notes):
        notes = await follow(bulk, notes)
    return await conclude(question, notes, len(pieces))


def size_in_prompt(question: Question) -> int:
    """About how many tokens the whole text takes, with the names of its documents."""
    entries = question.corpus.entries
    names = count_tokens("".join(f"[{entry.source}]\n" for entry in entries)) if entries[1:] else 0
    return sample_tokens(question.corpus.whole) + names


def main_type(corpus: Corpus) -> str:
    """The content type of most of the text, judged at points spread evenly over it."""
    whole = corpus.whole
    entries = Counter(
        corpus.document_at(whole.start + whole.size * n // 50).entry.start for n in range(50)
    )
    kinds = Counter[str]()
    for start, count in entries.items():
        kinds[content_type(corpus.document_at(start))] += count
    return kinds.most_common(1)[0][0]


async def chunks_for(
    question: Question, prompt: Prompt, chunker: str, most: int = CHUNK_TOKENS
) -> list[Chunk]:
    """The whole text in chunks that fit beside a prompt. Small documents share a chunk."""
    room = min(most, question.run.room(prompt))
    chunks = run_chunker(question.run.runtime, question.corpus, chunker, {"size": room})
    return await asyncio.to_thread(list, merged(chunks, room))


def noting(question: Question) -> Prompt:
    """The prompt for one chunk among many."""
    if is_lookup(question.text):
        return answering(question, 1024)
    instruction = (
        f"The text above is one part of a longer text.\n{question.posed}\nAnswer for this "
        "part alone, briefly, and quote the words of the text that show it. If the question asks "
        f"how many, count within this part. If nothing here bears on it, reply {NOTHING}."
    )
    return Prompt(instruction, question.run.reply_tokens(1024))


async def conclude(question: Question, notes: Sequence[Note], chunks: int) -> Answer:
    """One answer from the notes on all of the text."""
    how = f"in {chunks:,} chunks" if chunks > 1 else "at once"
    unread = question.run.failure
    account = (
        "Some of the text was not read: see `coverage`."
        if unread
        else f"Read all of the text, {how}."
    )
    if not notes:
        return Answer(None, note=f"{account} The model found nothing on the question.")
    if is_lookup(question.text):  # Small models invent an answer for each chunk that has none.
        supported = [note for note in notes if note.citations] or notes
        if dropped := len(notes) - len(supported):
            account += f" Left out {dropped:,} of {len(notes):,} replies that no line supports."
        notes = supported
    elif "how many" in question.text.lower():
        account += " The count is the model's own; rlm_search counts matching lines exactly."
    return (await reduce(question, notes)).answer(account)
