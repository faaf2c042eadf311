"""The `sort` transform."""

from array import array
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

from rlm_core import (
    ROWS,
    Corpus,
    DateOrder,
    Document,
    InputError,
    LimitError,
    Lines,
    Seconds,
    TimeField,
    TimeOptions,
    Year,
    Zone,
)

from .fields import column_of, unknown
from .options import TIMEOUT
from .record_batches import Section, Units, sections
from .sort_keys import Keys

MOST_BYTES = 500_000_000
MOST_LINES = 10_000_000

_BATCH = 8192


def sort(  # noqa: PLR0913
    corpus: Corpus,
    /,
    *,
    key: str | None = None,
    numeric: bool = False,
    reverse: bool = False,
    ignore_case: bool = False,
    by_line: bool = False,
    timeout: Seconds = TIMEOUT,
    zone: Zone = None,
    time_field: TimeField = None,
    date_order: DateOrder = None,
    year: Year = None,
) -> Iterator[Lines]:
    """Sort lines, rows, JSON items or log events, by a column, a field, a pattern's match or time.

    `key` is a column, a JSON field, `time` or a pattern. Numbers and dates are sorted by value, and
    other text by code point. `numeric` compares the first number in the key. Equal keys keep their
    order, and records without the key come last. A table keeps its header and loses its totals.
    """
    if key == "time" and not by_line and not _has_own_time(corpus):
        from rlm_core import in_time_order  # noqa: PLC0415

        options = TimeOptions(zone, time_field, date_order, year)
        yield from in_time_order(corpus, options, reverse=reverse)
        return
    size, count = corpus.whole.size, corpus.whole.line_count
    if size > MOST_BYTES or count > MOST_LINES:
        raise LimitError(
            f"Sorting is done in memory, on at most {MOST_BYTES:,} bytes and {MOST_LINES:,} lines. "
            f"This context has {size:,} bytes and {count:,} lines. Filter it, or select fields, first."
        )
    keys, piles = Keys(key, numeric, ignore_case, timeout), dict[Hashable, _Pile]()
    for section in sections(corpus, by_line):
        table = section.table
        shape = table and (table.dialect, *map(str.casefold, table.columns))
        piles.setdefault(shape, _Pile(section)).add(section, keys)
    compared = [
        keys.comparable(
            pile.keys,
            pile.first.documents[0].source if pile.first.kind in ("table", "jsonl") else None,
        )
        for pile in piles.values()
    ]
    if any(compared) and all(value is None for values in compared for value in values):
        if key and keys.fields and not any(any(pile.keys) for pile in piles.values()):
            raise unknown("No record has the field", key, keys.fields)
        wanted = f"the key '{key}'"
        if numeric:
            wanted = f"a number in {wanted}" if key else "a number"
        raise InputError(
            f"No line has {wanted}, so there is nothing to sort by. Check the options."
        )
    for pile, values in zip(piles.values(), compared, strict=True):
        yield from pile.lines(_order(values, reverse))


def _has_own_time(corpus: Corpus) -> bool:
    """Whether the context is of tables and JSON that each have a column or a key called `time`."""
    return all(
        column_of(section.table, "time") is not None
        if section.table
        else section.kind == "jsonl" and '"time"' in section.documents[0].whole.head(1 << 16).text
        for section in sections(corpus)
    )


def _order(keys: Any, reverse: bool) -> list[int]:
    """Equal keys keep their order, and units without one come last, in either direction."""
    keyed = [index for index, key in enumerate(keys) if key is not None]
    keyed.sort(key=keys.__getitem__, reverse=reverse)
    return keyed + [index for index, key in enumerate(keys) if key is None]


@dataclass
class _Pile:
    """Units that are sorted together: the rows of tables with one header, or all that is no table."""

    first: Section
    tops: list[Lines] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    keys: list[str | None] = field(default_factory=list)
    numbers: "array[int]" = field(default_factory=lambda: array("q"))
    owners: "array[int]" = field(default_factory=lambda: array("l"))
    sources: list[tuple[Document, str]] = field(default_factory=list)

    def add(self, section: Section, keys: Keys) -> None:
        if section is self.first or not section.table:
            self.tops.append(section.top())
        for units, found in keys.of(section):
            if not self.sources or self.sources[-1][0] is not units.document:
                self.sources.append((units.document, section.kind))
            self.texts += units.texts
            self.keys += found
            self.numbers.extend(units.numbers)
            self.owners.extend([len(self.sources) - 1] * len(found))

    def lines(self, order: list[int]) -> Iterator[Lines]:
        yield from self.tops
        opened = bool(self.tops[0].texts)
        for owner, run in groupby(order, self.owners.__getitem__):
            document, kind = self.sources[owner]
            while batch := list(islice(run, _BATCH)):
                units = Units(
                    document, [self.texts[i] for i in batch], [self.numbers[i] for i in batch]
                )
                yield units.lines(ROWS if self.first.table and opened else kind)
                opened = True
