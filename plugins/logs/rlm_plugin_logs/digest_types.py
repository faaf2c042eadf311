"""The types that a digest consists of. A line is identified by its byte offset."""

from collections.abc import Sequence
from typing import NamedTuple

NORMAL, WARNING, ERROR = range(3)
# A template with at most this many lines is rare.
RARE = 3
# The kinds of error that a rise names.
MOST_RISEN = 4
# Masked values that some lines share, and how many of those lines were read.
Constants = tuple[list[str], int]


class Template(NamedTuple):
    """`offset` is that of its first line. A `loose` one's lines have only their start in common.

    `repeats` of its lines carry on an error or warning that is already counted. An error's `period`
    is its first and last time.
    """

    text: str
    lines: int
    offset: int
    severity: int
    change: bool
    loose: bool
    repeats: int = 0
    period: Sequence[str] = ()
    same: Constants | None = None


class Incident(NamedTuple):
    """From the line at `offset` to that at `last`, `errors` came where `expected` were usual.

    `period` has the times of those lines, and `risen` the (template, count) of each kind that rose.
    `same` goes with the first of `risen`.
    """

    offset: int
    last: int
    errors: int
    expected: int
    period: Sequence[str]
    risen: Sequence[Sequence[int]]
    same: Sequence[Constants | None]


class Change(NamedTuple):
    """A line of template number `template` that came before incident number `incident`, or its end."""

    template: int
    offset: int
    incident: int
    first: bool
    at_end: bool = False


class Digest(NamedTuple):
    """Templates are in order of their counts; incidents and changes, of their weight."""

    templates: list[Template]
    incidents: list[Incident]
    changes: list[Change]
