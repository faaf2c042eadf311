"""The time filter."""

import re
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from typing import Annotated, Literal, NamedTuple

from rlm_core import Corpus, Document, Hits, InputError, about, numbered, time_reader

Order = Literal["dmy", "mdy", "ymd"]
DateOrder = Annotated[Order | None, about("For dates such as 01/02/24 that could be either")]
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


@dataclass(frozen=True)
class _Period:
    """Both ends are included. Without a date it recurs every day; None is an open end."""

    start: datetime | None
    end: datetime | None
    dated: bool

    def test(self, middle: datetime | None) -> Callable[[datetime], bool]:
        """Whether a time is in the period. `middle` is the middle of a log that has no years."""
        start, end = self.start or datetime.min, self.end or datetime.max
        if self.dated and middle is None:
            return lambda time: start <= time <= end
        if self.dated and self.start and self.end and end - start >= 365 * _DAY:
            return lambda _: True
        key = _in_any_year if self.dated else _on_any_day
        low, high = key(start), key(end)
        if self.dated and middle:  # An open end reaches to the far side of the log's year.
            far = key(middle + _HALF_YEAR)
            low, high = low if self.start else far, high if self.end else far
        if low <= high:
            return lambda time: low <= key(time) <= high
        return lambda time: not high < key(time) < low  # Over midnight, or New Year.


def _in_any_year(time: datetime) -> datetime:
    return time.replace(year=_ANY_YEAR)


def _on_any_day(time: datetime) -> datetime:
    return time.replace(_ANY_YEAR, 1, 1)


def time(corpus: Corpus, query: str, /, *, date_order: DateOrder = None) -> Iterator[Hits]:
    """Events in a range of time, such as 2024-03-01 10:00..11:30, 2024-03-01.. or 10:00..11:30."""
    period, stamped = _period(query), False
    for document in corpus.documents():
        if (reader := time_reader(document)) is None:
            continue
        stamped = True
        if period.dated and not reader.has_date:
            raise InputError(
                f"{document.source} has times of day but no dates. Give a range such as "
                "10:00..11:30, or leave the file out with `glob`."
            )
        if period.dated and len(reader.orders) > 1:
            reader = reader.narrowed(_lines(document))
            if date_order not in reader.orders:
                _require_agreement(document, reader.readings())
        readings = reader.readings()
        read = readings[date_order] if date_order and date_order in readings else reader
        yield from _hits(
            document, read, period.test(None if reader.has_year else _middle(document, read))
        )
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
    steps = [(later - earlier) % year for earlier, later in pairwise(times)]
    # Each step is taken the short way round the year, so the log may run in either direction.
    walk = [timedelta(), *accumulate(step if step < _HALF_YEAR else step - year for step in steps)]
    return times[0] + (min(walk) + max(walk)) / 2 if times else datetime(_ANY_YEAR, 7, 1)


def _hits(document: Document, read: Reader, holds: Callable[[datetime], bool]) -> Iterator[Hits]:
    """A line without a stamp goes with the last line that had one."""
    inside = False
    for block in document.whole.blocks():
        offsets, offset = array("q"), block.start
        for line in bytes(block.view).removesuffix(b"\n").split(b"\n"):
            if stamp := read(line.decode()):
                inside = holds(stamp)
            if inside:
                offsets.append(offset)
            offset += len(line) + 1
        if offsets:
            yield Hits(offsets)


def _lines(document: Document) -> Iterator[str]:
    return (text for lines in numbered(document) for text in lines.texts)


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


def _period(query: str) -> _Period:
    ends = [end.strip() for end in query.split("..")]
    if len(ends) > 2 or not any(ends):
        raise InputError(f"{query!r} is not a range of time. {_HELP}")
    start = _bound(ends[0]) if ends[0] else None
    # In "2024-03-01 10:00..11:30" the end takes the start's date.
    day = ends[0][:10] if start and start.dated else None
    end = _bound(ends[-1], day) if ends[-1] else None
    if start and end and start.dated != end.dated:
        raise InputError(f"The end of {query!r} has a date, so its start needs one. {_HELP}")
    if start and end and start.dated and end.last < start.first:
        raise InputError(f"{query!r} ends before it starts. Put the earlier time first.")
    dated = any(bound.dated for bound in (start, end) if bound)
    return _Period(start.first if start else None, end.last if end else None, dated)


def _bound(text: str, day: str | None = None) -> _Bound:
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
        raise InputError(f"{text!r} is no real time: {error}. {_HELP}") from None
