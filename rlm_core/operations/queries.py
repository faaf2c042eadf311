"""Operations that put the caller's own query to chunks."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from ..jobs.run import Run
from ..models.fanout import Reading, chunk_coverage
from ..models.prompts import Prompt
from ..store.contexts import Stored
from ..text.corpus import Span
from ..text.tokens import sample_tokens
from ..validation import about
from .declaration import Name, Result, operation

Query = Annotated[str, Field(min_length=1, description="What to ask of the text")]


@operation(effect="read", show=lambda reply: reply["response"])
async def sub_query(
    run: Run,
    /,
    query: Query,
    context_name: Name,
    chunk_index: Annotated[int | None, about("Without it, the whole context")] = None,
) -> Result:
    """Have a model answer a query about one chunk, or a whole context that fits its window."""
    context = run.input.open(context_name)
    if chunk_index is None:
        run.input.bind(context)
        spans = [context.corpus.whole]
    else:
        (spans,) = _chunks(run, context, [chunk_index]).values()
    await run.connect()
    prompt = Prompt(query, run.reply_tokens())
    advice = (
        "Nothing was sent. Use smaller chunks with rlm_sub_query_batch, or rlm_ask, which splits "
        "the text."
    )
    run.require_room(prompt, sum(map(sample_tokens, spans)), advice)
    (readings,) = await run.read(prompt, [spans])
    if run.failure and not any(reading.completion for reading in readings):
        raise run.failure
    return (
        _outcome(readings)
        | {"coverage": chunk_coverage([readings])}
        | run.runtime.staleness(context)
    )


@operation(effect="read")
async def sub_query_batch(
    run: Run,
    /,
    query: Query,
    context_name: Name,
    chunk_indices: Annotated[list[int] | None, about("Without it, every chunk")] = None,
) -> Result:
    """Put one query to many chunks (all by default) in parallel; one response for each."""
    context = run.input.open(context_name)
    chunks = _chunks(run, context, chunk_indices)
    await run.connect()
    prompt, indices = Prompt(query, run.reply_tokens()), list(chunks)
    pieces = await run.read(
        prompt, list(chunks.values()), label=lambda n: {"chunk_index": indices[n]}
    )
    return (
        {"total_chunks": len(chunks)}
        | batch_reply(indices, pieces)
        | run.runtime.staleness(context)
    )


def batch_reply(indices: Sequence[int], pieces: Sequence[Sequence[Reading]]) -> Result:
    """The keys that describe what came of some chunks. Those that were skipped have no row."""
    covered, outcomes = chunk_coverage(pieces), zip(indices, map(_outcome, pieces), strict=True)
    return {
        "successful": covered["read"],
        "failed": covered["failed"],
        "results": [{"chunk_index": index} | outcome for index, outcome in outcomes if outcome],
        "coverage": covered,
    }


def _chunks(run: Run, context: Stored, indices: Sequence[int] | None) -> dict[int, list[Span]]:
    chunks = run.runtime.store.chunks
    chunking = chunks.require(context)
    wanted = range(chunking.count) if indices is None else indices
    spans = [chunk.spans for chunk in chunks.get(context, chunking, wanted)]
    run.input.bind(context, chunking.hash)
    return dict(zip(wanted, spans, strict=True))


def _outcome(readings: Sequence[Reading]) -> Result:
    """What came of one chunk, which may have been read in parts. Empty if it was skipped."""
    outcome: Result = {}
    done = [(n, r.completion) for n, r in enumerate(readings, 1) if r.completion]
    if len(readings) > 1 and done:
        texts = (f"[part {n} of {len(readings)}] {completion.text}" for n, completion in done)
        outcome |= {"response": "\n\n".join(texts), "parts": len(readings)}
    elif done:
        outcome["response"] = done[0][1].text
    if any(completion.cut for _, completion in done):
        outcome["cut"] = True
    if error := next((reading.error for reading in readings if reading.error), None):
        outcome |= {"failure": error.reply()} if done else error.reply()
    return outcome
