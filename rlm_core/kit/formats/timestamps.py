"""Finding out how a document writes its timestamps.

Times are naive. One written with an offset is converted to UTC. One written without a year is in
the year 1904, and one without a date is on 1 January of that year.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from ...text.corpus import Document, Span
from .tables import table_of
from .timestamp_formats import FORMATS, NO_YEAR, Order, date_orders, parse_time, pattern

_WINDOW, _SAMPLE_LINES, _SEARCH_LIMIT, _END_BYTES = 8192, 12, 200, 1 << 18
_MAY_HAVE_TIME = r"\d(?::\d\d|\d{5}|[-/.]\d\d?[-/.]\d|[-/ ][A-Z][a-z]+[-/ ]\d|, \d{4})"
# What may stand before a stamp that opens its line: colours, a priority, a level, a bracket.
_PREFIX = r"(?:\x1b\[[\d;]*m|<\d+>(?:1 )?|\[?[A-Z]{1,8} *\]?[:,]? +)?[\[(\"]?"
_TIME_NAMES = (
    r"(?i)\W*(?:time_?stamp|ts|t|date[ _]?time|time|date|__realtime_timestamp)$",
    r"(?i:time|date|created|logged)|(?:_at|[a-z]At|_ts)$",
)

Field = Callable[[str], str]


@dataclass(frozen=True)
class TimeReader:
    """Call it with a line for that line's time, or None if the line has no stamp.

    `orders` has the ways to read dates such as 01/02/24 that the values seen so far allow. With
    more than one, the first is used, and is a guess.
    """

    finders: tuple[Callable[[str], re.Match[str] | None], ...]
    orders: tuple[Order, ...] = ("mdy",)
    has_year: bool = True
    has_date: bool = True

    def __call__(self, line: str) -> datetime | None:
        """The line's time."""
        for find in self.finders:
            if (match := find(line)) and (time := parse_time(match, self.orders[0])):
                return time
        return None

    def narrowed(self, lines: Iterable[str]) -> "TimeReader":
        """This reader without the orders that these lines rule out. It reads no more than needed."""
        orders = self.orders
        for match in (find(line) for line in lines for find in self.finders):
            if len(orders) == 1:
                break
            if match and "a" in match.re.groupindex:
                allowed = date_orders(match)
                orders = tuple(order for order in orders if order in allowed) or orders
        return replace(self, orders=orders)

    def readings(self) -> "dict[Order, TimeReader]":
        """A reader for each order that is still possible."""
        return {order: replace(self, orders=(order,)) for order in self.orders}


def time_reader(document: Document) -> TimeReader | None:
    """A function from a line to its time, in the format that this document uses, if it has one."""
    lines = _sample(document.whole)
    if not re.search(_MAY_HAVE_TIME, "\n".join(lines)):
        return None
    for field in _time_fields(document, lines):
        if reader := _build_reader(lines, field):
            return reader
    return _build_reader(lines, None)


def time_span(document: Document) -> tuple[datetime, datetime] | None:
    """The times of a document's first and last stamped lines, read from its two ends.

    None also where the values there leave open whether the day or the month comes first.
    """
    reader = time_reader(document)
    return first_and_last_time(document.whole, reader) if reader else None


def first_and_last_time(whole: Span, reader: TimeReader) -> tuple[datetime, datetime] | None:
    """Like `time_span`, for a caller that already has the document's reader."""
    head, tail = (
        _lines(whole, whole.start, _END_BYTES),
        _lines(whole, whole.end - _END_BYTES, _END_BYTES),
    )
    spans = {
        (next(filter(None, map(read, head)), None), next(filter(None, map(read, tail[::-1])), None))
        for read in reader.narrowed(head + tail).readings().values()
    }
    first, last = spans.pop()
    return (first, last) if first and last and not spans else None


def _lines(whole: Span, start: int, size: int) -> list[str]:
    """The lines that begin in a stretch of a document; the last may be cut short."""
    return whole.cut(start, start + size).text.split("\n")[start > whole.start :]


