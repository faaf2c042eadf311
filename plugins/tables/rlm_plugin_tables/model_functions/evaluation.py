"""Running a query that calls the model."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from rlm_core import Component, InputError, Result, Run

from .. import duckdb_tasks, trees
from ..engine import Selection, Views, doubt_in, explained
from ..open_tables import OpenTable, Tables
from ..query_tree import Query, nodes
from ..worker import one_process
from .answers import Answers
from .database import Database
from .pending import VECTOR
from .planner import Planner
from .signatures import macros, mark_calls
from .stages import Stages

# With these, two queries that share a part see its rows in the same order, and at the same time.
_REPEATABLE = {
    "threads": 1,
    "disabled_optimizers": "build_side_probe_side",
    "default_transaction_invalidation_policy": "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE",
}
_SCOPE = (
    "This is the most that it should take: no value is taken to spare another, and a LIMIT that "
    "waits for a condition is taken to need every row. Values that depend on other values of the "
    "model are only guessed at."
)


async def run_with_model(  # noqa: PLR0913
    run: Run,
    functions: Mapping[str, Component],
    opener: Tables,
    query: Query,
    tables: Mapping[str, OpenTable],
    limit: int | None,
) -> tuple[Selection, Result]:
    """The query's rows, and what a reply says of the model's part. A dry run ends here."""
    if doubt := await asyncio.to_thread(doubt_in, tables):
        raise InputError(doubt)
    loop = asyncio.get_running_loop()

    def evaluate() -> tuple[Selection, Answers]:
        views = Views(opener, query.text, tables, _REPEATABLE)
        with explained(query, tables) as note, one_process() as perform:
            database = Database(partial(views.perform, perform, opener.scratch()))
            if VECTOR in functions:
                database.perform(duckdb_tasks.add_dot_function)
            database.start(macros(functions))
            described = database.rows(f"DESCRIBE FROM query({duckdb_tasks.literal(query.text)})")
            tree = trees.shape(trees.without_ctes(query.tree, {}))
            mark_calls(tree, functions)
            for node in nodes(tree) if run.options.dry_run else ():
                if node.get("class") == "CAST":  # A stand-in for a value is no number or date.
                    node["try_cast"] = True
            answers = Answers(run, loop, database, functions)
            Planner(tree, database, answers, Stages(*database.kinds_of_function())).settle(tree)
            named = trees.subquery(tree, "result") | {
                "column_name_alias": [c[0] for c in described]
            }
            text = database.text(trees.select([trees.STAR], named))
            most = 1 if run.options.dry_run else limit
            text = "SELECT 1" if answers.guessing else text  # Its values are only stand-ins.
            return replace(views.select(database.perform, text, most), note=note), answers

    found, answers = await asyncio.to_thread(evaluate)
    if answers.guessing:
        run.estimate_note = run.estimate_note or _SCOPE
    if answers.requests:
        (await run.sub()).plan(answers.requests)
    return found, answers.summary()
