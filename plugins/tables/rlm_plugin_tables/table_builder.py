"""Turning a table's rows, staged as standard CSV, into a Parquet file and a description of it."""

import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from rlm_core import ColumnType, InputError, Key, TableReading, column_names, table_notes

from . import duckdb_tasks
from .duckdb_tasks import literal
from .table_cache import FACTS, ROWS, Column
from .worker import perform, settings_for

SOURCE, LINE, TEXT, VALUE = ("meta", "source"), ("meta", "line"), ("meta", "text"), ("", "value")
SHORT_LINE = 1 << 21

_SQL_TYPES = {
    "integer": "BIGINT",
    "float": "DOUBLE",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "boolean": "BOOLEAN",
    "json": "JSON",
}
_GROUP_BYTES, _GROUP_ROWS = 32_000_000, (2048, 122_880)


@dataclass
class Staged:
    """How to read a CSV file of `width` cells, `c0`, `c1` and so on, after `skip` lines.

    Only the rows that meet `condition` count. Unless it `keeps_empty`, an empty text is null.
    `stored` has the SQL for each column of the Parquet file. The keys in `rare` have no column.
    `notes` and `doubt` are kept with the table.
    """

    path: Path
    width: int
    delimiter: str = ","
    skip: int = 0
    condition: str = "true"
    keeps_empty: bool = False
    rare: list[str] = field(default_factory=list)
    columns: dict[Key, Column] = field(default_factory=dict)
    stored: list[str] = field(default_factory=list)
    rows: int = 0
    longest: int = 0
    notes: list[str] = field(default_factory=list)
    doubt: str = ""

    def add(
        self, key: Key, judged: ColumnType, cell: str, kind: str = "", structure: Any = None
    ) -> None:
        """Store a column, whose text is `cell`."""
        kind, view = kind or judged.kind, f"c{len(self.stored)}"
        if isinstance(structure, dict | list):
            cell = f"json_transform({cell}, {literal(json.dumps(_complete(structure)))})"
        elif kind != "text":
            decimal = f"DECIMAL({18 if judged.digits <= 18 else 38}, {judged.decimals})"
            cell = f"nullif({cell}, '')::{_SQL_TYPES.get(kind, decimal)}"
        if kind == "decimal" and judged.decimals:  # DuckDB cuts a median to its column's decimals.
            view += f"::DECIMAL(38, {judged.decimals + 4})"
        if judged.empty:
            view = "NULL"  # It can be added up as well as searched.
        self.stored.append(f"{cell} AS c{len(self.stored)}")
        self.columns[key] = Column(kind, judged, "field" if isinstance(key, str) else key[0], view)

    def write(self, file: IO[bytes], count: int, rows: bytes) -> None:
        """Add some whole rows to the file."""
        self.rows, self.longest = self.rows + count, max(self.longest, len(rows))
        file.write(rows)


class Builder:
    """Fills one folder. Rows are staged in `file`, at `path`."""

    def __init__(
        self, folder: Path, file: IO[bytes], path: Path, memory: int, thread: ThreadPoolExecutor
    ) -> None:
        self.folder, self.file, self.path = folder, file, path
        self._memory, self._thread = memory, thread
        self._started: dict[str, Future[int]] = {}

    def start(self, staged: Staged) -> Future[int]:
        """Have DuckDB convert a file, unless it is at that already. The last one that is started counts."""
        size, target = staged.path.stat().st_size, str(self.folder / ROWS)
        cells = ", ".join(f"c{n}: 'VARCHAR'" for n in range(staged.width))
        line, (fewest, most) = max(staged.longest + 1024, SHORT_LINE), _GROUP_ROWS
        statement = f"""COPY (SELECT {", ".join(staged.stored)} FROM read_csv(
            {literal(str(staged.path))}, skip = {staged.skip}, columns = {{{cells}}}, header = false,
            delim = {literal(staged.delimiter)}, quote = '"', escape = '"', new_line = '\\n',
            allow_quoted_nulls = {not staged.keeps_empty}, auto_detect = false, hive_partitioning = false,
            max_line_size = {line}, buffer_size = {4 * line}) WHERE {staged.condition})
            TO {literal(target)} (COMPRESSION lz4_raw, WRITE_BLOOM_FILTER false, USE_TMP_FILE false,
            ROW_GROUP_SIZE {max(min(_GROUP_BYTES * staged.rows // (size + 1), most), fewest)})"""
        if statement not in self._started:
            how = (
                statement,
                [str(staged.path), target],
                settings_for(self.folder, self._memory, size),
            )
            work = partial(perform, duckdb_tasks.convert, *how, memory=self._memory, size=size)
            self._started = {statement: self._thread.submit(copy_context().run, work)}
        return self._started[statement]


Stage = Callable[[Builder], Staged]


def build(folder: Path, stage: Stage, reading: TableReading, memory: int) -> None:
    """Fill a folder with the table that `stage` writes under a reading."""
    with (path := folder / "staged.csv").open("wb") as file, ThreadPoolExecutor(1) as thread:
        builder = Builder(folder, file, path, memory, thread)
        staged = _with_notes(stage, reading, builder)
        file.flush()
        facts = {"rows": builder.start(staged).result(), "size": staged.path.stat().st_size}
    path.unlink()
    names, renamed = column_names(staged.columns)
    columns = {name: staged.columns[key] for key, name in names.items()}
    staged.notes += [
        f"The column '{name}' has several time zones, and is given in UTC."
        for name, column in columns.items()
        if column.type.unit == "UTC"
    ]
    described = {name: asdict(column) for name, column in columns.items()}
    told = {"renamed": renamed, "rare": staged.rare, "notes": staged.notes, "doubt": staged.doubt}
    (folder / FACTS).write_text(json.dumps(facts | {"columns": described} | told))


def _with_notes(stage: Stage, reading: TableReading, builder: Builder) -> Staged:
    with replace(reading, notes={}, doubts={}).active() as own:
        try:
            staged = stage(builder)
        except InputError as error:
            doubts = list(own.doubts)[: own.summary_rows == "keep"]
            raise InputError(" ".join([str(error), *doubts])) from None
    staged.notes += table_notes(own.notes).get("table_notes", [])
    staged.doubt = " ".join(list(own.doubts)[:3])
    return staged


def quoted(text: str | None) -> str:
    """A staged cell. Only None is written without quotes."""
    return "" if text is None else '"' + text.replace('"', '""') + '"'


def converter(judged: ColumnType) -> Callable[[str], str]:
    """A function that gives a number or a date as SQL writes it."""
    return lru_cache(1 << 15)(
        lambda text: "" if (value := judged.value(text)) is None else str(value)
    )


def _complete(structure: Any) -> Any:
    """With a type also for what was only ever null or empty."""
    if isinstance(structure, dict) and structure:
        return {key: _complete(item) for key, item in structure.items()}
    return [_complete(structure[0])] if isinstance(structure, list) else structure or "JSON"
