"""The time of each row of a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..formats.column_types import ColumnSample, column_types
from ..formats.dates import read_date
from ..formats.table_options import current_reading
from ..formats.tables import Table
from .options import TimeOptions
from .stamps import DATED, NO_ZONE, Stamps, stamps_of
from .time_fields import Choice, choose, has_times

_COMPARED = 50


def time_column(table: Table, options: TimeOptions) -> tuple[Choice, str]:
    """The column with the rows' time, and the order of its dates if the table settles that."""
    samples, first = [ColumnSample() for _ in table.names], list[list[str]]()
    for block in table.blocks():
        first = first or [list(block.texts(n, slice(_COMPARED))) for n in range(len(samples))]
        block.add_to(samples)
    with replace(current_reading(), date_order=options.date_order).active():
        types = dict(zip(table.names, column_types(samples), strict=True))
    fields = {}
    for name, sample, texts in zip(table.names, samples, first, strict=False):
        examples = list(sample.texts.values())[:_COMPARED]
        if sample.mostly() == "dates" or has_times(name, examples):
            fields[name] = texts if any(texts) else [*examples, *texts][: len(texts)]
    choice = choose(fields, options.time_field, table.body.document.source)
    judged = types.get(choice.day or next(iter(choice.names), ""))
    return choice, judged.notation if judged and judged.kind in ("date", "timestamp") else ""


def cell_stamps(texts: Sequence[str], order: str) -> Stamps:
    """The stamp in each cell. Those that are not written as in a log go to the table reader."""
    stamps = stamps_of(texts)
    for place in np.flatnonzero((stamps.styles != DATED) | (stamps.times == 0)).tolist():
        readings = read_date(texts[place].strip())
        agreed = len(set(readings.values())) == 1
        if time := readings.get(order) or (next(iter(readings.values())) if agreed else None):
            offset = time.utcoffset()
            midnight = time.replace(hour=0, minute=0, second=0, microsecond=0)
            stamps.styles[place] = DATED
            stamps.dates[place] = time.year * 10_000 + time.month * 100 + time.day
            stamps.times[place] = (time - midnight) // time.resolution
            stamps.offsets[place] = NO_ZONE if offset is None else offset.total_seconds() // 60
    return stamps
