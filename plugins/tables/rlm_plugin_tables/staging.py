"""Writing a table's rows as one standard CSV file, and saying how DuckDB is to read each column."""

import json
import marshal
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from rlm_core import (
    ColumnSample,
    ColumnType,
    Key,
    Table,
    ValueSample,
    check_cancelled,
    column_types,
    line_ends,
    to_json,
    usual_mark,
)

from .duckdb_tasks import literal

SOURCE, LINE, TEXT, VALUE = ("meta", "source"), ("meta", "line"), ("meta", "text"), ("", "value")
OTHER = ("meta", "other")

_BATCH, _ALWAYS_COLUMNS, _MOST_COLUMNS, _RARE = 2048, 100, 1000, 0.02
_NO_NUMBERS = {"None", "nan", "inf", "-inf"}
_SQL_TYPES = {
    "integer": "BIGINT",
    "float": "DOUBLE",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "boolean": "BOOLEAN",
    "json": "JSON",
}


@dataclass
class Staged:
    """A file of `width` columns, called `c0`, `c1` and so on. `columns` gives each key's kind, type and SQL.

    Only the rows that meet `condition` count. The keys in `rare` have no column of their own. Unless it
    `keeps_empty`, an empty text is null.
    """

    columns: dict[Key, tuple[str, ColumnType, str]] = field(default_factory=dict)
    width: int = 0
    delimiter: str = ","
    rows: int = 0
    longest: int = 0
    keeps_empty: bool = False
    condition: str = "true"
    rare: list[str] = field(default_factory=list)

    def add(
        self, key: Key, judged: ColumnType, place: int, kind: str = "", structure: Any = None
    ) -> None:
        """Declare a column, whose cells are at `place`."""
        kind, cell = kind or judged.kind, f"c{place}"
        if isinstance(structure, dict | list):
            cell = f"json_transform({cell}, {literal(json.dumps(_complete(structure)))})"
        elif kind != "text":
            decimal = f"DECIMAL({18 if judged.digits <= 18 else 38}, {judged.decimals})"
            cell = f"nullif({cell}, '')::{_SQL_TYPES.get(kind, decimal)}"
        self.columns[key] = kind, judged, cell

    def write(self, file: IO[bytes], count: int, rows: bytes) -> None:
        """Add some whole rows to the file."""
        self.rows, self.longest = self.rows + count, max(self.longest, len(rows))
        file.write(rows)


def stage_tables(tables: Sequence[Table], file: IO[bytes]) -> Staged:
    """Tables that have the same columns and delimiter. Their rows are copied, with more at each end."""
    import numpy as np  # noqa: PLC0415

    names, first = tables[0].names, tables[0].body.document.source
    samples, skipped = (
        [ColumnSample() for _ in names],
        [np.array(list(t.skipped())) for t in tables],
    )
    for table, left_out in zip(tables, skipped, strict=True):
        for block in table.blocks():
            if wide := np.setdiff1d(block.wide, left_out).tolist():
                raise table.too_wide(table.row_at(int(wide[0])))
            kept = np.flatnonzero(~np.isin(block.starts, left_out))
            for column, sample in enumerate(samples):
                sample.add(
                    block.examples(column, sample.kept, kept) if sample.kept and len(kept) else ()
                )
    types = column_types(samples, usual_mark(table.body.document.source for table in tables))
    rewritten = {n: _converter(judged) for n, judged in enumerate(types) if not judged.plain}
    width, mark = len(names), tables[0].delimiter
    staged = Staged(
        width=width + 2 + len(rewritten), delimiter=mark, condition=f"c{width + 1} != '0'"
    )
    for n, (name, judged) in enumerate(zip(names, types, strict=True)):
        staged.add(name, judged, width + 2 + list(rewritten).index(n) if n in rewritten else n)
    staged.columns[SOURCE] = "text", ColumnType(), f"coalesce(c{width}, {literal(first)})"
    staged.add(LINE, ColumnType("integer"), width + 1)
    for table, left_out in zip(tables, skipped, strict=True):
        source = table.body.document.source
        own = _cell(None if source == first else source).replace("%", "%%")
        ending = (
            mark.join(["", own, "%d", *["%b"] * len(rewritten)]).encode(errors="replace") + b"\n"
        )
        for block in table.blocks():
            span = table.body.cut(int(block.starts[0]), int(block.starts[-1]) + 1)
            lines = (
                np.asarray(numbers)
                if not isinstance(numbers := span.numbers(), range)
                else np.arange(numbers.start, numbers.stop)
            )
            if len(lines) != len(block.starts):
                lines = lines[
                    line_ends(span).searchsorted(block.starts, "right").clip(max=len(lines) - 1)
                ]
            lines = (lines * ~np.isin(block.starts, left_out)).tolist()
            added = [
                [
                    convert(text).encode() if line else b""
                    for text, line in zip(block.texts(n), lines, strict=True)
                ]
                for n, convert in rewritten.items()
            ]
            rows = bytearray(block.data[: block.ends[-1, -1] + 1])
            np.frombuffer(rows, np.uint8)[block.ends[:, -1]] = 255  # No UTF-8 has this byte.
            template = bytes(rows).replace(b"%", b"%%").replace(b"\xff", ending)
            staged.write(
                file,
                len(lines),
                template
                % tuple(chain.from_iterable(zip(lines, *added, strict=True)) if added else lines),
            )
    return staged


