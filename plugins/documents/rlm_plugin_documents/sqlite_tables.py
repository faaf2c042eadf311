"""The tables of a SQLite database as JSON lines. No SQL that the file holds is ever run."""

import json
import math
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from rlm_core import Extracted, File, Skipped, UnreadableError, check_cancelled

from .sqlite_copy import copy_database
from .streams import BLOCK, check_size

_SCHEMA = """
    SELECT CAST(name AS TEXT), lower(type), CAST(sql AS TEXT) FROM sqlite_master
    WHERE lower(type) IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'
"""
# As SQLite stores it, with the name next. IF NOT EXISTS could hide a view of the same name.
_ORDINARY = re.compile(r"CREATE\s+TABLE\s+(?!IF\b)[^\s\ufeff/-]", re.IGNORECASE)
# SQLite gives a blob's length without reading it.
_VALUE = "CASE typeof({0}) WHEN 'blob' THEN '[blob, ' || length({0}) || ' bytes]' ELSE {0} END"
_COMPUTED = 2
_INFINITIES = {math.inf: "Infinity", -math.inf: "-Infinity"}
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def read(file: File) -> Iterator[Extracted | Skipped]:
    """A document for each ordinary table that has rows."""
    # The lines wait on disk, so that the copy is gone, and any damage found, before one is given.
    with TemporaryFile(dir=file.scratch) as spool:
        with TemporaryDirectory(dir=file.scratch) as folder:
            copy = Path(folder, "database").absolute()
            omitted = copy_database(file, copy)
            try:
                with closing(sqlite3.connect(f"{copy.as_uri()}?mode=ro", uri=True)) as database:
                    tables = list(_tables(file, database, spool))
            except (sqlite3.DatabaseError, UnicodeError) as error:
                raise UnreadableError(
                    f"the database is damaged or encrypted ({error}); get a fresh, unencrypted copy"
                ) from error
        yield from tables or [Skipped("the database has no tables")]
        yield from omitted


def _tables(
    file: File, database: sqlite3.Connection, spool: IO[bytes]
) -> Iterator[Extracted | Skipped]:
    database.text_factory = lambda data: data.decode(errors="replace")
    database.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")
    for name, kind, sql in database.execute(_SCHEMA).fetchall():
        check_cancelled()
        if not _ORDINARY.match(sql or ""):
            what = "view" if kind == "view" else "virtual table"
            yield Skipped(f"it is a {what}, which is never run; copy its rows to a table", name)
            continue
        stored = []
        for _, column, *_, hidden in database.execute(f"PRAGMA table_xinfo({_quoted(name)})"):
            if hidden == _COMPUTED:
                yield Skipped(f"its column {column} is computed and not stored", name)
            else:
                stored.append(column)
        start = spool.tell()
        for line in _lines(database, name, stored):
            check_cancelled()
            spool.write(line)
            check_size(file, spool.tell())
        if spool.tell() > start:
            yield Extracted(_blocks(spool, start, spool.tell()), part=name, kind="jsonl")
        else:
            yield Skipped("the table has no rows", name)


def _lines(database: sqlite3.Connection, table: str, columns: list[str]) -> Iterator[bytes]:
    values = ", ".join(_VALUE.format(_quoted(column)) for column in columns)
    for row in database.execute(f"SELECT {values} FROM {_quoted(table)} NOT INDEXED"):
        record = {key: _INFINITIES.get(v, v) for key, v in zip(columns, row, strict=True)}
        yield f"{_ENCODER.encode(record)}\n".encode()


def _quoted(name: str) -> str:
    """In backticks, as SQLite takes an unknown name in double quotes for a string."""
    return "`" + name.replace("`", "``") + "`"


def _blocks(spool: IO[bytes], start: int, end: int) -> Iterator[str]:
    spool.seek(start)
    while (left := end - spool.tell()) > 0:
        check_cancelled()
        yield (spool.read(min(left, BLOCK) - 1) + spool.readline()).decode()
