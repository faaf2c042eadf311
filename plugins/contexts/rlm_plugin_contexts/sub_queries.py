"""Operations that put the caller's own query to chunks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from rlm_core import (
    Name,
    Prompt,
    Result,
    Span,
    StoredContext,
    about,
    operation,
    readable,
    sample_tokens,
)

if TYPE_CHECKING:  # The other operations on contexts start without the gateway.
    from rlm_core import Run

Query = Annotated[str, Field(min_length=1, description="What to ask of the text")]


@operation(effect="read", show=lambda reply: reply["response"])
async def sub_query(
    run: "Run",
    /,
    query: Query,
    context_name: Name,
    chunk_index: Annotated[
        int | None, about("The chunk to read; without it, the whole context")
    ] = None,
) -> Result:
    """Put a query to a model about one chunk, or a small context."""
    from rlm_core import batch_reply, require_room  # noqa: PLC0415

    context = run.input.open(context_name)
    if chunk_index is None:
        run.input.bind(context)
        spans = [context.corpus.whole]
    else:
        (spans,) = _chunks(run, context, [chunk_index]).values()
    await run.connect()
    prompt = Prompt(query, run.reply_tokens(), show=readable)
    advice = (
        "Nothing was sent. Use smaller chunks with rlm_sub_query_batch, or rlm_ask, which splits "
        "the text."
    )
    require_room(run, prompt, sum(map(sample_tokens, spans)), advice)
    (readings,) = await run.read(prompt, [spans])
    if run.failure and not any(reading.completion for reading in readings):
        raise run.failure
    reply = batch_reply([0], [readings])
    outcome = {key: value for key, value in reply["results"][0].items() if key != "chunk_index"}
    return outcome | {"coverage": reply["coverage"]} | run.runtime.staleness(context)


@operation(effect="read")
async def sub_query_batch(
    run: "Run",
    /,
    query: Query,
    context_name: Name,
    chunk_indices: Annotated[
        list[int] | None, about("The chunks to read; without them, every chunk")
    ] = None,
) -> Result:
    """Put one query to each of many chunks (all by default), `concurrency` at a time."""
    from rlm_core import batch_reply  # noqa: PLC0415

    context = run.input.open(context_name)
    chunks = _chunks(run, context, chunk_indices)
    await run.connect()
    prompt, indices = Prompt(query, run.reply_tokens(), show=readable), list(chunks)
    pieces = await run.read(
        prompt, list(chunks.values()), label=lambda n: {"chunk_index": indices[n]}
    )
    return (
        {"total_chunks": len(chunks)}
        | batch_reply(indices, pieces)
        | run.runtime.staleness(context)
    )


def _chunks(
    run: "Run", context: StoredContext, indices: Sequence[int] | None
) -> dict[int, list[Span]]:
    chunks = run.store.chunks
    chunking = chunks.require(context)
    wanted = range(chunking.count) if indices is None else indices
    spans = [chunk.spans for chunk in chunks.get(context, chunking, wanted)]
    run.input.bind(context, chunking.hash)
    return dict(zip(wanted, spans, strict=True))
