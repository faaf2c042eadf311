"""Loading a Parquet file as JSON Lines."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rlm_core import TYPED, Extracted, File, InputError, Loaded, UnreadableError, loads

from . import duckdb_tasks
from .worker import perform, settings_for

_MEMORY = 4 * 10**9


@loads(".parquet", magic=[b"PAR1\x15"])
def parquet(file: File, /) -> Loaded:
    """Read a Parquet file as one JSON object for each row."""
    return [Extracted(_lines(file), kind=TYPED)]


def _lines(file: File) -> Iterator[str]:
    with tempfile.TemporaryDirectory(dir=file.scratch) as folder:
        copy, rows = Path(folder, "copy.parquet"), Path(folder, "rows.jsonl")
        with copy.open("wb") as stream:
            shutil.copyfileobj(file.stream, stream)
        size = 20 * copy.stat().st_size
        query = f"FROM read_parquet({duckdb_tasks.literal(str(copy))})"
        settings = tuple(settings_for(Path(folder), _MEMORY, size).items())
        database, output = ("", (str(copy),), False, settings), (str(rows), None, file.most_bytes)
        try:
            done = perform(duckdb_tasks.select, database, query, output, memory=_MEMORY, size=size)
        except InputError:
            raise UnreadableError("it is damaged or encrypted, or is no Parquet file") from None
        if not done:
            raise UnreadableError(f"its rows have more than {file.most_bytes:,} bytes")
        with rows.open(encoding="utf-8", newline="\n") as text:
            while lines := text.readlines(1 << 20):
                yield "".join(lines)
