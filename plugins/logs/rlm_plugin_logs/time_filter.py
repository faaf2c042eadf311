"""The time filter."""

import re
from array import array
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from operator import methodcaller
from typing import Annotated, Literal, NamedTuple

from rlm_core import Corpus, Document, Hits, InputError, about, numbered, time_reader

Order = Literal["dmy", "mdy", "ymd"]
DateOrder = Annotated[Order | None, about("How to read ambiguous dates such as 01/02/24")]
Reader = Callable[[str], datetime | None]

_BOUND = (
    r"(?:(?P<date>\d{4}[-/]\d\d[-/]\d\d)(?:[T ]+|$))?"
    r"(?:(?P<clock>\d\d?:\d\d(?P<seconds>:\d\d(?:[.,](?P<fraction>\d{1,6})\d*)?)?)"
    r" ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?"
)
_HELP = (
    "Write a range such as '2024-03-01 10:00..2024-03-01 11:30', '2024-03-01..', '..2024-03-01' "
    "or '10:00..11:30', with the year first."
)
_TICK, _DAY, _HALF_YEAR = timedelta(microseconds=1), timedelta(days=1), timedelta(days=183)
# A leap year, in which days are compared when a log does not write its year.
_ANY_YEAR = 2000


class _Bound(NamedTuple):
    """The first and last instant of the day, minute or second that one end of a range names."""

    first: datetime
    last: datetime
    dated: bool


_Range = tuple[_Bound | None, _Bound | None]  # None is an open end.


def _range_test(bounds: _Range, dated: bool, middle: datetime | None) -> Callable[[datetime], bool]:
    """Whether a time is in a range, both ends included. Without a date, a range recurs every day.

    `middle` is the middle of a log that has no years.
    """
    since, until = bounds
    start, end = since.first if since else datetime.min, until.last if until else datetime.max
    if dated and middle is None:
        return lambda time: start <= time <= end
    if dated and since and until and end - start >= 365 * _DAY:
        return lambda _: True
    # Times are compared in one year, or without a date on one day.
    key = methodcaller("replace", _ANY_YEAR) if dated else methodcaller("replace", _ANY_YEAR, 1, 1)
    low, high = key(start), key(end)
    if dated and middle:  # An open end reaches to the far side of the log's year.
        far = key(middle + _HALF_YEAR)
        low, high = low if since else far, high if until else far
    if low <= high:
        return lambda time: low <= key(time) <= high
    return lambda time: not high < key(time) < low  # Over midnight, or New Year.


def time(corpus: Corpus, query: str, /, *, date_order: DateOrder = None) -> Iterator[Hits]:
    """Match log events in a time range, such as 2024-03-01 10:00..11:30 or 10:00..11:30."""
    bounds, stamped = _parse_range(query), False
    dated = any(bound.dated for bound in bounds if bound)
    for document in corpus.documents():
        if (reader := time_reader(document)) is None:
            continue
        stamped = True
        if dated and not reader.has_date:
            raise InputError(
                f"{document.source} has times of day but no dates. Give a range such as "
                "10:00..11:30, or leave the file out with `glob`."
            )
        if dated and len(reader.orders) > 1:
            reader = reader.narrowed(text for lines in numbered(document) for text in lines.texts)
            if date_order not in reader.orders:
                _require_agreement(document, reader.readings())
        readings = reader.readings()
        read = readings[date_order] if date_order and date_order in readings else reader
        middle = None if reader.has_year else _middle(document, read)
        yield from _hits(document, read, _range_test(bounds, dated, middle))
    if not stamped:
        raise InputError(
            "No timestamps were found in this text, so it cannot be filtered by time. If it has "
            "them in an unusual format, use the regex filter."
        )


def _middle(document: Document, read: Reader) -> datetime:
    """The day half-way through a log without years, which may run over New Year."""
    whole, year = document.whole, 2 * _HALF_YEAR
    heads = (block.head(1000).text for block in whole.blocks(whole.size // 500 + 1))
    times = [time for head in heads if (time := read(head.partition("\n")[0]))]
    batches = [(later - earlier) % year for earlier, later in pairwise(times)]
    # Each step is taken the short way round the year, so the log may run in either direction.
    walk = [
        timedelta(),
        *accumulate(step if step < _HALF_YEAR else step - year for step in batches),
    ]
    return times[0] + (min(walk) + max(walk)) / 2 if times else datetime(_ANY_YEAR, 7, 1)


def _hits(document: Document, read: Reader, in_range: Callable[[datetime], bool]) -> Iterator[Hits]:
    """A line without a stamp goes with the last line that had one."""
    inside = False
    for block in document.whole.blocks():
        offsets, offset = array("q"), block.start
        for line in bytes(block.view).removesuffix(b"\n").split(b"\n"):
            if stamp := read(line.decode()):
                inside = in_range(stamp)
            if inside:
                offsets.append(offset)
            offset += len(line) + 1
        if offsets:
            yield Hits(offsets)


def _require_agreement(document: Document, readings: Mapping[Order, Reader]) -> None:
    for lines in numbered(document):
        for text, number in zip(lines.texts, lines.numbers, strict=True):
            times = {order: time for order, read in readings.items() if (time := read(text))}
            if len(set(times.values())) > 1:
                choices = " or ".join(f"{time:%Y-%m-%d} ({order})" for order, time in times.items())
                raise InputError(
                    f"The date on line {number} of {document.source} could be {choices}, and no "
                    f"other line settles it. Set the option date_order to {' or '.join(times)}."
                )


def _parse_range(query: str) -> _Range:
    ends = [end.strip() for end in query.split("..")]
    if len(ends) > 2 or not any(ends):
        raise InputError(f"{query!r} is not a time range. {_HELP}")
    start = _parse_bound(ends[0]) if ends[0] else None
    # In "2024-03-01 10:00..11:30" the end takes the start's date.
    day = ends[0][:10] if start and start.dated else None
    end = _parse_bound(ends[-1], day) if ends[-1] else None
    if start and end and start.dated != end.dated:
        raise InputError(f"The end of {query!r} has a date, so its start needs one. {_HELP}")
    if start and end and start.dated and end.last < start.first:
        raise InputError(f"{query!r} ends before it starts. Put the earlier time first.")
    return start, end


def _parse_bound(text: str, day: str | None = None) -> _Bound:
    if not (match := re.fullmatch(_BOUND, text)):
        raise InputError(f"{text!r} is not a date or a time of day. {_HELP}")
    day, clock = match["date"] or day, re.sub(r"^\d:", r"0\g<0>", match["clock"] or "00:00")
    size = timedelta(seconds=1 if match["seconds"] else 60) if match["clock"] else _DAY
    size /= 10 ** len(match["fraction"] or "")
    try:
        date = (day or f"{_ANY_YEAR}-01-01").replace("/", "-")
        first = datetime.fromisoformat(f"{date}T{clock}{match['zone'] or ''}")
        first = first.astimezone(UTC).replace(tzinfo=None) if first.tzinfo else first
        return _Bound(first, first + (size - _TICK), day is not None)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{text!r} is not a valid date or time: {error}. {_HELP}") from None
