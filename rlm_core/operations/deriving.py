"""Operations that make a context, or a file, from another context."""

from array import array
from itertools import chain, groupby
from operator import itemgetter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from ..kit.formats.table_filtering import WholeRows
from ..kit.formats.tables import noting, table_notes
from ..kit.line_selection import select_lines
from ..loading.file_reader import check_totals
from ..text.globs import matching
from ..text.matching import as_hits
from ..validation import about
from .call import Call
from .declaration import Name, Options, Result, operation

Filter = Annotated[str, about("regex, substring, bm25, path, lines, time, or a plugin's")]
Glob = Annotated[str | None, about("Only the documents whose source matches, such as *.py")]
IgnoreCase = Annotated[bool, about("Upper and lower case match each other")]
Mode = Annotated[
    Literal["keep", "remove"], BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)
]


@operation(name="filter", tool="rlm_filter_context", effect="replace")
def filter_context(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    output_name: Name,
    pattern: Annotated[str, about("As the query of a search")],
    mode: Mode = "keep",
    filter: Filter = "regex",
    ignore_case: IgnoreCase = False,
    glob: Glob = None,
    options: Options = None,
) -> Result:
    """Make a new context by keeping or removing matching lines. They keep their file and line.

    filter: regex, substring, bm25, path (a glob), lines (10-20) or time (FROM..TO).
    """
    runtime, contexts = call.runtime, call.runtime.store.contexts
    with contexts.open(name) as context, contexts.draft() as draft:
        corpus = context.corpus
        searched = matching(corpus, glob) if glob else corpus
        with runtime.match(searched, filter, pattern, with_case(options, ignore_case)) as matches:
            rows = WholeRows(corpus, keep=mode == "keep")
            hits = rows.adjust(as_hits(searched, matches))
            runs = select_lines(corpus, hits, keep=mode == "keep")
            for entry, group in groupby(runs, itemgetter(0)):
                draft.add_lines(entry, map(itemgetter(1), group))
        draft.watched = context.watched
        made = runtime.save(draft, output_name)
        return {
            "status": "filtered",
            "name": output_name,
            "original_lines": context.summary["lines"],
            "filtered_lines": made["lines"] - rows.header_lines,
            **({"header_lines": rows.header_lines} if rows.header_lines else {}),
            "length": made["length"],
            "tokens": made["tokens"],
            **table_notes(rows.notes),
            **runtime.staleness(context),
        }


def with_case(options: dict[str, Any] | None, ignore_case: bool) -> dict[str, Any]:
    """A filter's options. `ignore_case` is passed only when set, so a filter need not have it."""
    return (options or {}) | ({"ignore_case": True} if ignore_case else {})


@operation(effect="replace")
def transform(
    call: Call,
    /,
    name: Name,
    output_name: Name,
    transform: Annotated[str, about("`rlm plugins` lists them, with their options")],
    options: Options = None,
) -> Result:
    """Make a changed context. transform: dedupe, sort, whitespace, strip_markup, redact,
    extract (options: pattern), replace (pattern, replacement) or select (fields of JSON or CSV).
    """
    runtime, contexts = call.runtime, call.runtime.store.contexts
    with contexts.open(name) as context, contexts.draft() as draft, noting() as notes:
        made = runtime.transform(context.corpus, transform, options or {})
        for entry, batches in groupby(made, lambda lines: lines.document.entry):
            first = next(batches)
            packed = (lines.packed() for lines in chain([first], batches))
            blocks = ((data, array("q", numbers).tobytes()) for data, numbers in packed)
            with runtime.registry.get("transforms", transform).blamed():
                draft.add_lines(entry._replace(kind=first.kind or entry.kind), blocks)
            check_totals(runtime.settings, draft.size, len(draft.entries))
        draft.watched = context.watched
        summary = runtime.save(draft, output_name) | table_notes(chain.from_iterable(notes))
        return {"status": "loaded"} | summary | {"skipped": []} | runtime.staleness(context)


@operation(tool="rlm_export_context", effect="add")
def export(
    call: Call, /, name: Name, path: Annotated[str, about("A file that does not exist")]
) -> Result:
    """Write a context's text to a new file."""
    with (
        call.runtime.store.contexts.open(name) as context,
        call.runtime.access.creating(path) as file,
    ):
        size = file.write(context.corpus.whole.view)
        reply = {
            "status": "exported",
            "name": name,
            "path": str(call.runtime.access.absolute(path)),
        }
        return reply | {"bytes": size} | call.runtime.staleness(context)
