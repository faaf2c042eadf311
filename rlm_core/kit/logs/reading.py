"""Reading the events of a log, a table or JSON."""

import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from ...errors import InputError
from ...text.corpus import Corpus, Document, Span
from ..formats.byte_words import Array
from ..formats.content_types import content_type
from ..formats.json_records import json_records
from ..formats.log_formats import (
    BUILT_IN,
    LEVEL_KEYS,
    LEVELS,
    TIME_KEYS,
    LogFormat,
    added_formats,
    keyed_formats,
    level_of,
)
from ..formats.records import has_gaps
from ..formats.tables import Table, table_of
from ..line_offsets import line_ends
from .boundaries import event_levels, event_starts, stamped_lines
from .calendar import NO_TIME, Times, last_where, times_of
from .line_pattern import BLANK, FORMATTED, LIKELY_STAMPED
from .model import FACTS, Events
from .options import TimeOptions
from .scanning import scan
from .stamps import NO_ZONE, Stamps
from .table_times import cell_stamps, time_column
from .time_fields import Choice, json_time_keys

_BATCH = 8192


def read_events(document: Document, options: TimeOptions) -> Events:
    """The events of a document that has one source."""
    whole, kind = document.whole, content_type(document)
    if not whole.size:
        return _bare(document, [], options)
    if kind == "table" and (table := table_of(document)):
        return _of_table(document, table, options)
    if kind == "json" and not has_gaps(whole):
        with suppress(InputError):  # What is no valid JSON may still be a log.
            return _of_records(document, list(json_records(whole)), options)
    return _of_lines(document, kind, options)


def _of_lines(document: Document, kind: str, options: TimeOptions) -> Events:
    whole = document.whole
    formats, choice = _formats(whole, options.time_field)
    lines = scan(whole, formats)
    if kind != "jsonl":  # JSON with no level and no message may be part of the message above it.
        is_json = lines.kinds == FORMATTED + len(added_formats())
        lines.kinds[is_json & ~lines.stated & (lines.messages == 0)] = LIKELY_STAMPED
    stamped = stamped_lines(lines, is_log=kind == "log")
    found = times_of(Stamps(lines.styles * stamped, *lines[-3:]), options.date_order)
    stamped &= ~np.isnat(found.values)
    since = np.zeros(len(stamped), np.int8)
    if whole.corpus.origins is not None:  # A filter may have taken an event's first line away.
        steps = np.diff(np.asarray(whole.numbers()), prepend=-1)
        since = np.maximum(last_where((steps < 0) | (steps > 1)), 0)
    bounds = np.flatnonzero(np.append(event_starts(lines, stamped, since), True))
    rows, stops = bounds[:-1], bounds[1:]
    levels, stated = event_levels(lines, stamped, rows)
    edges, messages = np.append(whole.start, lines.ends), lines.messages[rows]
    filled, offsets = lines.kinds != BLANK, lines.offsets
    del lines  # Its other columns would double the peak of memory.
    # An event without a stamp takes the last one, unless it is a record.
    last = rows if kind == "jsonl" else last_where(stamped)[rows]
    untimed = ~stamped[last] | (last < since[rows])
    times, offsets = found.values[last], offsets[last]
    times[untimed], offsets[untimed] = NO_TIME, NO_ZONE
    found, starts = found._replace(values=times), edges[rows]
    messages[messages >= edges[1:][rows] - starts - 1] = 0
    ends = edges[1:][np.append(np.int32(0), last_where(filled))[stops]]
    ends -= 1
    log = Events(document, starts, ends, rows, stops, times, offsets, levels, stated, messages)
    return _described(log, found, edges, choice, options)


