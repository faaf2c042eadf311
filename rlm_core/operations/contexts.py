"""Operations that make, describe and remove contexts."""

from collections import Counter
from copy import deepcopy
from typing import Annotated

from ..errors import InputError
from ..kit.formats.outline import outline
from ..loading.report import EXAMPLES, kind_of, skipped_rows
from ..loading.sources import Sources, as_list
from ..validation import Offset, about
from .call import Call
from .declaration import Name, Paths, Result, operation
from .paging import fitted

Globs = str | list[str] | None

_SKIPPED_AT_FIRST = 10
_READABLE = 16_000


def _examples(skipped: list[dict[str, str]]) -> list[dict[str, str]]:
    counts = Counter(kind_of(row["reason"]) for row in skipped).values()
    return skipped[: min(sum(min(count, EXAMPLES) for count in counts), _SKIPPED_AT_FIRST)]


def _abridged(reply: Result) -> Result:
    shown = _examples(reply["skipped"])
    more = {"note": "--json lists all that was skipped."} if shown != reply["skipped"] else {}
    return reply | {"skipped": shown} | more


@operation(
    tool="rlm_load_context", effect="replace", paged=True, positional=["path"], show=_abridged
)
def load(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    content: Annotated[str | None, about("The text itself")] = None,
    path: Paths = None,
    include: Annotated[Globs, about("In folders, only files that match, such as *.py")] = None,
    exclude: Annotated[Globs, about("Files and folders to leave out")] = None,
    encoding: Annotated[str | None, about("Detected unless given")] = None,
    raw: Annotated[bool, about("Load HTML and notebooks as they are")] = False,
    gitignore: Annotated[bool, about("Leave out what .gitignore names")] = True,
) -> Result:
    """Store text under a name, outside your own context. `path`: files, folders or globs (text, PDF,
    Office, HTML, archives); prefer it to `content`. Replaces a context of that name.
    """
    contexts, reply = call.runtime.store.contexts, {}
    if not call.cursor:
        globs = {"include": as_list(include), "exclude": as_list(exclude)}
        sources = Sources.of(
            name, content, path, encoding=encoding, raw=raw, gitignore=gitignore, **globs
        )
        reply = call.runtime.load(sources, name)
    with contexts.open(name) as context:
        skipped, page = skipped_rows(contexts.omitted(context)), call.page(context.hash)
    rows = skipped[page.start :] if call.cursor or not call.limit else _examples(skipped)
    return page.rows({"status": "loaded"} | context.summary | reply, "skipped", rows, len(skipped))


@operation(tool="rlm_inspect_context", effect="read")
def inspect(
    call: Call, /, name: Name, preview_chars: Annotated[Offset, about("Of its start")] = 500
) -> Result:
    """A briefing on a context: its type, size, outline and start, and a sensible next call."""
    store = call.runtime.store
    with store.contexts.open(name) as context:
        chunking = store.chunks.describe(context)
        preview = context.corpus.whole.head(preview_chars * 4).text[:preview_chars]
        briefing = deepcopy(context.remembered("outline", outline))
        return (
            context.summary
            | briefing
            | {
                "next": _next_call(call, context.summary, briefing["type"]),
                "preview": fitted(preview, call.limit * 2 // 3) if call.limit else preview,
                "has_chunks": chunking is not None,
                "chunk_count": chunking.count if chunking else 0,
                **call.runtime.staleness(context),
            }
        )


def _next_call(call: Call, summary: Result, kind: str) -> str:
    if summary["length"] <= _READABLE:
        return "rlm_slice gives all of it."
    for component in call.runtime.registry.all("operations").values():
        if kind in getattr(component.function, "suits", ()):
            return f"{getattr(component.function, 'tool', '')} is made for this type."
    ranked = " (filter bm25 for words)" * (kind in ("text", "markdown", "html", "mixed"))
    return f"rlm_search{ranked} finds things; rlm_ask answers what takes reading."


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
    if not results and not store.contexts.exists(name) and store.results.count(name):
        raise InputError(f"'{name}' has only stored results. To delete those, set `results`.")

    def forget(_: object) -> Result:
        count = store.results.forget(name) if results else 0
        summary = store.contexts.forget(name) if store.contexts.exists(name) or not count else {}
        return summary | ({"results": count} if results else {})

    forgotten = store.catalog.write_anyway(forget)
    call.runtime.release(name)
    store.tidy()
    return {"status": "deleted", "name": name} | forgotten
