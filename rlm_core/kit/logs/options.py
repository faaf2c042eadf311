"""What a caller can say about times that a log leaves open."""

import re
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from typing import Annotated, Any

from pydantic import Field

from ...errors import InputError
from ...validation import about
from ..formats.table_options import DateOrder

Zone = Annotated[
    str | Annotated[dict[str, str], Field(min_length=1)] | None,
    about(
        "The zone of times that state none, such as +01:00 or Europe/Paris; or one for each glob"
    ),
]
"""The type of the option `zone`."""
TimeField = Annotated[str | None, about("The column or key that has a record's time")]
"""The type of the option `time_field`."""
Year = Annotated[
    int | None, Field(ge=1900, le=2200, description="The year in which logs without years begin")
]
"""The type of the option `year`."""


@dataclass(frozen=True)
class TimeOptions:
    """How one call reads the times of events."""

    zone: Zone = None
    time_field: TimeField = None
    date_order: DateOrder = None
    year: Year = None

    def __post_init__(self) -> None:
        for name in self.zones.values():
            zone_named(name)

    @property
    def zones(self) -> dict[str, str]:
        """The zone for each glob of sources. Times are shown in the first."""
        return {"**": self.zone} if isinstance(self.zone, str) else self.zone or {}

    def given(self) -> dict[str, Any]:
        """Those that are set."""
        return {name: value for name, value in vars(self).items() if value}


def zone_named(name: str) -> tzinfo:
    """The zone with an offset or a name."""
    from zoneinfo import ZoneInfo  # noqa: PLC0415

    if found := re.fullmatch(r"(?i)(?:UTC|GMT|Z)?(?:([-+])(1[0-4]|0?\d)(?::?([0-5]\d))?)?", name):
        size = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return timezone(-size if found[1] == "-" else size)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"{name!r} is not a time zone. Give an offset such as +01:00, or a name such as UTC or "
            "Europe/Paris."
        ) from None
