"""The types that a digest consists of. A line is identified by its byte offset."""

from collections.abc import Sequence
from typing import NamedTuple

NORMAL, WARNING, ERROR = range(3)
# A template with at most this many lines is rare.
RARE = 3
# Masked values that some lines share, and how many of those lines were read.
Constants = tuple[list[str], int]


class Template(NamedTuple):
    """`offset` is that of its first line. A `loose` one's lines have only their start in common.

    `continuations` of its lines belong to an event above them. An error's `period` is its first and
    last time.
    """

    text: str
    lines: int
    offset: int
    level: int
    loose: bool
    continuations: int
    period: Sequence[str] = ()
    same: Constants | None = None


class Symptom(NamedTuple):
    """The events of one template in an incident. `detail` is from the first one's stack trace."""

    template: int
    events: int
    offset: int
    detail: str
    same: Constants | None


class Suspect(NamedTuple):
    """A line, and the reason why it stands out."""

    template: int
    offset: int
    why: str


class Incident(NamedTuple):
    """Errors and warnings of some `kinds` in some `logs`, of which `expected` would have been usual.

    `suspects` came before it began, and `remedies` just before it ended.
    """

    period: Sequence[str]
    errors: int
    warnings: int
    expected: int
    logs: int
    kinds: int
    symptoms: list[Symptom]
    suspects: list[Suspect]
    remedies: list[Suspect]


class Digest(NamedTuple):
    """Templates are in order of their counts, and incidents in order of their weight."""

    templates: list[Template]
    incidents: list[Incident]
    silences: list[Suspect]
    errors: int
    warnings: int
    note: str


class Difference(NamedTuple):
    """A template's events in a log and in its baseline. If it is gone, `offset` is in the baseline.

    Of a burst of rare kinds, the later ones are `folded`, and the one before them has their number.
    """

    change: str
    events: int
    baseline: int
    level: int
    offset: int
    detail: str = ""
    followers: int = 0
    folded: bool = False


class Comparison(NamedTuple):
    """The differences, and the first and last time of the log and of its baseline."""

    differences: list[Difference]
    period: Sequence[str]
    baseline_period: Sequence[str]
