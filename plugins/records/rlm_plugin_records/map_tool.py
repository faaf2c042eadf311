"""`rlm_map`, and the same for confined code."""

import csv
import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rlm_core import (
    LAST_MAP,
    Corpus,
    InputError,
    InToolList,
    Name,
    Result,
    Run,
    SummaryRows,
    TableReading,
    about,
    operation,
    table_notes,
)

from .label_task import Task
from .mapping import Accuracy, Margin, check, map_records
from .record_reader import Record, Unit, record_of, records_of


def _listed(given: Any) -> Any:
    """One string, as from the command line, is a list with commas. A number stands for its text."""
    lone = given[0] if isinstance(given, list) and len(given) == 1 else given
    if isinstance(lone, str):
        return [word.strip() for word in next(csv.reader([lone]), [])]
    if isinstance(given, list):
        return [json.dumps(item) if isinstance(item, int | float) else item for item in given]
    return given


Labels = Annotated[
    list[str] | None,
    BeforeValidator(_listed),
    about("The labels to choose from, separated by commas"),
]

Columns = Annotated[
    list[str] | None, BeforeValidator(_listed), about("Show the model only these columns")
]


@operation(name="map", effect="add")
async def map_context(  # noqa: PLR0913
    run: Run,
    /,
    instruction: Annotated[
        str, Field(pattern=r"\S", max_length=5000, description="What to ask of each record")
    ],
    context_name: Name,
    output_name: Name,
    labels: Labels = None,
    schema: Annotated[dict[str, Any] | None, about("A JSON Schema to extract instead")] = None,
    margin: Margin = None,
    accuracy: Accuracy = None,
    columns: Columns = None,
    unit: Annotated[Unit, about("What counts as one record")] = "records",
    seed: Annotated[
        int, about("The random seed for `margin` and `accuracy`"), InToolList(shown=False)
    ] = 0,
    summary_rows: SummaryRows = None,
) -> Result:
    """Have a model label every record (row, line or event), or extract a `schema` from each. It gives
    exact counts, and a table for rlm_reduce. To spend less, margin=0.03 labels a sample, and
    accuracy=0.95 lets a local classifier label most. With provider="agent", label the batches
    yourself, with rlm_map_claim.
    """
    task, store = Task(instruction, labels, schema), run.store
    check(run, task, margin, accuracy)
    store.results.check_replaceable(output_name)
    context = run.input.open(context_name)
    records: Iterable[Record]
    reading = TableReading(summary_rows)
    if unit == "chunks":
        chunking = store.chunks.require(context)
        run.input.bind(context, chunking.hash)
        records = (
            record_of(c.spans) for c in store.chunks.get(context, chunking, range(chunking.count))
        )
    else:
        run.input.bind(context)
        records = records_of(context.corpus, unit, columns or (), reading)
    mapped = await map_records(run, task, records, margin, accuracy, seed)
    summary = mapped.summary() | table_notes(reading.notes)
    if run.failure and (store.results.about(output_name) or {}).get("status") == "completed":
        summary["kept"] = f"'{output_name}' keeps its earlier, complete table; see `name`."
        output_name += ".partial"
    if not run.options.dry_run:
        facts = {
            "instruction": instruction,
            "labels": labels,
            "status": "partial" if run.failure else "completed",
            "coverage": summary["coverage"],
            "estimated": "estimated" in summary,
            "context": context_name,
            "hash": context.hash,
        } | table_notes(reading.notes)
        store.results.replace(output_name, mapped.rows(), facts)
    return {"name": output_name} | summary | mapped.columns() | run.runtime.staleness(context)


async def rlm_map(  # noqa: PLR0913
    run: Run,
    corpus: Corpus,
    /,
    instruction: str,
    labels: Labels = None,
    schema: dict[str, Any] | None = None,
    margin: Margin = None,
    accuracy: Accuracy = None,
    columns: Columns = None,
    summary_rows: SummaryRows = None,
    where: str | None = None,
) -> Result:
    """rlm_map(instruction, labels=None, schema=None, columns=None, where=None) -> {"counts": {label: n}}:
    a model judges every row or line that meets the SQL condition `where`. Use it to
    count by meaning: rlm_map("About price?", ["yes", "no"]).
    """
    check(run, task := Task(instruction, labels, schema), margin, accuracy)
    records = records_of(corpus, "records", columns or (), reading := TableReading(summary_rows))
    if where:
        records = await _meeting(run, corpus, records, where, summary_rows)
    mapped = await map_records(run, task, records, margin, accuracy, 0)
    run.scratch[LAST_MAP] = mapped.as_table
    run.readings += mapped.readings()
    return mapped.summary() | table_notes(reading.notes)


async def _meeting(
    run: Run, corpus: Corpus, records: Iterable[Record], where: str, summary_rows: SummaryRows
) -> Iterator[Record]:
    """The records that meet a condition. Each is known by its line, and its place among those there."""
    place = "meta_source, meta_line"
    query = (
        f"SELECT {place}, nth FROM (SELECT *, row_number() OVER (PARTITION BY {place} ORDER BY rowid) "
        f"AS nth FROM context) context WHERE {where}"
    )
    sql = run.runtime.registry.get("helpers", "sql")
    rows = await sql.call(run, corpus, options={"query": query, "summary_rows": summary_rows})
    if not (wanted := {tuple(row.values()) for row in rows}):
        raise InputError(f"No row meets the condition {where}.")
    lines = groupby(records, lambda record: (record.span.document.source, record.span.line))
    return (
        record for line, own in lines for n, record in enumerate(own, 1) if (*line, n) in wanted
    )
