"""What runs in DuckDB's own process. Each task gives its result, or the text of DuckDB's error."""

import errno
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import Any

# Its views, the files that they read, whether it has the function `number`, and its settings.
Database = tuple[str, tuple[str, ...], bool, tuple[tuple[str, Any], ...]]

_SWITCHED_OFF = (
    "autoinstall_known_extensions autoload_known_extensions allow_community_extensions "
    "allow_persistent_secrets python_enable_replacements enable_external_file_cache"
).split()
_vectors: list[Any] = []


def _task(function: Callable[..., Any]) -> Callable[..., tuple[Any, str]]:
    @wraps(function)
    def task(*arguments: Any) -> tuple[Any, str]:
        import duckdb  # noqa: PLC0415

        try:
            return function(*arguments), ""
        except duckdb.Error as error:
            return None, str(error)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            return None, "IO Error: no space"

    return task


def _connect(files: list[str], settings: dict[str, Any]) -> Any:
    """A database in memory that can open only those files, and whose settings cannot change."""
    import duckdb  # noqa: PLC0415

    db = duckdb.connect(config=dict.fromkeys(_SWITCHED_OFF, False) | settings)
    db.execute(
        f"SET allowed_paths = [{', '.join(map(literal, files))}]; SET enable_progress_bar = false"
    )
    db.execute("SET enable_external_access = false; SET lock_configuration = true")
    return db


def literal(text: str) -> str:
    """A text as an SQL string."""
    return "'" + text.replace("\0", "").replace("'", "''") + "'"


def identifier(name: str) -> str:
    """A name as SQL writes it."""
    return '"' + name.replace('"', '""') + '"'


@cache
def _parser() -> Any:
    return _connect([], {"threads": 1, "temp_directory": ""})


@_task
def parse(query: str) -> Any:
    """The syntax tree of a query, as JSON."""
    tree = f"SELECT json_serialize_sql({literal(query)}, skip_null := true, skip_empty := true)"
    return _parser().execute(tree).fetchall()[0][0]


@_task
def convert(statement: str, files: list[str], settings: dict[str, Any]) -> Any:
    """Run a COPY, and give its number of rows."""
    with _connect(files, settings) as db:
        return db.execute(statement).fetchall()[0][0]


@_task
def select(
    database: Database, query: str, output: tuple[str, int | None, int]
) -> tuple[list[str], int] | None:
    """Write a query's first rows as JSON Lines. Gives its columns and number of rows; None if too large."""
    path, limit, most_bytes = output
    db = _with_views(*database)
    with Path(path).open("wb") as file, ExitStack() as stack:
        if dict(database[-1])["temp_directory"]:  # That folder is about to go.
            stack.callback(_with_views.cache_clear)
            stack.callback(db.close)
        text, count = f"query({literal(query)})", 0
        result = db.execute(
            f"SELECT to_json(struct_pack(*COLUMNS(*))) FROM {text} {f'LIMIT {limit}' if limit else ''}"
        )
        while rows := result.fetchmany(1024):
            file.write("".join([row + "\n" for (row,) in rows]).encode())
            count += len(rows)
            if file.tell() > most_bytes:
                return None
        if count == limit:
            ((count,),) = db.execute(f"SELECT count(*) FROM {text}").fetchall()
        described = [] if count else db.execute(f"DESCRIBE FROM {text}").fetchall()
        return [row[0] for row in described], count


@_task
def execute(database: Database, statements: str) -> Any:
    """Run our own statements, and give the last one's rows. They must hold only simple values."""
    return _with_views(*database).execute(statements).fetchall()


@_task
def unparse(_: Database, tree: str) -> Any:
    """A syntax tree as SQL."""
    return _parser().execute(f"SELECT json_deserialize_sql({literal(tree)})").fetchall()[0][0]


@_task
def kinds_of_function(_: Database) -> Any:
    """The names of the functions that aggregate, that give several rows, and that are random."""
    return _kinds_of_function()


@cache
def _kinds_of_function() -> list[list[str]]:
    listing = (
        "SELECT function_name, function_type, stability, macro_definition FROM duckdb_functions()"
    )
    known = _parser().execute(listing).fetchall()
    kinds = [
        {name for name, kind, *_ in known if kind == "aggregate"},
        {"unnest", "unlist"},
        {name for name, _, stability, _ in known if stability == "VOLATILE"} - {"error"},
    ]
    uses = [(row[0], re.findall(r'(\w+)"?\(', row[3] or "")) for row in known]
    for names in kinds * 2:  # A macro is of the kind that it calls, even through another.
        names.update([name for name, called in uses if names.intersection(called)])
    return [list(names) for names in kinds]


@_task
def add_dot_function(database: Database) -> None:
    """Define `rlm_dot`, which takes the numbers of two vectors that `add_vectors` was given."""

    def dot(one: int, other: int) -> float:
        a, b = _vectors[one], _vectors[other]
        return round(float(a.dot(b)), 5) if len(a) == len(b) else 0  # A dry run has stand-ins.

    _vectors.clear()
    _with_views(*database).create_function("rlm_dot", dot, ["BIGINT", "BIGINT"], "DOUBLE")


@_task
def add_vectors(_: Database, vectors: list[list[float]]) -> int:
    """Keep vectors, and give the first one's number."""
    import numpy as np  # noqa: PLC0415

    _vectors.extend(np.array(vectors, np.float32))
    return len(_vectors) - len(vectors)


@lru_cache(1)
def _with_views(views: str, files: tuple[str, ...], numbers: bool, settings: Any) -> Any:
    """A SELECT changes nothing, so the next query on the same tables can use the same database."""
    db = _connect(list(files), dict(settings))
    if numbers:
        _add_number_function(db)
    db.execute(views)
    return db


def _add_number_function(db: Any) -> None:
    from rlm_core import read_number  # noqa: PLC0415

    def number(text: str | None, mark: str) -> str | None:
        if not (found := read_number((text or "").strip())):
            if re.match(r"\s*[^\w\s]{0,2} ?\d", text or ""):  # As null, it would vanish from a sum.
                raise ValueError(
                    f"{text!r} starts with a number, but is none: take out the part that you mean "
                    "with regexp_extract"
                )
            return None
        values = {value for own, value in found.meanings.items() if mark in (own, "")}
        if len(values) != 1:
            raise ValueError(
                f"{text!r} needs the right decimal mark: write number(column, '.') or number(column, ',')"
            )
        if abs(value := values.pop()) < 1e-4 and round(value, 10) != value:
            raise ValueError(f"{text!r} has too many decimals: write try_cast(column AS DOUBLE)")
        return str(value)

    db.create_function(
        "read_number", number, ["VARCHAR", "VARCHAR"], "VARCHAR", null_handling="special"
    )
    db.execute(
        "CREATE MACRO number(cell, mark := '') AS read_number(cell::VARCHAR, mark)::DECIMAL(38, 10)"
    )
