"""What runs in DuckDB's own process. Each task gives its result, or the text of DuckDB's error."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import Any


def _task(function: Callable[..., Any]) -> Callable[..., tuple[Any, str]]:
    @wraps(function)
    def task(*arguments: Any) -> tuple[Any, str]:
        import duckdb  # noqa: PLC0415

        try:
            return function(*arguments), ""
        except duckdb.Error as error:
            return None, str(error)

    return task


def _connect(files: list[str], settings: dict[str, Any]) -> Any:
    """A database in memory that can open only those files, and whose settings cannot change."""
    import duckdb  # noqa: PLC0415

    extensions = (
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "allow_community_extensions",
    )
    others = (
        "allow_persistent_secrets",
        "python_enable_replacements",
        "enable_external_file_cache",
    )
    db = duckdb.connect(config=dict.fromkeys(extensions + others, False) | settings)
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
    views: str,
    files: list[str],
    settings: dict[str, Any],
    query: str,
    output: tuple[str, int | None, int],
) -> tuple[list[str], int] | None:
    """Write a query's first rows as JSON Lines. Gives its columns and number of rows; None if too large."""
    path, limit, most_bytes = output
    numbers = bool(re.search(r"(?i)\bnumber\W*\(", query))
    db = _with_views(views, tuple(files), tuple(settings.items()), numbers)
    with Path(path).open("wb") as file, ExitStack() as stack:
        if settings["temp_directory"]:  # That folder is about to go.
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
        columns = (
            [] if count else [row[0] for row in db.execute(f"DESCRIBE FROM {text}").fetchall()]
        )
        return columns, db.execute(f"SELECT count(*) FROM {text}").fetchall()[0][
            0
        ] if count == limit else count


@lru_cache(1)
def _with_views(views: str, files: tuple[str, ...], settings: Any, numbers: bool) -> Any:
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
        "read_number",
        number,
        ["VARCHAR", "VARCHAR"],
        "VARCHAR",
        null_handling="special",
    )
    db.execute(
        "CREATE MACRO number(cell, mark := '') AS read_number(cell::VARCHAR, mark)::DECIMAL(38, 10)"
    )
