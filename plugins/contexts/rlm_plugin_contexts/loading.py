"""Operations that make, describe and remove contexts."""

from contextlib import nullcontext
from copy import deepcopy
from typing import Annotated

from rlm_core import (
    Call,
    CommandLine,
    InputError,
    InToolList,
    Name,
    NameOrPath,
    Offset,
    PathOrName,
    Paths,
    Result,
    Sources,
    StoredContext,
    about,
    is_transcript,
    operation,
    skipped_examples,
    truncate_for_json,
)

from .warm_up import warming_up

Globs = str | list[str] | None

_CHARACTERS_TO_READ_WHOLE, _PREVIEW = 16_000, 500
_IDLE = {"hash": ..., "length": ..., "documents": 1, "has_chunks": ..., "chunk_count": 0}
_IDLE_IN_TABLES = {"tables": {"first": {"types_from": ...}}}


def _abridged(reply: Result) -> Result:
    shown = skipped_examples(reply["skipped"])
    more = {"note": "--json lists all that was skipped."} if shown != reply["skipped"] else {}
    return reply | {"skipped": shown} | more


@operation(tool="rlm_load_context", effect="add", paged=True, show=_abridged, omit={"hash": ...})
def load(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    content: Annotated[str | None, about("The text itself")] = None,
    path: Paths = None,
    include: Annotated[
        Globs, about("In folders, load only the files that match, such as *.py")
    ] = None,
    exclude: Annotated[Globs, about("Files and folders to leave out")] = None,
    encoding: Annotated[
        str | None, about("The files' encoding; it is detected unless given")
    ] = None,
    raw: Annotated[bool, about("Load HTML and notebooks as they are")] = False,
    gitignore: Annotated[bool, about("Leave out what .gitignore names")] = True,
    follow: Annotated[bool, about("Refresh it before every read")] = False,
) -> Result:
    """Store a named snapshot of `path`: files, folders or globs (text, PDF, Office, mail, archives).
    A name alone refreshes it, and `follow` keeps it current.
    """
    reply = {}
    if not call.cursor:
        how = {"encoding": encoding, "raw": raw, "gitignore": gitignore}
        sources = Sources.of(name, content, path, include=include, exclude=exclude, **how)
        with warming_up(call.runtime) if call.limit else nullcontext():  # A command ends here.
            reply = call.runtime.load(sources, name, follow=follow)
    with call.store.contexts.open(name) as context:
        skipped, page = call.runtime.skipped(context), call.page(context.hash)
    rows = skipped[page.start :] if call.cursor or not call.limit else skipped_examples(skipped)
    return page.rows({"status": "loaded"} | context.summary | reply, "skipped", rows, len(skipped))


