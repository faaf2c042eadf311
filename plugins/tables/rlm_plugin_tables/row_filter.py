"""Telling another plugin which rows of a table meet a condition."""

import asyncio
from contextlib import ExitStack
from functools import partial

from rlm_core import Corpus, InputError, Result, Run, SummaryRows, TableReading, tables_in

from .duckdb_tasks import identifier
from .open_tables import RESULTS, OpenTable, Tables
from .sandbox_helpers import query_rows
from .short_form import ShortForm


async def rows_where(  # noqa: D103, PLR0913
    run: Run,
    corpus: Corpus | None,
    /,
    where: str | Result,
    name: str = "context",
    source: str | None = None,
    summary_rows: SummaryRows = None,
    by_line: bool = False,
) -> list[Result]:
    # For each row that meets `where`, which is SQL or the conditions of `reduce`: its `number` or,
    # `by_line`, its `source`, its `line`, and as `nth` its place on that line. With no corpus, the table
    # is the stored results of that `name`. Having no docstring keeps this out of the loop's prompt.
    reading, note = TableReading(summary_rows), ""
    if corpus and not source and tables_in(corpus)[1:]:
        source = "*"  # A map reads them all.

    def own(opener: Tables) -> OpenTable:
        read = partial(opener.of_corpus, every_list=True)
        return read(corpus, name, source) if corpus else opener.open(name, RESULTS)

    def as_sql(conditions: Result) -> tuple[str, str]:
        with ExitStack() as stack:
            opener = Tables(
                run.runtime, stack, reading, {key.strip().casefold() for key in conditions}
            )
            form = ShortForm(opener, own(opener))
            note = form.filter(conditions).get("note", "")
            return form.condition, note

    def find(opener: Tables, given: str) -> OpenTable:
        if given.casefold() in ("context", name.casefold()):
            return own(opener)
        if run.job.operation not in ("map", "exec"):  # A model may open nothing else.
            raise InputError("The only table is `context`.")
        return opener.named(given)

    condition = where
    if not isinstance(condition, str):
        condition, note = await asyncio.to_thread(as_sql, condition)
    items, places = "rlm_number AS number", ""
    if by_line:
        nth = "row_number() OVER (PARTITION BY rlm_source, rlm_line ORDER BY rlm_number)"
        items = f"rlm_source AS source, rlm_line AS line, {nth} AS nth"
        places = "meta_source AS rlm_source, meta_line AS rlm_line,"
    # It names only the columns that it needs, since a log's others take time to make.
    judged = (
        f"SELECT {places} row_number() OVER () AS rlm_number, ({condition}\n) AS rlm_met "
        f"FROM context {identifier(name)}"
    )
    query = f"SELECT {items} FROM ({judged}) {'QUALIFY' if by_line else 'WHERE'} rlm_met"
    if not (rows := await query_rows(run, query, reading, find)):
        raise InputError(f"No row meets the condition {where}. {note}".strip())
    return rows
