"""What a caller can say about a table that the table itself leaves open."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from ...validation import InToolList, about

_ON_REQUEST = InToolList(choices=False)

SummaryRows = Annotated[
    Literal["keep", "drop", "keep_all"] | None,
    about("Settles rows that may be totals or notes"),
    _ON_REQUEST,
]
"""The type of the parameter `summary_rows`."""
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, about("Settles dates like 01/02/24"), _ON_REQUEST
]
"""The type of the parameter `date_order`."""
DecimalMark = Annotated[Literal[".", ","] | None, about("Settles numbers like 1,234"), _ON_REQUEST]
"""The type of the parameter `decimal_mark`."""

HOW_TO_SET = {
    "date_order": "Set `date_order` to dmy, mdy or ymd.",
    "decimal_mark": 'Set `decimal_mark` to "." or ",".',
}

_current: ContextVar["TableReading | None"] = ContextVar("rlm_table_reading", default=None)


@dataclass(frozen=True)
class TableReading:
    """How one call reads tables.

    `notes` collects what its reply should say of their rows, and `doubts` the rows that it settled.
    `time_notes` collects what it should say of how the times of events were read.
    """

    summary_rows: SummaryRows = None
    date_order: DateOrder = None
    decimal_mark: DecimalMark = None
    notes: dict[str, None] = field(default_factory=dict, repr=False)
    doubts: dict[str, None] = field(default_factory=dict, repr=False)
    time_notes: dict[str, None] = field(default_factory=dict, repr=False)

    def times(self) -> dict[str, str]:
        """The key of a reply that says which fields and zones were used, if any were."""
        return {"times": " ".join(self.time_notes)} if self.time_notes else {}

    @contextmanager
    def active(self) -> Iterator[Self]:
        """Inside the block, tables are read so. A doubtful row that is not settled is an error."""
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


def current_reading() -> TableReading:
    """The active reading. Without one, doubtful rows are kept."""
    return _current.get() or TableReading("keep")
