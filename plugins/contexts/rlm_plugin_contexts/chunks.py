"""The operations that cut a context into chunks, and give one of them."""

from typing import Annotated

from rlm_core import (
    Call,
    Chunk,
    Count,
    Name,
    Options,
    Result,
    Span,
    TextReply,
    about,
    merged,
    operation,
    render,
    run_chunker,
)

_FIRST_CHUNKS, _LATER_CHUNKS, _PREVIEW = 10, 200, 80


@operation(tool="rlm_chunk_context", effect="add", paged=True)
def chunk(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    strategy: Annotated[str, about("The chunker: one of {chunkers}")] = "lines",
    size: Annotated[Count | None, about("The size of a chunk, in the chunker's own unit")] = None,
    options: Options = None,
    merge: Annotated[
        Count | None, about("Join chunks, across documents, up to so many tokens")
    ] = None,
) -> Result:
    """Cut a context into chunks. Strategies: {chunkers}. regex takes the option `pattern`.
    `merge` joins chunks up to that many tokens.
    """
    store = call.store
    with call.open(name) as context:
        if call.cursor:
            chunking = store.chunks.require(context)
        else:
            sized = (options or {}) | ({} if size is None else {"size": size})
            chunks = run_chunker(call.runtime, context.corpus, strategy, sized)
            chunking = store.chunks.save(
                context, strategy, merged(chunks, merge) if merge else chunks
            )
        page = call.page(context.hash, chunking.hash)
        count = _LATER_CHUNKS if call.cursor else _FIRST_CHUNKS
        indices = range(chunking.count)[page.start : page.start + count]
        rows = map(_chunk_row, indices, store.chunks.get(context, chunking, indices))
        reply: Result = {"status": "chunked", "name": name, "strategy": chunking.strategy}
        reply |= {"chunk_count": chunking.count} | call.runtime.staleness(context)
        return page.rows(reply, "chunks", rows, chunking.count)


def _chunk_row(index: int, chunk: Chunk) -> Result:
    span = chunk.span
    where = span.where() if span.corpus.has_several_sources else {"line": span.line}
    preview = span.head(_PREVIEW * 4).text[:_PREVIEW]
    return {"index": index, "length": span.length, **where, "preview": preview}


@operation(effect="read", paged=True)
def get_chunk(
    call: Call, /, name: Name, chunk_index: Annotated[int, about("The index of the chunk, from 0")]
) -> Result:
    """Get one chunk's text. Indices start at 0."""
    store = call.store
    with call.open(name) as context:
        ((span, header),) = store.chunks.get(context, store.chunks.require(context), [chunk_index])
        page, reply = (
            call.page(context.hash, span.start, span.end),
            span.where() | call.runtime.staleness(context),
        )
        named = span.document.entry.end < span.end
        # A header too large to share a page can be read in the chunk that holds it.
        lead = [header] if header and (not call.limit or header.size < call.limit // 2) else []

        def show(part: Span) -> str:
            return render(
                [*lead, part] if part.start == span.start else [part], gaps=False, named=named
            )

        return TextReply(page.text(reply, "text", span, show))
