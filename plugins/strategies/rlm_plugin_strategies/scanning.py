"""Strategies that read all of the text."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from rlm_core import (
    Answer,
    Chunk,
    Prompt,
    Question,
    count_tokens,
    merged,
    require_room,
    requires,
    run_chunker,
    sample_tokens,
)

from .combining import reduce
from .notes import CHUNK_TOKENS, Note, answering, noting, take_notes
from .passages import around
from .planning import CHAIN, COMPUTATION, Plan, known_plan
from .reader import Reader
from .searching import pursue

_MOST_LEADS, _PASSAGES_FOR_LEADS = 4, 30
# Its boundaries depend on content, so after an edit most replies still come from the cache.
STABLE = "stable"


async def direct(question: Question, /) -> Answer:
    """One call with the whole text, which must fit the window."""
    prompt = answering(question)
    require_room(question.run, prompt, size_in_prompt(question), "Use the strategy auto or scan.")
    return await conclude(
        question, await take_notes(question, prompt, [[question.corpus.whole]]), 1
    )


@requires(chunkers=[STABLE])
async def scan(
    question: Question, /, *, chunk_tokens: Annotated[int, Field(ge=100)] = CHUNK_TOKENS
) -> Answer:
    """Read every chunk, then combine the notes as a tree."""
    bulk = replace(question, run=await question.run.sub())
    plan = known_plan(question)
    prompt = noting(bulk, leads=plan.is_narrow or not plan.kind)
    pieces = [chunk.spans for chunk in await chunks_for(bulk, prompt, STABLE, chunk_tokens)]
    notes = await take_notes(bulk, prompt, pieces)
    steps = [note for note in notes if note.leads]
    answers = [note for note in notes if not note.leads]
    # Where several parts add to the answer, to read a passage again could count it twice.
    can_search = question.run.runtime.registry.has("strategies", "search")
    if steps and (plan.is_narrow or not answers) and can_search:
        notes = [*answers, *await _followed(bulk, steps)] or steps
    return await conclude(question, notes, len(pieces))


async def _followed(question: Question, steps: Sequence[Note]) -> list[Note]:
    """Where the first links of a chain lead. A later link need share no word with the question."""
    leads = list(dict.fromkeys(lead for note in steps for lead in note.leads))[:_MOST_LEADS]
    known = [around(span) for note in steps if note.leads[0] in leads for span in note.citations]
    reader = Reader(question, known[: 3 * _MOST_LEADS], note=Note("", leads=leads))
    await pursue(reader, Plan(CHAIN, leads[0]), leads, _PASSAGES_FOR_LEADS)
    return [reader.note] if reader.enough else []


def size_in_prompt(question: Question) -> int:
    """About how many tokens the whole text takes, with the names of its documents."""
    entries = question.corpus.entries
    names = count_tokens("".join(f"[{entry.source}]\n" for entry in entries)) if entries[1:] else 0
    return sample_tokens(question.corpus.whole) + names


async def chunks_for(
    question: Question, prompt: Prompt, chunker: str, most: int = CHUNK_TOKENS
) -> list[Chunk]:
    """The whole text in chunks that fit beside a prompt. Small documents share a chunk."""
    room = min(most, question.run.room(prompt))
    chunks = run_chunker(question.run.runtime, question.corpus, chunker, {"size": room})
    return await asyncio.to_thread(list, merged(chunks, room))


async def conclude(question: Question, notes: Sequence[Note], chunks: int) -> Answer:
    """One answer from the notes on all of the text."""
    how = f"in {chunks:,} chunks" if chunks > 1 else "at once"
    account = f"Read all of the text, {how}."
    if question.run.failure:
        account = "Some of the text was not read: see `coverage`."
    if not notes:
        return Answer(None, note=f"{account} The model found nothing on the question.")
    plan = known_plan(question)
    if plan.is_narrow:  # Small models invent an answer for each chunk that has none.
        supported = [note for note in notes if note.citations or note.inferred] or notes
        if dropped := len(notes) - len(supported):
            account += f" Left out {dropped:,} of {len(notes):,} replies that no line supports."
        notes = supported
    elif plan.kind == COMPUTATION:
        account += " Any count or sum is the model's own arithmetic; rlm_sql computes exactly."
    return (await reduce(question, notes)).answer(account)
