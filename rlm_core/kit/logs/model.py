"""The events of one document, as arrays."""

from dataclasses import dataclass, field

import numpy as np

from ...text.corpus import Document
from ..formats.byte_words import Array
from .options import TimeOptions
from .stamps import as_instants

PER_EVENT = ("starts", "ends", "rows", "stops", "times", "offsets", "levels", "stated", "messages")
FACTS = ("has_year", "has_date", "time_field", "doubt")


@dataclass(frozen=True, eq=False)
class Events:
    """A document's events, in order. Each array has one item for each event.

    `starts` and `ends` are offsets in the corpus; an event has no last line feed and no blank lines
    at its end. `rows` counts the document's lines before an event, and `stops` those up to its end,
    with any blank ones after it.

    `times` are `datetime64[us]` on the clock that the lines show, or NaT. `offsets` are their minutes
    from UTC, or `NO_ZONE`. Without `has_year` they are in about `NO_YEAR`, and without `has_date` from
    its first day on. `time_field` names the column or key that they come from. If they rest on a
    guess, `doubt` says which option settles it.

    `levels` are places in `LEVELS`; those that are not `stated` come from the event's words.
    `messages` counts the bytes before the message in the first line, once colour codes are removed.
    """

    document: Document
    starts: Array
    ends: Array
    rows: Array
    stops: Array
    times: Array
    offsets: Array
    levels: Array
    stated: Array
    messages: Array
    has_year: bool = True
    has_date: bool = True
    time_field: str = ""
    doubt: str = ""
    options: TimeOptions = field(default_factory=TimeOptions)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def source(self) -> str:
        """The file that the events come from."""
        return self.document.source

    @property
    def timed(self) -> Array:
        """Whether each event has a time."""
        return ~np.isnat(self.times)

    @property
    def instants(self) -> Array:
        """The times in UTC. One that states no zone stays as it is."""
        return as_instants(self.times, self.offsets)

    def period(self) -> tuple[np.datetime64, np.datetime64] | None:
        """The earliest and the latest time, if there are any."""
        times = self.times[self.timed]
        return (times.min(), times.max()) if len(times) else None
