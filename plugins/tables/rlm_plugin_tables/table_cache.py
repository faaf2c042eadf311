"""Tables as Parquet files, each made once."""

import json
import threading
from collections.abc import Callable, Collection, Hashable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Self

from rlm_core import ColumnType, Runtime, column_names, scratch_folder

from . import duckdb_tasks
from .duckdb_tasks import identifier, literal
from .staging import Staged
from .worker import perform, settings_for

VERSION = 1
_GROUP_BYTES = 32_000_000
_FACTS, _ROWS = "table.json", "rows.parquet"


@dataclass(frozen=True)
class Column:
    """`kind` is that of its `type`, or one that only JSON has. `part` is where in a record it is."""

    kind: str
    type: ColumnType
    part: str = "meta"


@dataclass(frozen=True)
class CachedTable:
    """A table in a folder. `size` is in bytes of text, and `doubt` names rows that may be no records."""

    folder: Path
    columns: dict[str, Column]
    rows: int
    size: int
    renamed: dict[str, str]
    rare: list[str]
    notes: list[str]
    doubt: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The table that `build` wrote."""
        facts = json.loads((folder / _FACTS).read_bytes())
        columns = {
            name: Column(kind, ColumnType(**judged), part)
            for name, (kind, judged, part) in facts.pop("columns").items()
        }
        return cls(folder, columns, **facts)

    @property
    def path(self) -> str:
        """Its Parquet file."""
        return str(self.folder / _ROWS)

    def select(self, shown: Collection[str], added: dict[str, str]) -> str:
        """A query for the columns in `shown`, and for those that `added` gives as SQL."""
        items = []
        for name in shown:
            judged = self.columns[name].type
            # DuckDB cuts a median or a percentile to its column's decimals.
            wider = (
                f"::DECIMAL(38, {judged.decimals + 4})"
                if judged.kind == "decimal" and judged.decimals
                else ""
            )
            items.append(f"c{list(self.columns).index(name)}{wider} AS {identifier(name)}")
        items += [f"{value} AS {identifier(name)}" for name, value in added.items()]
        return f"SELECT {', '.join(items)} FROM read_parquet({literal(self.path)}, hive_partitioning = false)"


def build(
    folder: Path, stage: Callable[[IO[bytes], Path], tuple[Staged, list[str], str]], memory: int
) -> None:
    """Fill a folder with the table that `stage` writes. That also gives its notes and its doubt."""
    text, rows = folder / "staged.csv", folder / _ROWS
    with text.open("wb") as file:
        staged, notes, doubt = stage(file, folder)
        size = file.tell()
    names, renamed = column_names(staged.columns)
    items = ", ".join(f"{staged.columns[key][2]} AS c{n}" for n, key in enumerate(names))
    cells = ", ".join(f"c{n}: 'VARCHAR'" for n in range(staged.width))
    line = max(staged.longest + 1024, 1 << 21)
    reader = (
        f"read_csv({literal(str(text))}, columns = {{{cells}}}, delim = {literal(staged.delimiter)}, "
        f"quote = '\"', escape = '\"', new_line = '\\n', header = false, auto_detect = false, "
        f"hive_partitioning = false, "
        f"allow_quoted_nulls = {not staged.keeps_empty}, max_line_size = {line}, buffer_size = {4 * line})"
    )
    group = max(min(_GROUP_BYTES * staged.rows // (size + 1), 122_880), 2048)
    statement = (
        f"COPY (SELECT {items} FROM {reader} WHERE {staged.condition}) TO {literal(str(rows))} "
        f"(COMPRESSION lz4_raw, WRITE_BLOOM_FILTER false, USE_TMP_FILE false, ROW_GROUP_SIZE {group})"
    )
    count = perform(
        duckdb_tasks.convert,
        statement,
        [str(text), str(rows)],
        settings_for(folder, memory, size),
        memory=memory,
        size=size,
    )
    text.unlink()
    columns = {
        name: (
            staged.columns[key][0],
            asdict(staged.columns[key][1]),
            "field" if isinstance(key, str) else key[0],
        )
        for key, name in names.items()
    }
    notes += [
        f"The column '{name}' has times in several zones, so they are given in UTC."
        for name, (_, judged, _) in columns.items()
        if judged["unit"] == "UTC"
    ]
    facts = {
        "columns": columns,
        "rows": count,
        "size": size,
        "renamed": renamed,
        "rare": staged.rare,
        "notes": notes,
        "doubt": doubt,
    }
    (folder / _FACTS).write_text(json.dumps(facts))


class ResultTables:
    """Keeps the tables of stored results, which have no folder of their own, while a workspace is open."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._lock = runtime.store, threading.Lock()
        self._kept: dict[str, tuple[Hashable, ExitStack, dict[Hashable, Path]]] = {}

    def folder(self, name: str, variant: Hashable, fill: Callable[[Path], None]) -> Path:
        """The folder that `fill` has filled for the results as they are now."""
        with self._lock:
            version = self._store.results.version(name)
            if name not in self._kept or self._kept[name][0] != version:
                self.release(name, None)
                self._kept[name] = version, ExitStack(), {}
            _, stack, folders = self._kept[name]
            if variant not in folders:
                with ExitStack() as attempt:
                    fill(folder := attempt.enter_context(scratch_folder(self._store)))
                    stack.push(attempt.pop_all())
                folders[variant] = folder
            return folders[variant]

    def release(self, name: str | None, but: str | None) -> None:
        """Remove the files of a name that has been deleted."""
        if name in self._kept and not but:
            self._kept.pop(name)[1].close()

    def close(self) -> None:
        """Remove all the files."""
        for name in list(self._kept):
            self.release(name, None)
