"""Operations that read a context without a model."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import zip_longest
from typing import Annotated

from pydantic import Field

from ..errors import InputError
from ..kit.matches import page_of
from ..models.prompts import render
from ..text.chunking import Chunk, merged
from ..text.corpus import Span
from ..text.globs import lines_between, matching
from ..text.matching import as_hits
from ..validation import Count, Offset, about
from .call import Call
from .counting import By, counts_by
from .declaration import Name, Options, Result, operation
from .deriving import Filter, Glob, IgnoreCase, with_case

_FIRST_CHUNKS, _LATER_CHUNKS, _PREVIEW = 10, 200, 80
_MOST_ROWS_ON_A_PAGE, _MOST_PAGES = 1000, 100
_MATCHES, _COUNTS = 20, 200
_WORDS = r"[^\W\d_]+(?: [^\W\d_]+)*"
_NO_MATCH = (
    "The text may spell it with accents or break it over lines. The filter bm25 sees past both."
)


def _show_matches(reply: Result) -> str:
    lines = [_show_count(row) for row in reply.get("counts", ())]
    for match in reply.get("matches", ()):
        text = f"…{match['text']}…" if match.get("cut") else match["text"]
        lines += [*_beside(match, "before"), f"{place(match)}: {text}", *_beside(match, "after")]
    shown = f"{len(reply['matches']):,} of " if "matches" in reply else ""
    lines.append(f"{shown}{reply['total']:,} matching {reply.get('unit', 'lines')}")
    return "\n".join([*lines, *filter(None, [reply.get("note")])])


def _show_count(row: Result) -> str:
    where = ":".join(filter(None, [row.get("source"), "{}-{}".format(*row["lines"])]))
    return f"{row['count']:>7,}  {where}  {row.get('section', '')}".rstrip()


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
    query: Annotated[str, about("What the filter looks for")],
    filter: Filter = "regex",
    ignore_case: IgnoreCase = False,
    around: Annotated[int, Field(ge=0, le=50, description="Lines before and after each")] = 0,
    glob: Glob = None,
    limit: Annotated[
        Offset | None, about("Rows to show (20; 200 of counts); 0 gives only the total")
    ] = None,
    count_by: Annotated[By | None, about("Give counts in place of lines")] = None,
    options: Options = None,
) -> Result:
    """Find lines, with their file and line and the true total. Fast and free.

    filter: regex (Python), substring, or bm25 (words, ranked; for prose add options {"unit":"passages"}).
    around: lines of context. count_by: counts, with first and last line, for each file, top-level
    heading (part), or heading or definition (section).
    """
    with call.runtime.store.contexts.open(name) as context:
        page = call.page(context.hash, query, filter, ignore_case, glob, options, count_by)
        corpus = matching(context.corpus, glob) if glob else context.corpus
        limit = (_COUNTS if count_by else _MATCHES) if limit is None else limit
        limit = min(limit, _MOST_ROWS_ON_A_PAGE) if call.limit else limit
        with call.runtime.match(corpus, filter, query, with_case(options, ignore_case)) as matches:
            reply: Result = dict(call.runtime.staleness(context))
            rows: Iterable[Result]
            if count_by:
                groups = counts_by(corpus, as_hits(corpus, matches), count_by)
                total, key, count = sum(group["count"] for group in groups), "counts", len(groups)
                rows = groups[page.start : page.start + limit]
            else:
                total, found = page_of(corpus, matches, page.start, limit)
                key, count, rows = "matches", total, (match.row(around) for match in found)
                if (unit := getattr(matches, "unit", "lines")) != "lines":
                    reply["unit"] = unit
            if not total and filter in ("regex", "substring") and re.fullmatch(_WORDS, query):
                reply["note"] = _NO_MATCH
            return page.rows({"total": total} | reply, key, rows, count if limit else 0)


@operation(
    name="slice", effect="read", paged=True, positional=["start", "end"], show=lambda r: r["text"]
)
def slice_lines(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    start: Annotated[Count, about("The first line")] = 1,
    end: Annotated[Count | None, about("The last line, if not the text's last")] = None,
    source: Annotated[str | None, about("Count lines as this file does")] = None,
    numbers: Annotated[bool, about("Start each line with its number")] = False,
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
        if pages := _later_pages(span):
            reply["pages_start_at"] = pages
        page = call.page(context.hash, span.start, span.end)
        return page.text(reply, "text", span, _numbered if numbers else None)


def _later_pages(span: Span) -> dict[str, int]:
    """The first line of the next few pages that begin in a span's first document."""
    part = next(span.parts(), None)
    if not part or not (pages := part.document.entry.pages):
        return {}
    first, last = (
        bisect_right(pages, n) for n in (part.line, part.cut(part.end - 1, part.end).line)
    )
    return {str(n + 1): pages[n] for n in range(first, min(last, first + _MOST_PAGES))}


def _numbered(span: Span) -> str:
    return "".join(
        f"{number}: {line}\n"
        for part in span.parts()
        for number, line in zip(part.numbers(), part.text.split("\n"), strict=False)
    )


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
def get_chunk(call: Call, /, name: Name, chunk_index: Annotated[int, about("From 0")]) -> Result:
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
