"""A log's table in several Parquet files, so that after an append only the new rows are converted."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from .duckdb_tasks import literal
from .table_builder import Builder
from .table_cache import PARTS, ROWS, CachedTable

_MOST_PARTS, _ROW_BYTES = 16, 40


def reuse_parts(builder: Builder, rows: int, key_of: Callable[[int, int], str]) -> int:
    """Keep the files of an earlier version that still hold the first rows. Gives their number of rows.

    `key_of` gives a hash of the rows from one place up to another.
    """
    folder, kept, done = builder.folder, list[tuple[int, str]](), 0
    listing = folder / PARTS
    earlier = json.loads(listing.read_bytes()) if listing.exists() else []
    if earlier:
        (folder / ROWS).rename(folder / _name(len(earlier) - 1))
    for end, key in earlier if len(earlier) < _MOST_PARTS else earlier[:1]:
        if end >= rows or key != key_of(done, end):
            break
        kept.append((done := end, key))
    for file in set(folder.iterdir()) - {folder / _name(n) for n in range(len(kept))}:
        if file != builder.path:
            file.unlink()
    listing.write_text(json.dumps([*kept, (rows, key_of(done, rows))]))
    return done


def _name(place: int) -> str:
    return f"part-{place}.parquet"


@dataclass(frozen=True)
class PartedTable(CachedTable):
    """`firsts` counts the rows before each of its files."""

    firsts: tuple[int, ...] = (0,)

    @classmethod
    def of(cls, last: CachedTable) -> CachedTable:
        """The whole table, given the one that describes its last file."""
        *ends, rows = (end for end, _ in json.loads((last.folder / PARTS).read_bytes()))
        whole = replace(last, rows=rows, size=rows * _ROW_BYTES)
        return cls(**vars(whole), firsts=(0, *ends)) if ends else whole

    @property
    def paths(self) -> list[str]:
        """Its Parquet files."""
        return [str(self.folder / _name(n)) for n in range(len(self.firsts) - 1)] + super().paths

    @property
    def relation(self) -> str:
        """Its own files as SQL, with their rows numbered through."""
        files = ", ".join(map(literal, self.paths[: len(self.firsts)]))
        number = f"file_row_number + {list(self.firsts)}[file_index::BIGINT + 1] AS file_row_number"
        return f"(SELECT *, {number} FROM read_parquet([{files}], hive_partitioning = false))"