@operation(tool="rlm_inspect_context", effect="read", omit=_IDLE | _IDLE_IN_TABLES)
def inspect(
    call: Call,
    /,
    name: NameOrPath = None,
    preview_chars: Annotated[
        Offset | None, about("How many characters of its start to show (500)")
    ] = None,
    path: PathOrName = None,
    map_tokens: Annotated[
        Offset, about("The size of a repository's map"), InToolList(shown=False)
    ] = 1000,
) -> Result:
    """Give the type, size, outline and tables of a context or path."""
    from rlm_core import RepositoryMap, outline, outline_tables  # noqa: PLC0415

    with call.open_either(name, path) as context:
        chunking = call.store.chunks.describe(context)
        briefing = deepcopy(context.cached("outline", outline))
        tables = context.cached("tables", lambda corpus: outline_tables(corpus, briefing["type"]))
        if tables and call.fits({"tables": [tables] * 4}):  # They may take a quarter of the reply.
            briefing["tables"] = deepcopy(tables)
        # An agent that gives a path wants to know what to search or query, and no more.
        is_brief = bool(
            call.limit and path and ("tables" in briefing or context.corpus.entries[1:])
        )
        if is_brief:
            _drop_repeats(briefing)
        if preview_chars is None:
            preview_chars = 0 if is_brief else _PREVIEW
        preview = context.corpus.whole.head(preview_chars * 4).text[:preview_chars]
        if map_tokens := min(map_tokens, call.limit // 8) if call.limit else map_tokens:
            briefing |= context.cached("map", RepositoryMap.of).within(map_tokens)
        if name and (versions := call.store.versions.of("context", name)):
            briefing["previous_versions"] = versions
        return (
            {
                key: value
                for key, value in context.summary.items()
                if name or key not in ("name", "hash")
            }
            | briefing
            | {
                "next": _next_call(call, context, briefing["type"]),
                "preview": truncate_for_json(preview, call.limit // 2) if call.limit else preview,
                "has_chunks": chunking is not None,
                "chunk_count": chunking.count if chunking else 0,
                **call.caveats(context),
            }
        )


def _drop_repeats(briefing: Result) -> None:
    """A list of all the files, or of their tables, makes the rest of a folder's outline needless."""
    files = briefing["outline"].get("files", {})
    is_listed = files.get("in_small_folders", {}).get("total") == files.get("total", 0)
    tables = briefing.get("tables", {}).get("total", 0)
    is_data = tables and briefing["type"] in ("table", "json", "jsonl")
    if is_data and (not is_listed or tables == files["total"]):
        briefing["outline"] = {"under": files["under"]} if files.get("under") else {}
    elif is_listed:
        del files["folders"], files["suffixes"], files["largest"]


def _next_call(call: Call, context: StoredContext, kind: str) -> str:
    if context.summary["length"] <= _CHARACTERS_TO_READ_WHOLE:
        return "rlm_slice gives all of it."
    if kind == "jsonl" and is_transcript(next(context.corpus.documents())):
        return (
            "rlm_search (filter bm25) finds passages; the transform `turns` makes it easy to read."
        )
    for guidance in call.runtime.registry.guidance:
        if tool := guidance.tool_for.get(kind):
            return f"{tool} is made for this type."
    ranked = " (filter bm25 for words)" if kind in ("text", "markdown", "html", "mixed") else ""
    return f"rlm_search{ranked} finds things; rlm_ask answers what takes reading."


@operation(name="list", tool="rlm_list_contexts", effect="read", paged=True)
def list_contexts(call: Call, /) -> Result:
    """List the contexts."""
    keys = ("name", "length", "lines", "tokens", "chunked")
    rows = [{key: row[key] for key in keys} for row in call.store.contexts.list()]
    page = call.page([row["name"] for row in rows])
    return page.rows({"total": len(rows)}, "contexts", rows[page.start :], len(rows))


@operation(tool="rlm_delete_context", effect="replace")
def delete(
    call: Call,
    /,
    name: Annotated[Name | None, about("The context"), CommandLine(positional=True)] = None,
    results: Annotated[bool, about("Also delete the results stored under this name")] = False,
    job_id: Annotated[str | None, about("Delete this job instead")] = None,
) -> Result:
    """Delete a context with its jobs and previous versions, or one job."""
    store = call.store
    if job_id and not (name or results):
        return call.perform("job", {"job_id": job_id, "action": "delete"})
    if job_id or not name:
        raise InputError("Give exactly one of `name` and `job_id`; `results` goes with a name.")
    if not results and not store.contexts.exists(name) and store.results.count(name):
        raise InputError(f"'{name}' has only stored results. To delete those, set `results`.")

    def forget() -> Result:
        names = [name, *store.versions.of("context", name), *store.versions.of("results", name)]
        count = store.results.forget(name) if results else 0
        summary = store.contexts.forget(name) if store.contexts.exists(name) or not count else {}
        for each in names:
            call.runtime.release(each)
        return summary | ({"results": count} if results else {})

    forgotten = store.delete(forget)
    return {"status": "deleted", "name": name} | forgotten | call.clean_up_batches()
