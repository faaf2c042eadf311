"""The columns of a log's events, staged for DuckDB."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np
import xxhash

from rlm_core import (
    LEVELS,
    LINE_BITS,
    ColumnType,
    Corpus,
    Document,
    Events,
    InputError,
    Key,
    Lines,
    Span,
    TableReading,
    TimeOptions,
    ValueSample,
    check_cancelled,
    event_fields,
    field_columns,
    in_years,
    line_ends,
    logs_in,
    on_one_clock,
    require_certain,
    value_types,
)

from .duckdb_tasks import literal
from .log_parts import reuse_parts
from .record_staging import stage_columns, stage_records
from .table_builder import LINE, SOURCE, Builder, Staged, quoted

_BATCH = 1 << 14
_FOUR_DIGITS = np.array([b"%04d" % number for number in range(10_000)]).view(np.uint32)


class LogRows:
    """The events of some documents, in the order of the text. Each method stages some columns."""

    def __init__(self, documents: Sequence[Document], options: TimeOptions) -> None:
        self._documents, self._options, self._corpus = documents, options, documents[0].corpus

    @cached_property
    def _logs(self) -> list[Events]:
        return [log for each in self._documents for log in logs_in(each, self._options)]

    @cached_property
    def _order(self) -> Any:
        """The sources of a timeline are read one by one."""
        if not any(each.entry.sources for each in self._documents):
            return slice(None)
        return np.concatenate([log.starts for log in self._logs]).argsort(kind="stable")

    def _joined(self, arrays: Iterable[Any]) -> Any:
        return np.concatenate(list(arrays))[self._order]

    def basics(self, builder: Builder) -> Staged:
        """Source, line, time and level, with the notes on the times. A time in doubt has a problem."""
        logs, judged = self._logs, ColumnType("timestamp")
        with TableReading().active() as reading:
            try:
                require_certain(logs)
                logs = on_one_clock(in_years(logs))
            except InputError as error:
                judged = ColumnType("timestamp", problem=str(error))
        if yearless := next((log for log in logs if not log.has_year and log.timed.any()), None):
            judged = replace(judged, unit=yearless.source)
        times = self._joined(log.times for log in logs)
        known, times = ~np.isnat(times), times.view(np.int64)
        zero = int(times[known].min()) - 1 if known.any() else 0
        columns = [
            self._joined(np.full(len(log), n + 1) for n, log in enumerate(logs)),
            self._joined(map(_line_numbers, logs)),
            np.where(known, times - zero, 0),
            self._joined(log.levels for log in logs),
        ]
        staged = Staged(builder.path, len(columns), notes=list(reading.time_notes))
        staged.add(SOURCE, ColumnType(), _item([log.source for log in logs], "c0"))
        staged.add(LINE, ColumnType("integer"), "c1")
        staged.add(
            ("meta", "time"), judged, f"make_timestamp(nullif(c2::BIGINT, 0) + {zero})", "text"
        )
        staged.columns["meta", "time"] = replace(staged.columns["meta", "time"], kind="timestamp")
        staged.add(("meta", "level"), ColumnType(), _item(list(filter(None, LEVELS)), "c3"))
        done = reuse_parts(builder, len(times), partial(_key_of, logs, zero, columns))
        for at in range(done, len(times), _BATCH):
            own = [column[at : at + _BATCH] for column in columns]
            staged.write(builder.file, len(own[0]), _csv(own))
        return staged

    def text(self, builder: Builder) -> Staged:
        """All the lines of each event."""
        starts, data = self._joined(log.starts for log in self._logs), self._corpus.data
        ends = self._joined(log.ends for log in self._logs)
        stretches = map(slice, starts.tolist(), ends.tolist())
        return _stage_texts("text", (data[each].decode() for each in stretches), builder)

    def templates(self, lines: Iterable[Lines], builder: Builder) -> Staged:
        """`lines` has the template of each line of the corpus."""
        whole = Span(self._corpus, 0, len(self._corpus.data))
        starts = self._joined(log.starts for log in self._logs)
        firsts = line_ends(whole).searchsorted(starts, "right").tolist()
        texts = [text for batch in lines for text in batch.texts]
        return _stage_texts("template", map(texts.__getitem__, firsts), builder)

    def fields(self, wanted: Sequence[str], builder: Builder) -> Staged:
        """The fields that the events state."""
        judge = partial(value_types, mark=".")
        records: Any = chain.from_iterable(map(event_fields, self._by_document()))
        return stage_records(records, builder, judge, wanted)

    def some_fields(self, names: Collection[str], builder: Builder) -> Staged:
        """The fields with these names, or none if their names or types depend on other fields."""

        def batches() -> Iterator[tuple[int, dict[str, list[Any]]]]:
            return (own for log in self._by_document() for own in field_columns(log, names))

        samples = defaultdict[Key, ValueSample](ValueSample)
        for _, columns in batches():
            for key, values in columns.items():
                samples[key].add_values(values)
        types, keys = value_types(samples), list(map(str, samples))
        spellings = {key.strip().casefold() for key in keys}
        if not keys or len(spellings) < len(keys) or any(each.option for each in types.values()):
            return stage_records((), builder, value_types)
        lists = ([own.get(key) or [None] * count for key in keys] for count, own in batches())
        return stage_columns(builder, samples, types, lists)

    def _by_document(self) -> list[Events]:
        """Each document with the starts of its events, whichever of its sources they are from."""
        starts = self._joined(log.starts for log in self._logs)
        return [replace(self._logs[0], document=each, starts=starts) for each in self._documents]


def _key_of(logs: Sequence[Events], zero: int, columns: Sequence[Any], start: int, end: int) -> str:
    """A hash of some rows of `basics`."""
    sources = [log.source for log in logs[: columns[0][start:end].max(initial=0)]]
    digest = xxhash.xxh3_128(ascii((sources, zero)).encode())
    for column in columns:
        digest.update(column[start:end])
    return digest.hexdigest()


def _line_numbers(log: Events) -> Any:
    corpus: Corpus = log.document.corpus
    if corpus.origins is None:
        return log.rows + 1
    return np.asarray(log.document.whole.numbers())[log.rows] % (1 << LINE_BITS)


def _item(texts: Sequence[str], place: str) -> str:
    """SQL for one of some texts, counted from 1. It is NULL for 0."""
    return f"([{', '.join(map(literal, texts))}])[{place}::BIGINT]"


def _csv(columns: Sequence[Any]) -> bytes:
    """Rows of numbers that are not negative, written four digits at a time."""
    cells = []
    for column in columns:
        rest, groups = column.astype(np.int64), []
        for _ in range(-(-len(str(rest.max())) // 4)):
            groups.append(_FOUR_DIGITS.take(rest - (rest := rest // 10_000) * 10_000))
        cells += [np.stack(groups[::-1], 1).view(np.uint8), np.full((len(rest), 1), 44, np.uint8)]
    cells[-1][:] = 10
    return np.hstack(cells).tobytes()


def _stage_texts(name: str, texts: Iterator[str], builder: Builder) -> Staged:
    """Line feeds are escaped: with one column, DuckDB's threads cannot tell where a row starts."""
    staged = Staged(builder.path, 1, keeps_empty=True)
    staged.add(("meta", name), ColumnType(), "replace(replace(c0, '\x1fn', '\n'), '\x1fe', '\x1f')")
    while batch := list(islice(texts, _BATCH // 8)):
        check_cancelled()
        rows = [quoted(text.replace("\x1f", "\x1fe").replace("\n", "\x1fn")) for text in batch]
        staged.write(builder.file, len(rows), "\n".join([*rows, ""]).encode())
    return staged
