"""Operations that read a context without a model."""

from itertools import zip_longest
from typing import Annotated

from pydantic import Field

from ..errors import InputError
from ..models.prompts import render
from ..text.chunking import Chunk, merged
from ..text.corpus import Span
from ..text.globs import lines_between, matching
from ..validation import Count, about
from .call import Call
from .declaration import Name, Options, Result, operation
from .deriving import Filter, Glob, with_case
from .matches import page_of

_FIRST_CHUNKS, _LATER_CHUNKS, _PREVIEW = 10, 200, 80
_MOST_ROWS_ON_A_PAGE = 1000


def _show_matches(reply: Result) -> str:
    lines = []
    for match in reply["matches"]:
        text = f"…{match['text']}…" if match.get("cut") else match["text"]
        lines += [*_beside(match, "before"), f"{place(match)}: {text}", *_beside(match, "after")]
    count = f"{len(reply['matches']):,} of {reply['total']:,} matching {reply.get('unit', 'lines')}"
    return "\n".join([*lines, count])


def _beside(match: Result, key: str) -> list[str]:
    numbers = [f"{number}: " for number in match.get(f"{key}_lines", ())]
    return [
        f"    {number}{text}"
        for number, text in zip_longest(numbers, match.get(key, ()), fillvalue="")
    ]


def place(row: Result) -> str:
    """`file:line` for a person, with the page if there is one."""
    return f"{row['source']}:{row['line']}" + (f" (page {row['page']})" if row["page"] else "")


@operation(effect="read", paged=True, show=_show_matches)
def search(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    query: str,
    filter: Filter = "regex",
    ignore_case: bool = False,
    around: Annotated[int, Field(ge=0, le=50, description="Lines before and after each")] = 0,
    glob: Glob = None,
    limit: Count = 20,
    options: Options = None,
) -> Result:
    """Find lines, with their file and line and the true total. Fast and free.

    filter: regex (Python), substring, or bm25 (words, ranked). around: lines of context.
    """
    with call.runtime.store.contexts.open(name) as context:
        page = call.page(context.hash, query, filter, ignore_case, glob, options)
        corpus = matching(context.corpus, glob) if glob else context.corpus
        limit = min(limit, _MOST_ROWS_ON_A_PAGE) if call.limit else limit
        with call.runtime.match(corpus, filter, query, with_case(options, ignore_case)) as matches:
            total, found = page_of(corpus, matches, page.start, limit)
            unit = getattr(matches, "unit", "lines")
            reply = {"total": total} | ({} if unit == "lines" else {"unit": unit})
            rows = (match.row(around) for match in found)
            return page.rows(reply | call.runtime.staleness(context), "matches", rows, total)


@operation(
    name="slice", effect="read", paged=True, positional=["start", "end"], show=lambda r: r["text"]
)
def slice_lines(
    call: Call,
    /,
    name: Name,
    start: Count = 1,
    end: Annotated[Count | None, about("The last line, if not the text's last")] = None,
    source: Annotated[str | None, about("Count lines as this file does")] = None,
) -> Result:
    """The text of lines start to end, from 1, both included. Pass a match's `source` with its line."""
    if end is not None and end < start:
        raise InputError(f"`end` ({end}) is before `start` ({start}).")
    with call.runtime.store.contexts.open(name) as context:
        corpus = context.corpus
        span = lines_between(corpus, start, end or 2**53, source)
        reply = (
            (span.where() if corpus.entries else {})
            | {"lines": span.line_count}
            | call.runtime.staleness(context)
        )
        if source is None and (corpus.origins or corpus.entries[1:]):
            reply["note"] = "start and end counted this context's lines. `source` counts a file's."
        return call.page(context.hash, span.start, span.end).text(reply, "text", span)


@operation(tool="rlm_chunk_context", effect="replace", paged=True)
def chunk(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    strategy: Annotated[str, about("A chunker; `rlm plugins` lists them")] = "lines",
    size: Annotated[Count | None, about("In the chunker's own unit")] = None,
    options: Options = None,
    merge: Annotated[
        Count | None, about("Join chunks, across documents, up to so many tokens")
    ] = None,
) -> Result:
    """Cut a context into numbered chunks. strategy: auto, lines, chars, tokens, paragraphs, markdown,
    code, records, documents, stable, regex (options: pattern). merge: join up to N tokens.
    """
    store = call.runtime.store
    with store.contexts.open(name) as context:
        if call.cursor:
            chunking = store.chunks.require(context)
        else:
            sized = (options or {}) | ({} if size is None else {"size": size})
            chunks = call.runtime.chunk(context.corpus, strategy, sized)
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
    where = span.where() if span.corpus.entries[1:] else {"line": span.line}
    preview = span.head(_PREVIEW * 4).text[:_PREVIEW]
    return {"index": index, "length": span.length, **where, "preview": preview}


@operation(effect="read", paged=True, plain="text")
def get_chunk(call: Call, /, name: Name, chunk_index: int) -> Result:
    """The text of one chunk. Indices start at 0."""
    store = call.runtime.store
    with store.contexts.open(name) as context:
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

        return page.text(reply, "text", span, show)
