"""SQL for confined code."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack

from rlm_core import (
    LAST_MAP,
    Corpus,
    DateOrder,
    DecimalMark,
    InputError,
    ModelError,
    Options,
    Result,
    Run,
    SummaryRows,
    TableReading,
)

from .engine import run_query
from .open_tables import RESULTS, OpenTable, Tables
from .query_tree import parse_query

_MOST_ROWS = 1_000_000


async def sql_helper(  # noqa: PLR0913
    run: Run,
    corpus: Corpus,
    /,
    query: str,
    summary_rows: SummaryRows = None,
    date_order: DateOrder = None,
    decimal_mark: DecimalMark = None,
    options: Options = None,
) -> list[Result]:
    """sql(query) -> rows: DuckDB's SELECT on the table `context` (plain text has line and text, and a
    log also time and level), and on `results`, the last map's (value, and the records' own columns).
    """

    def find(opener: Tables, name: str) -> OpenTable:
        own, _, source = name.partition("/")
        if own.lower() == "context":
            return opener.of_corpus(corpus, own, source or None)
        if name.lower() == RESULTS and LAST_MAP in run.scratch:
            return opener.of_results(*run.scratch[LAST_MAP]())
        if (
            run.job.operation == "exec" and name.lower() != RESULTS
        ):  # A model may open nothing else.
            return opener.named(name)
        raise InputError(
            "The tables are `context`, and `results` once rlm_map has been called in this run."
        )

    reading = TableReading(summary_rows, date_order, decimal_mark)
    return await asyncio.to_thread(_rows, run, query, reading, find, options)


async def rlm_reduce(
    run: Run, corpus: Corpus, /, sql: str, name: str | None = None
) -> list[Result]:
    """rlm_reduce(sql) is the same as sql(query)."""
    if name is None or run.job.operation != "exec":
        return await sql_helper(run, corpus, sql)
    return await asyncio.to_thread(
        _rows, run, sql, TableReading(), lambda opener, _: opener.open(name, RESULTS)
    )


def _rows(
    run: Run,
    query: str,
    reading: TableReading,
    find: Callable[[Tables, str], OpenTable],
    options: Options = None,
) -> list[Result]:
    parsed = parse_query(query)
    with ExitStack() as stack:
        opener = Tables(run.runtime, stack, reading, parsed.columns, parsed, options)
        tables = {name: find(opener, name) for name in parsed.tables}
        found = run_query(opener, parsed, tables, _MOST_ROWS)
        if found.total > _MOST_ROWS:
            raise InputError(
                f"The query gives more than {_MOST_ROWS:,} rows. Group them, or add a LIMIT."
            )
        for name, table in tables.items():
            if caveat := table.reliability().get("caveat"):
                run.mark_partial(ModelError(f"The table '{name}' is not exact. {caveat}"))
        return list(found.rows())
