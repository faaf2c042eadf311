"""Staging records that are Python values: JSON objects, lines and stored results."""

import marshal
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any

from pydantic_core import to_json as json_bytes

from rlm_core import ColumnType, Key, ValueSample, check_cancelled, to_json

from .table_builder import VALUE, Builder, Staged, converter, quoted

Judge = Callable[[dict[Key, ValueSample]], dict[Key, ColumnType]]
"""Gives the type of each column."""

_OTHER = ("meta", "other")
_BATCH, _ALWAYS_COLUMNS, _MOST_COLUMNS, _RARE = 1024, 100, 1000, 0.02


def stage_records(
    records: Iterable[dict[Key, Any]], builder: Builder, judge: Judge, wanted: Collection[str] = ()
) -> Staged:
    """Keys that few records have share one column, unless they are `wanted`."""
    with tempfile.TemporaryFile(dir=builder.folder) as spool:
        counts, sizes, total, records = Counter[Key](), [], 0, iter(records)
        while batch := list(islice(records, _BATCH)):
            check_cancelled()
            counts.update(chain.from_iterable(batch))
            sizes.append(spool.write(marshal.dumps(batch)))
            total += len(batch)

        def batches() -> Iterator[list[dict[Key, Any]]]:
            spool.seek(0)
            return map(marshal.loads, map(spool.read, sizes))

        respelled = _respelled(counts, batches)
        counts.update({first: counts.pop(key) for key, first in respelled.items()})
        rare = _rare(counts, total, wanted)
        keys = [key for key in counts if key not in rare] + [_OTHER] * bool(rare) or [VALUE]

        def columns() -> Iterator[list[list[Any]]]:
            for own in batches():
                check_cancelled()
                batch = own
                if respelled:
                    batch = [{respelled.get(k, k): v for k, v in r.items()} for r in own]
                for record in batch if rare else ():
                    record[_OTHER] = to_json(
                        {rare[key]: record[key] for key in record if key in rare}
                    )
                yield [list(map(dict.get, batch, repeat(key))) for key in keys]

        samples = {key: ValueSample() for key in keys}
        for values in columns():
            for sample, own in zip(samples.values(), values, strict=True):
                sample.add_values(own)
        staged = stage_columns(builder, samples, judge(samples), columns())
    staged.rare = sorted(set(map(str.casefold, rare.values())))
    return staged


def stage_columns(
    builder: Builder,
    samples: dict[Key, ValueSample],
    types: dict[Key, ColumnType],
    batches: Iterable[list[list[Any]]],
) -> Staged:
    """Each batch has a list of values for each of the columns in `samples`."""
    staged = Staged(builder.path, len(samples) + 1, keeps_empty=True)
    for place, (key, sample) in enumerate(samples.items()):
        kind = "json" if key == _OTHER else sample.kind(types[key])
        staged.add(key, types[key], f"c{place}", kind, sample.structure)
    writers = [_cell_writer(sample, types[key]) for key, sample in samples.items()]
    for columns in batches:
        cells = (write(values) for write, values in zip(writers, columns, strict=True))
        rows = ",\n".join([*map(",".join, zip(*cells, strict=True)), ""])
        staged.write(builder.file, len(columns[0]), rows.encode(errors="replace"))
    return staged


def _respelled(
    keys: Iterable[Key], batches: Callable[[], Iterable[list[dict[Key, Any]]]]
) -> dict[Key, Key]:
    """The keys that differ from an earlier one only in letter case, unless a record has both."""
    firsts: dict[str, str] = {}
    pairs = ((key, firsts.setdefault(key.casefold(), key)) for key in keys if isinstance(key, str))
    found: dict[Key, Key] = {key: first for key, first in pairs if key != first}
    records = chain.from_iterable(batches()) if found else ()
    clash = any(len({found.get(key, key) for key in record}) < len(record) for record in records)
    return {} if clash else found


def _rare(counts: Counter[Key], total: int, wanted: Collection[str]) -> dict[Key, str]:
    """The keys that get no column, with their names."""
    ranked = enumerate(counts.most_common(_MOST_COLUMNS))
    common = {
        key for rank, (key, count) in ranked if rank < _ALWAYS_COLUMNS or count > total * _RARE
    }
    names = {key: key if isinstance(key, str) else key[1] for key in counts if key not in common}
    return {key: name for key, name in names.items() if name.casefold() not in wanted}


def _cell_writer(sample: ValueSample, judged: ColumnType) -> Callable[[list[Any]], Iterable[str]]:
    """A function that gives the cells for some of a column's values."""

    def numbers(values: list[Any]) -> list[str]:
        return json_bytes(values, inf_nan_mode="null")[1:-1].decode().replace("null", "").split(",")

    def texts(values: list[Any]) -> Iterable[str]:
        """One that recurs is converted only once."""
        convert = quoted if judged.kind == "text" else as_sql
        cells = {text: "" if text is None else convert(text) for text in set(values)}
        return map(cells.__getitem__, values)

    as_sql = str if judged.plain else converter(judged)
    if sample.kinds == {str}:
        return texts
    if sample.structure is not None:
        return lambda values: ["" if value is None else quoted(to_json(value)) for value in values]
    if judged.kind == "text":
        return lambda values: [
            quoted(v if type(v) is str or v is None else to_json(v)) for v in values
        ]
    if str in sample.kinds:
        return lambda values: [
            as_sql(v) if type(v) is str else numbers([v])[0] if v is not None else ""
            for v in values
        ]
    return numbers
