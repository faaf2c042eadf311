"""`rlm_map`, and the same for confined code."""

from typing import Annotated, Any

from rlm_core import (
    LAST_MAP,
    Corpus,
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
from .map_input import meeting, read_input
from .mapping import check, map_records
from .parameters import Accuracy, Columns, Instruction, Labels, Margin, Where
from .record_reader import Unit, records_of


@operation(name="map", effect="add")
async def map_context(  # noqa: PLR0913
    run: Run,
    /,
    instruction: Instruction,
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
    where: Where = None,
) -> Result:
    """Have a model label every record (row, line, event or earlier result), or extract a `schema` from
    each. It gives exact counts, and a table for rlm_sql. labels="auto" finds themes. To spend less,
    margin=0.03 labels a sample, and accuracy=0.95 lets a local classifier label most. With
    provider="agent", label the batches yourself, with rlm_map_claim.
    """
    task, store = Task(instruction, labels, schema), run.store
    check(run, task, margin, accuracy)
    store.results.check_replaceable(output_name)
    given = await read_input(run, context_name, unit, columns or (), where, summary_rows)
    mapped = await map_records(run, task, given.records, margin, accuracy, seed)
    notes = table_notes(given.reading.notes)
    summary = mapped.summary() | notes | given.doubts
    if run.failure and (store.results.about(output_name) or {}).get("status") == "completed":
        summary["kept"] = f"'{output_name}' keeps its earlier, complete table; see `name`."
        output_name += ".partial"
    if not run.options.dry_run:
        facts = {
            "instruction": instruction,
            "labels": mapped.labeller.task.labels,
            "status": "partial" if run.failure else "completed",
            "coverage": summary["coverage"],
            "estimated": "estimated" in summary,
        }
        store.results.replace(
            output_name, mapped.rows(), facts | given.doubts | given.facts | notes
        )
    return {"name": output_name} | summary | mapped.columns() | given.staleness()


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
    where: Where = None,
) -> Result:
    """rlm_map(instruction, labels=None, schema=None, columns=None, where=None) -> {"counts": {label: n}}:
    a model judges every row or line that meets the SQL condition `where`. Use it to
    count by meaning: rlm_map("About price?", ["yes", "no"]).
    """
    check(run, task := Task(instruction, labels, schema), margin, accuracy)
    records = records_of(corpus, "records", columns or (), reading := TableReading(summary_rows))
    if where:
        records = await meeting(
            run, corpus, records, {"where": where, "summary_rows": summary_rows}
        )
    mapped = await map_records(run, task, records, margin, accuracy, 0)
    run.scratch[LAST_MAP] = mapped.as_table
    run.readings += mapped.readings()
    return mapped.summary() | table_notes(reading.notes)
