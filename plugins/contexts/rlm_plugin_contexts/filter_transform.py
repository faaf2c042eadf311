"""Operations that make a context, or a file, from another context."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rlm_core import (
    Call,
    CommandLine,
    DateOrder,
    DecimalMark,
    Entry,
    Lines,
    Name,
    Options,
    Packed,
    Result,
    SummaryRows,
    TableReading,
    about,
    as_hits,
    derive_context,
    matching,
    operation,
    run_queries,
    run_transform,
)

from .line_selection import select_lines
from .parameters import Filter, Glob, IgnoreCase, filter_options

Mode = Annotated[
    Literal["keep", "remove"], BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)
]


@operation(name="filter", tool="rlm_filter_context", effect="add")
def filter_context(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    output_name: Name,
    pattern: Annotated[
        str | Annotated[list[str], Field(min_length=1)],
        about("What the filter looks for: one query or several, as in a search"),
        CommandLine(positional=True),
    ],
    mode: Mode = "keep",
    filter: Filter = "regex",
    ignore_case: IgnoreCase = False,
    glob: Glob = None,
    options: Options = None,
    summary_rows: SummaryRows = None,
) -> Result:
    """Make a context that keeps or removes matching lines.

    Filters are as in a search: path takes a glob, lines takes 10-20 and time takes FROM..TO.
    """
    from rlm_core import TableFilter, table_notes  # noqa: PLC0415

    runtime = call.runtime
    with call.open(name) as context, TableReading(summary_rows).active() as reading:
        corpus = context.corpus
        searched = matching(corpus, glob) if glob else corpus
        options = filter_options(filter, options, ignore_case=ignore_case, by_lines=True)
        with run_queries(runtime, searched, filter, pattern, options, ranked=False) as matches:
            rows = TableFilter(corpus, keep=mode == "keep")
            hits = rows.adjust(as_hits(searched, matches))
            made = derive_context(
                runtime, context, output_name, select_lines(corpus, hits, keep=mode == "keep")
            )
        return {
            "status": "filtered",
            "name": output_name,
            "original_lines": context.summary["lines"],
            "filtered_lines": made["lines"] - rows.header_lines,
            **({"header_lines": rows.header_lines} if rows.header_lines else {}),
            "length": made["length"],
            "tokens": made["tokens"],
            **({"note": note} if (note := getattr(matches, "note", "")) else {}),
            **table_notes(reading.notes),
            **reading.times(),
            **runtime.staleness(context),
        }


@operation(effect="add")
def transform(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    output_name: Name,
    transform: Annotated[str, about("One of {transforms}; `rlm plugins` lists their options")],
    options: Options = None,
    *,
    summary_rows: SummaryRows = None,
    date_order: DateOrder = None,
    decimal_mark: DecimalMark = None,
) -> Result:
    """Make a changed copy. Transforms: {transforms}. In `options`, extract takes a
    pattern, replace a pattern and a replacement, and select the fields of JSON or CSV.
    """
    from rlm_core import table_notes  # noqa: PLC0415

    options = options or {}
    date_order = options.get("date_order") or date_order  # A transform may take it as well.
    runtime, reading = call.runtime, TableReading(summary_rows, date_order, decimal_mark)
    with call.open(name) as context, reading.active():
        batches = run_transform(runtime, context.corpus, transform, options)
        with runtime.registry.get("transforms", transform).reporting_faults():
            summary = derive_context(runtime, context, output_name, _packed(batches))
        summary |= table_notes(reading.notes) | reading.times()
        return {"status": "loaded"} | summary | {"skipped": []} | runtime.staleness(context)


def _packed(batches: Iterable[Lines]) -> Iterator[tuple[Entry, Packed]]:
    """A transform's lines as they are stored. A document has the type of its first lines."""
    for entry, own in groupby(batches, lambda lines: lines.document.entry):
        first = next(own)
        typed = entry._replace(kind=first.kind or entry.kind)
        for lines in chain([first], own):
            data, numbers = lines.packed()
            yield typed, (data, array("q", numbers).tobytes())


@operation(tool="rlm_export_context", effect="add")
def export(
    call: Call,
    /,
    name: Name,
    path: Annotated[str, about("The file to write, which must not exist yet")],
) -> Result:
    """Write a context to a new file."""
    with (
        call.open(name) as context,
        call.runtime.access.creating(path) as file,
    ):
        size = file.write(context.corpus.whole.view)
        reply = {
            "status": "exported",
            "name": name,
            "path": str(call.runtime.access.absolute(path)),
        }
        return reply | {"bytes": size} | call.runtime.staleness(context)
