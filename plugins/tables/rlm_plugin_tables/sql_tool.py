"""The operation that runs one SELECT over contexts and results."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Annotated

from pydantic import Field

from rlm_core import (
    TYPED,
    Call,
    CommandLine,
    DateOrder,
    DecimalMark,
    Entry,
    InputError,
    Name,
    Options,
    PathOrName,
    Result,
    Run,
    Runtime,
    SummaryRows,
    TableReading,
    about,
    operation,
    table_notes,
)

from .engine import Selection, run_query
from .export import check_export, export_rows
from .model_functions.signatures import functions_in
from .open_tables import OpenTable, Tables
from .query_tree import Query, parse_query
from .terminal import show_rows

ROWS_IN_A_REPLY = 200
_ROWS_BESIDE_A_NAME = 5
_UNSAID = {"status": "completed", "sources": ...}  # The query has named its sources.
Limit = Annotated[int | None, Field(ge=1, le=10**15, description="The most rows")]
Export = Annotated[
    str | None, Field(min_length=1, description="A new .csv or .jsonl file for the rows")
]


@operation(effect="add", uses_model=True, show=show_rows, omit=_UNSAID)
def sql(  # noqa: PLR0913
    call: Call,
    /,
    query: Annotated[str, about("One SELECT"), CommandLine(stdin=True)],
    output_name: Annotated[Name | None, about("Keep all the rows as a new context")] = None,
    limit: Limit = None,
    export: Export = None,
    *,
    summary_rows: SummaryRows = None,
    date_order: DateOrder = None,
    decimal_mark: DecimalMark = None,
    options: Annotated[Options, about("For logs: zone, time_field, year")] = None,
    path: Annotated[PathOrName, about("Files, folders or globs whose tables need no load")] = None,
) -> Result:
    """Run one SELECT in DuckDB's dialect. With `path`, each CSV, sheet, JSON, Parquet or log file and
    each SQLite table goes by its name: FROM sales, or FROM "logs/*" for several. So does each context
    and map's output; "NAME/SOURCE" picks within one. Rows have source and line. Plain text, or
    "NAME/lines", has text; logs add time, level (lower case), template and fields.
    A model judges rows with ai_if(text, question), ai_label(text, instruction, labels),
    ai_score(text, instruction, low, high) and ai_extract(text, instruction).
    """
    runtime, parsed = call.runtime, parse_query(query)
    check_export(export)
    if output_name and call.store.results.count(output_name):
        raise InputError(f"'{output_name}' names stored results. Choose another `output_name`.")
    if call.dry_run:
        export = output_name = None
    most = limit or (None if export or output_name else ROWS_IN_A_REPLY)
    with ExitStack() as stack:
        reading = TableReading(summary_rows, date_order, decimal_mark)
        opener = Tables(runtime, stack, reading, parsed.columns, parsed, options)
        files = stack.enter_context(call.open_either(None, path)) if path else None
        tables = {name: opener.named(name, files) for name in parsed.tables}

        def finish(found: Selection, judged: Result | None = None) -> Result:
            heads = [table.reliability() for table in tables.values()]
            reply = _reliability([*heads, judged] if judged else heads)
            reply |= call.caveats(files) if files else {}
            reply |= ({"coverage": judged["coverage"]} if judged else {}) | _renamed(parsed, tables)
            reply |= {"total": found.total} | ({"note": found.note} if found.note else {})
            count = min(found.total, limit or found.total)
            if export:
                export_rows(runtime, export, found.columns, found.rows())
                reply |= {"exported": count, "path": export}
            if output_name:
                _store(runtime, output_name, found, tables.values(), reply)
                reply |= {"name": output_name, "stored": count}
            rows = list(
                islice(found.rows(), _ROWS_BESIDE_A_NAME if export or output_name else None)
            )
            omitted = found.total - (count if export or output_name else len(rows))
            return reply | ({"omitted": omitted} if omitted else {}) | {"rows": rows}

        if not (functions := functions_in(parsed, runtime)):
            return finish(run_query(opener, parsed, tables, most))

        async def with_model(run: Run) -> Result:
            from .model_functions.evaluation import run_with_model  # noqa: PLC0415

            if opener.contexts:  # The values are kept for as long as the largest is.
                run.input.bind(max(opener.contexts, key=lambda context: context.corpus.whole.size))
            run.input.bind_others(opener.contexts, opener.results)
            return finish(*await run_with_model(run, functions, opener, parsed, tables, most))

        return call.with_model(with_model)


def _renamed(query: Query, tables: Mapping[str, OpenTable]) -> Result:
    every = (table.renamed.get("renamed", {}).items() for table in tables.values())
    named = {new: old for own in every for new, old in own if old.casefold() in query.columns}
    return {"renamed": named} if named else {}


def _reliability(heads: Sequence[Result]) -> Result:
    """What holds for one of the tables holds for the result."""
    said = {
        key: " ".join(dict.fromkeys(head[key] for head in heads if key in head))
        for key in ("caveat", "times")
    }
    return (
        {"status": "partial" if any(head["status"] == "partial" for head in heads) else "completed"}
        | {key: True for key in ("estimated", "stale") if any(key in head for head in heads)}
        | {key: text for key, text in said.items() if text}
        | table_notes(dict.fromkeys(note for head in heads for note in head.get("table_notes", ())))
        | (
            {"sources": sources}
            if (sources := [s for head in heads for s in head.get("sources", ())])
            else {}
        )
    )


def _store(
    runtime: Runtime, name: str, found: Selection, tables: Iterable[OpenTable], reply: Result
) -> None:
    """The new context goes stale with its tables' files, and keeps their caveats."""
    with runtime.store.contexts.draft() as draft, found.path.open("rb") as file:
        draft.add(Entry(name, kind=TYPED), iter(partial(file.read, 1 << 20), b""))
        draft.watched = {path: stamp for table in tables for path, stamp in table.watched.items()}
        draft.recipe = json.dumps(
            {key: reply[key] for key in ("status", "estimated", "caveat") if key in reply}
        )
        runtime.save(draft, name)