def _formats(whole: Span, wanted: str | None) -> tuple[tuple[LogFormat, ...], Choice]:
    """Every format to try, with the keys under which this text has its times."""
    choice, data = json_time_keys(whole, wanted), whole.corpus.data
    if wanted and not choice.names and data.find(f"{wanted}=".encode(), *whole[1:]) >= 0:
        choice = Choice([wanted])
    keys = [re.escape(name).replace("\\\n", "\n") for name in (choice.day, *choice.names)]
    if not wanted or wanted.lower() not in (
        name.replace("\n", ".").lower() for name in choice.names
    ):
        keys += [f"(?i:{TIME_KEYS.replace(' ', '|')})"]
    return (*added_formats(), *keyed_formats(keys[1:], keys[0]), *BUILT_IN), choice


def _described(
    log: Events, found: Times, starts: Array, choice: Choice, options: TimeOptions
) -> Events:
    """With what is known of its times. `starts` has the offset of each of those that were `found`."""
    doubt = choice.doubt
    if found.doubt and not doubt:
        place, dates = found.doubt
        line = Span(log.document.corpus, int(starts[place]), int(starts[place])).line
        readings = " or ".join(f"{date} ({order})" for order, date in dates.items())
        doubt = (
            f"The date on line {line} of {log.source} could be {readings}, and no other line settles "
            f"it. Set the option date_order to {' or '.join(dates)}."
        )
    return replace(
        log,
        has_year=found.has_year,
        has_date=found.has_date,
        time_field=str(choice).replace("\n", "."),
        doubt=doubt,
        options=options,
    )


def _bare(document: Document, extents: Sequence[int], options: TimeOptions) -> Events:
    """An event with no time and no level for each pair of offsets."""
    starts, ends = np.array(extents, np.int64).reshape(-1, 2).T
    edges, count = line_ends(document.whole), len(starts)
    rows, stops = edges.searchsorted(starts, "right"), edges.searchsorted(ends - 1, "right") + 1
    times, offsets = np.full(count, NO_TIME), np.full(count, NO_ZONE, np.int16)
    levels, messages = np.zeros(count, np.int8), np.zeros(count, np.int16)
    columns = starts, ends, rows, stops, times, offsets, levels, levels > 0, messages
    return Events(document, *columns, options=options)


def _of_records(document: Document, spans: Sequence[Span], options: TimeOptions) -> Events:
    """Records of any extent, each read as if it were one line."""
    log = _bare(document, [edge for span in spans for edge in span[1:]], options)
    if not spans:
        return log
    text = "".join(re.sub(r"\s*\n\s*", " ", span.text) + "\n" for span in spans)
    flat = _of_lines(next(Corpus.of(text, document.source).documents()), "jsonl", options)
    for name in ("times", "offsets", "levels", "stated"):
        getattr(log, name)[flat.rows] = getattr(flat, name)
    facts = {name: getattr(flat, name) for name in FACTS}
    return replace(log, **facts)


def _of_table(document: Document, table: Table, options: TimeOptions) -> Events:
    choice, order = time_column(table, options)
    if not choice.names:
        return _of_records(document, [row for row, _ in table.rows(every=True)], options)
    wanted = [table.names.index(name) for name in filter(None, [choice.day, choice.names[0]])]
    level = next((n for n, name in enumerate(table.names) if re.fullmatch(LEVEL_KEYS, name)), None)
    rows, edges, batches, levels = table.rows(every=True), array("q"), [], array("b")
    code = cache(lambda text: LEVELS.index(level_of(text, {})) if text else 0)
    while batch := list(islice(rows, _BATCH)):
        edges.extend(edge for row, _ in batch for edge in row[1:])
        texts = [" ".join([cells[n].strip() for n in wanted]) for _, cells in batch]
        batches.append(cell_stamps(texts, order))
        levels.extend(0 if level is None else code(cells[level].strip()) for _, cells in batch)
    stamps = Stamps(*map(np.concatenate, zip(*batches or [cell_stamps([], order)], strict=True)))
    log, found = _bare(document, edges, options), times_of(stamps, order or options.date_order)
    log.levels[:] = levels
    offsets = np.where(np.isnat(found.values), np.int16(NO_ZONE), stamps.offsets)
    log = replace(log, times=found.values, offsets=offsets, stated=log.levels > 0)
    return _described(log, found, log.starts, choice, options)
