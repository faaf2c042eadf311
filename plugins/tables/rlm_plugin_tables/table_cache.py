"""Tables as Parquet files, each made once."""

import json
import threading
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rlm_core import (
    ColumnType,
    Corpus,
    Document,
    Runtime,
    cache_key,
    index_folder,
    scratch_folder,
    unused_name,
)

from .duckdb_tasks import identifier, literal

VERSION = 1
FACTS, ROWS, PARTS = "table.json", "rows.parquet", "parts.json"


@dataclass(frozen=True)
class Column:
    """`kind` is that of its `type`, or one that only JSON has. `part` is where in a record it is,
    and `sql` reads it from the Parquet file.
    """

    kind: str
    type: ColumnType
    part: str = "meta"
    sql: str = ""


@dataclass(frozen=True)
class CachedTable:
    """A table in a folder. `size` is in bytes of text, and `doubt` names rows that may be no records.

    The tables in `joined` have further columns of the same rows.
    """

    folder: Path
    columns: dict[str, Column]
    rows: int
    size: int
    renamed: dict[str, str]
    rare: list[str]
    notes: list[str]
    doubt: str
    joined: tuple["CachedTable", ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The table that `build` wrote."""
        facts = json.loads((folder / FACTS).read_bytes())
        columns = {
            name: Column(**column | {"type": ColumnType(**column["type"])})
            for name, column in facts.pop("columns").items()
        }
        return cls(folder, columns, **facts)

    @property
    def paths(self) -> list[str]:
        """Its Parquet files."""
        return [str(table.folder / ROWS) for table in (self, *self.joined)]

    @property
    def relation(self) -> str:
        """Its own Parquet file, as SQL."""
        return f"read_parquet({literal(self.paths[0])}, hive_partitioning = false)"

    def beside(self, other: "CachedTable", reserved: Iterable[str] = ()) -> Self:
        """With another table's columns after its own. One whose name is taken gets a prefix."""
        columns, renamed = dict(self.columns), self.renamed | other.renamed
        taken = {name.casefold() for name in (*columns, *reserved)}
        for place, (name, column) in enumerate(other.columns.items()):
            own = unused_name(f"{column.part}_{name}" if name.casefold() in taken else name, taken)
            columns[own] = replace(column, sql=f"t{len(self.joined)}.j{place}")
            renamed |= (
                {own: name} if own != name and name.casefold() not in ("time", "level") else {}
            )
        return replace(
            self,
            columns=columns,
            renamed=renamed,
            joined=(*self.joined, other),
            size=self.size + other.size,
            rare=self.rare + other.rare,
        )

    def select(self, shown: Iterable[str], added: dict[str, str]) -> str:
        """A query for the columns in `shown`, and for those that `added` gives as SQL."""
        values = {name: self.columns[name].sql for name in shown} | added
        items = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
        query = f"SELECT {items} FROM {self.relation}"
        for number, table in enumerate(self.joined):
            own = {f"j{place}": column.sql for place, column in enumerate(table.columns.values())}
            query += f" POSITIONAL JOIN ({table.select((), own)}) t{number}"
        return query


def kept_table(
    corpus: Corpus,
    documents: Sequence[Document],
    variant: object,
    text: str | None,
    fill: Callable[[Path], None],
) -> CachedTable:
    """The table that `fill` makes of some stored documents.

    It outlives a refresh that leaves those documents alone, unless it depends on the whole `text`.
    """
    entries, every = [document.entry for document in documents], corpus.complete().entries
    named = [(e.source, e.pages, e.kind, e.sources, e.options) for e in entries]
    numbers = [bisect_right(every, e.start, key=lambda each: each.start) for e in entries]
    name = cache_key(named, numbers, variant)
    content = cache_key(text, [entry.hashes for entry in entries])

    def build(folder: Path) -> None:
        if not (folder / content).exists():
            for file in () if (folder / PARTS).exists() else folder.iterdir():  # See `reuse_parts`.
                file.unlink()
            fill(folder)
            (folder / content).touch()

    return CachedTable.read(index_folder(corpus, f"table{VERSION}-{name}", build, incremental=True))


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
