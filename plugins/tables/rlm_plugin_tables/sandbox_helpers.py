"""SQL for confined code."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack

from rlm_core import (
    LAST_JUDGED,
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
from .model_functions.signatures import functions_in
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
    In it a model can judge rows: ai_if(text, question), ai_label(text, instruction, ['a', 'b']),
    ai_score(text, instruction, 1, 5), ai_extract(text, instruction).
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

    return await query_rows(
        run, query, TableReading(summary_rows, date_order, decimal_mark), find, options
    )


async def rlm_reduce(
    run: Run, corpus: Corpus, /, sql: str, name: str | None = None
) -> list[Result]:
    """rlm_reduce(sql) is the same as sql(query)."""
    if name is None or run.job.operation != "exec":
        return await sql_helper(run, corpus, sql)
    return await query_rows(run, sql, TableReading(), lambda opener, _: opener.open(name, RESULTS))


async def query_rows(
    run: Run,
    query: str,
    reading: TableReading,
    find: Callable[[Tables, str], OpenTable],
    options: Options = None,
) -> list[Result]:
    """All of a query's rows, as part of a run. `find` opens each table that it names."""
    parsed = await asyncio.to_thread(parse_query, query)
    with ExitStack() as stack:
        opener = Tables(run.runtime, stack, reading, parsed.columns, parsed, options)
        tables = await asyncio.to_thread(
            lambda: {name: find(opener, name) for name in parsed.tables}
        )
        if run.job.operation == "map":  # Unlike code, it is run again when it is resumed.
            run.input.bind_others(opener.contexts, opener.results)
        if functions := functions_in(parsed, run.runtime):
            from .model_functions.evaluation import run_with_model  # noqa: PLC0415

            found, judged = await run_with_model(run, functions, opener, parsed, tables, _MOST_ROWS)
            run.scratch[LAST_JUDGED] = judged["coverage"]
        else:
            found = await asyncio.to_thread(run_query, opener, parsed, tables, _MOST_ROWS)
        if found.total > _MOST_ROWS:
            raise InputError(
                f"The query gives more than {_MOST_ROWS:,} rows. Group them, or add a LIMIT."
            )
        for name, table in tables.items():
            if caveat := table.reliability().get("caveat"):
                run.mark_partial(ModelError(f"The table '{name}' is not exact. {caveat}"))
        return await asyncio.to_thread(list, found.rows())
