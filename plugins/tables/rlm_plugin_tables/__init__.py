"""SQL over tables, text and stored results, on DuckDB."""

from rlm_core import TABULAR, Components, Guidance, hookimpl

from .parquet import parquet
from .reduce_tool import reduce
from .row_filter import rows_where
from .sandbox_helpers import rlm_reduce, sql_helper
from .sql_tool import sql


@hookimpl
def rlm_operations() -> Components:
    """Declare the operations."""
    return {"sql": sql, "reduce": reduce}


@hookimpl
def rlm_helpers() -> Components:
    """Declare the functions for confined code."""
    return {"sql": sql_helper, "rlm_reduce": rlm_reduce, "rows_where": rows_where}


@hookimpl
def rlm_loaders() -> Components:
    """Declare the loader."""
    return {"parquet": parquet}


@hookimpl
def rlm_guidance() -> Guidance:
    """Tell agents how to use the tools."""
    return Guidance(
        {
            40: "rlm_sql counts, groups and joins tables, JSON and logs, and can have a model judge "
            "each row. Query at once: a wrong name is answered with the right tables or columns."
        },
        tool_for=dict.fromkeys(TABULAR, "rlm_sql"),
    )