def _sample(whole: Span) -> list[str]:
    """Some lines from the start, and from further places the larger a document is."""
    places = min(whole.size // _WINDOW + 1, 8)
    sample: list[str] = []
    for place in range(places):
        lines = _lines(whole, whole.start + whole.size * place // places, _WINDOW)
        # Indented lines are mostly stack traces, which would crowd out the events.
        unindented = [line for line in lines if line[:1].strip()] or list(filter(str.strip, lines))
        if len(unindented) > _SAMPLE_LINES:
            unindented = unindented[:4] + unindented[4 :: len(unindented) // (_SAMPLE_LINES - 4)]
        sample += unindented
    return sample


def _time_fields(document: Document, lines: list[str]) -> Iterator[Field]:
    """Ways to take a named time field out of a JSON line or a table's row, the likeliest first."""
    if record := next(filter(None, map(_json_object, lines)), None):
        for key in _time_names(record):
            finder = re.compile(rf'"{re.escape(key)}"\s*:\s*"?([^"}}]*)')
            yield partial(_json_value, key, finder)
    elif re.search("[,;|\t]", "".join(lines[:4])) and (table := table_of(document)):
        columns = [column.strip() for column in table.columns]
        lower = [column.lower() for column in columns]
        if "date" in lower and "time" in lower:
            yield partial(_cells, table.delimiter, (lower.index("date"), lower.index("time")))
        for name in _time_names(columns):
            yield partial(_cells, table.delimiter, (columns.index(name),))


def _time_names(names: Iterable[str]) -> list[str]:
    exact, loose = _TIME_NAMES
    found = [name for name in names if re.match(exact, name) or re.search(loose, name)]
    return sorted(found, key=lambda name: (not re.match(exact, name), name.lower() == "date"))


def _json_object(line: str) -> dict[str, object]:
    try:
        return dict(json.loads(line)) if line.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def _json_value(key: str, finder: re.Pattern[str], line: str) -> str:
    values = finder.findall(line)
    if len(values) > 1:  # A nested object has the same key.
        return str(_json_object(line).get(key, ""))
    return values[0].replace("\\/", "/") if values else ""


def _cells(delimiter: str, columns: tuple[int, ...], line: str) -> str:
    try:
        cells = next(csv.reader([line], delimiter=delimiter)) if '"' in line else None
        return " ".join((cells or line.split(delimiter))[n].strip() for n in columns)
    except (IndexError, csv.Error):
        return ""


def _build_reader(lines: list[str], field: Field | None) -> TimeReader | None:
    """A reader for the formats in which enough of these lines, or of their fields, are stamped."""
    found = _stamps(map(field, lines) if field else lines)
    finders, times = [], []
    for name, count in Counter(name for name, _ in found).most_common(3):
        matches = [match for own, match in found if own == name]
        opening = [m for m in matches if re.fullmatch(_PREFIX, m.string[: m.start()])]
        # A bare date or number is a stamp only if most lines have one; so is a stamp in mid-line.
        sure = [m for m in opening if m.groupdict().get("H") or "." in (m["f"] or "")]
        opens = len(sure) > 1 or any(m.string == lines[0] for m in sure)
        if not opens and count * 2 < len(lines) + (not opening) and not (field and count > 1):
            continue
        if name == "numeric" and not opening and not field and not any(m["H"] for m in matches):
            continue  # Version numbers look the same.
        anchored = len(opening) * 2 >= count and (count - len(opening)) * 4 < len(lines)
        finders.append(_finder(name, field, anchored=anchored))
        times.append((name, matches[0]))
    if not finders:
        return None
    numeric = [date_orders(match) for name, match in times if name == "numeric"]
    reader = TimeReader(tuple(finders), numeric[0] if numeric else ("mdy",)).narrowed(lines)
    year = getattr(parse_time(times[0][1]), "year", None)
    return replace(reader, has_year=year != NO_YEAR, has_date=times[0][0] != "clock")


def _stamps(texts: Iterable[str]) -> list[tuple[str, re.Match[str]]]:
    """The first stamp of each text that has one, with the name of its format."""
    found: list[tuple[str, re.Match[str]]] = []
    for text in texts:
        if found and (again := pattern(found[-1][0]).match(text)) and _is_time(again):
            found.append((found[-1][0], again))
        elif re.search(_MAY_HAVE_TIME, text[:_SEARCH_LIMIT]) and (first := _first_stamp(text)):
            found.append(first)
    return found


def _first_stamp(text: str) -> tuple[str, re.Match[str]] | None:
    best = None
    for name in FORMATS:
        if (match := pattern(name).search(text, 0, _SEARCH_LIMIT)) and _is_time(match):
            # A number in mid-line is more likely an id, if the line has anything better.
            place = _SEARCH_LIMIT if name == "epoch" and match.start() > 2 else match.start()
            if best is None or place < best[0]:
                best = place, name, match
            if place == 0:
                break
    return best[1:] if best else None


def _is_time(match: re.Match[str]) -> bool:
    return bool(date_orders(match) if "a" in match.re.groupindex else parse_time(match))


def _finder(
    name: str, field: Field | None, *, anchored: bool
) -> Callable[[str], re.Match[str] | None]:
    """Where stamps open their lines, a time in the middle of a continuation line is not one."""
    stamp = pattern(name)
    if field:
        return lambda line: stamp.search(field(line), 0, _SEARCH_LIMIT)
    if anchored:
        return re.compile(f" ?{_PREFIX}{stamp.pattern}").match
    return lambda line: stamp.search(line, 0, _SEARCH_LIMIT)
