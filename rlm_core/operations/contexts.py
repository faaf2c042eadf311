"""Operations that make, describe and remove contexts."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from ..loading.sources import Sources
from ..text.globs import matching
from ..text.matching import as_hits
from ..text.selection import select_lines
from ..validation import Offset, about
from .call import Call, staleness
from .declaration import Name, Options, Paths, Result, as_list, operation
from .paging import fitted

Filter = Annotated[str, about("regex (Python's re, on each line), substring, bm25, or a plugin's")]
Glob = Annotated[str | None, about("Only the documents whose source matches, such as *.py")]
Mode = Annotated[
    Literal["keep", "remove"], BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)
]


@operation(tool="rlm_load_context", effect="replace", positional=["path"])
def load(
    call: Call,
    /,
    name: Name,
    content: Annotated[str | None, about("The text itself")] = None,
    path: Paths = None,
    encoding: Annotated[str | None, about("Detected unless given")] = None,
) -> Result:
    """Store text under a name, outside your own context. Prefer `path` to `content`.

    Replaces a context of the same name.
    """
    sources = Sources(name, content, as_list(path), encoding)
    return {"status": "loaded"} | call.runtime.load(sources, name)


@operation(tool="rlm_inspect_context", effect="read")
def inspect(call: Call, /, name: Name, preview_chars: Offset = 500) -> Result:
    """A context's size, its start and its chunks."""
    store = call.runtime.store
    with store.contexts.open(name) as context:
        chunking = store.chunks.describe(context)
        preview = context.corpus.whole.head(preview_chars * 4).text[:preview_chars]
        return context.summary | {
            "preview": fitted(preview, call.limit * 2 // 3) if call.limit else preview,
            "has_chunks": chunking is not None,
            "chunk_count": chunking.count if chunking else 0,
            **staleness(context),
        }


@operation(name="list", tool="rlm_list_contexts", effect="read", paged=True)
def list_contexts(call: Call, /) -> Result:
    """The stored contexts."""
    keys = ("name", "length", "lines", "tokens", "chunked")
    rows = [{key: row[key] for key in keys} for row in call.runtime.store.contexts.list()]
    page = call.page([row["name"] for row in rows])
    return page.rows({"total": len(rows)}, "contexts", rows[page.start :], len(rows))


@operation(tool="rlm_delete_context", effect="replace")
def delete(
    call: Call,
    /,
    name: Name,
    results: Annotated[bool, about("Also delete the results stored under this name")] = False,
) -> Result:
    """Delete a context with its chunks, indexes and jobs. What was made from it stays."""
    store = call.runtime.store
    count = store.results.delete(name) if results else 0
    summary = store.contexts.delete(name) if store.contexts.exists(name) or not count else {}
    return {"status": "deleted", "name": name} | summary | ({"results": count} if results else {})


@operation(name="filter", tool="rlm_filter_context", effect="replace")
def filter_context(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    output_name: Name,
    pattern: str,
    mode: Mode = "keep",
    filter: Filter = "regex",
    ignore_case: bool = False,
    glob: Glob = None,
    options: Options = None,
) -> Result:
    """Make a new context by keeping or removing matching lines. They keep their file and line."""
    runtime, contexts = call.runtime, call.runtime.store.contexts
    with contexts.open(name) as context, contexts.draft() as draft:
        corpus = context.corpus
        searched = matching(corpus, glob) if glob else corpus
        with runtime.match(searched, filter, pattern, with_case(options, ignore_case)) as matches:
            hits = list(as_hits(searched, matches))
        for document, lines in select_lines(corpus, hits, keep=mode == "keep"):
            draft.add_lines(document.entry, lines)
        made = contexts.save(draft, output_name)
        return {
            "status": "filtered",
            "name": output_name,
            "original_lines": context.summary["lines"],
            "filtered_lines": made["lines"],
            "length": made["length"],
            "tokens": made["tokens"],
            **staleness(context),
        }


def with_case(options: dict[str, Any] | None, ignore_case: bool) -> dict[str, Any]:
    """A filter's options. `ignore_case` is passed only when set, so a filter need not have it."""
    return (options or {}) | ({"ignore_case": True} if ignore_case else {})