def stage_records(
    records: Iterable[dict[Key, Any]],
    file: IO[bytes],
    scratch: Path,
    judge: "Judge",
    wanted: Collection[str] = (),
) -> Staged:
    """Any records. Keys that few of them have share one column, unless they are `wanted`."""
    with tempfile.TemporaryFile(dir=scratch) as spool:
        counts, sizes, total, records = Counter[Key](), [], 0, iter(records)
        while batch := list(islice(records, _BATCH)):
            check_cancelled()
            counts.update(chain.from_iterable(batch))
            sizes.append(spool.write(marshal.dumps(batch)))
            total += len(batch)
        ranked = enumerate(counts.most_common(_MOST_COLUMNS))
        common = {
            key for rank, (key, count) in ranked if rank < _ALWAYS_COLUMNS or count > total * _RARE
        }
        rare = {
            key: _own(key)
            for key in counts
            if key not in common and _own(key).casefold() not in wanted
        }
        keys = [key for key in counts if key not in rare] + [OTHER] * bool(rare) or [VALUE]

        def columns() -> Iterator[list[list[Any]]]:
            spool.seek(0)
            for batch in map(marshal.loads, map(spool.read, sizes)):
                check_cancelled()
                for record in batch if rare else ():
                    record[OTHER] = to_json(
                        {rare[key]: record[key] for key in record if key in rare}
                    )
                yield [[record.get(key) for record in batch] for key in keys]

        samples = {key: ValueSample() for key in keys}
        for values in columns():
            for sample, own in zip(samples.values(), values, strict=True):
                sample.add_values(own)
        staged, types = (
            Staged(
                width=len(keys) + 1,
                keeps_empty=True,
                rare=sorted(set(map(str.casefold, rare.values()))),
            ),
            judge(samples),
        )
        for place, (key, sample) in enumerate(samples.items()):
            staged.add(
                key,
                types[key],
                place,
                "json" if key == OTHER else sample.kind(types[key]),
                sample.structure,
            )
        writers = [_writer(samples[key], types[key]) for key in keys]
        for values in columns():
            cells = (map(write, own) for write, own in zip(writers, values, strict=True))
            staged.write(
                file,
                len(values[0]),
                "".join([",".join(row) + ",\n" for row in zip(*cells, strict=True)]).encode(
                    errors="replace"
                ),
            )
    return staged


Judge = Callable[[dict[Key, ValueSample]], dict[Key, ColumnType]]
"""Gives the type of each column."""


def _own(key: Key) -> str:
    return key if isinstance(key, str) else key[1]


def _converter(judged: ColumnType) -> Callable[[str], str]:
    """A function that gives a number or a date as SQL writes it."""

    @lru_cache(1 << 15)
    def convert(text: str) -> str:
        return "" if (value := judged.value(text)) is None else str(value)

    return convert


def _writer(sample: ValueSample, judged: ColumnType) -> Callable[[Any], str]:
    if sample.structure is not None:
        return lambda value: _cell(None if value is None else to_json(value))
    if judged.kind == "text":
        return lambda value: _cell(value if value is None or type(value) is str else to_json(value))
    convert = str if judged.plain else _converter(judged)
    return lambda value: (
        convert(value) if type(value) is str else repr(value) * (repr(value) not in _NO_NUMBERS)
    )


def _cell(text: str | None) -> str:
    return "" if text is None else '"' + text.replace('"', '""') + '"'


def _complete(structure: Any) -> Any:
    """With a type also for what was only ever null or empty."""
    if isinstance(structure, dict) and structure:
        return {key: _complete(item) for key, item in structure.items()}
    return [_complete(structure[0])] if isinstance(structure, list) else structure or "JSON"
