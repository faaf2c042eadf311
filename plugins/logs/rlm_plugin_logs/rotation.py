"""Seeing the files of a rotated log as one."""

import re
from collections.abc import Iterable, Sequence
from operator import gt

from rlm_core import time_span

from .log_sequence import LogFile

# A number or a date that rotation has added, or a compressor's suffix.
_ROTATION_SUFFIX = (
    r"(?<!\d)\.(\d{1,3})(?=(?:\.log)?(?:\.[a-z]\w{1,2})?$)"
    r"|[-_.]?(\d{4}-?\d\d-?\d\d(?:[-_.T]\d+)*)(?=[^/]*$)|\.(?:gz|bz2|xz|zst)$"
)
_TIMED = 20


def group_rotated(parts: Iterable[LogFile]) -> Iterable[list[LogFile]]:
    """The parts in groups whose names differ only by what rotation adds."""
    logs: dict[str, list[LogFile]] = {}
    for part in parts:
        logs.setdefault(re.sub(_ROTATION_SUFFIX, "", part.document.source), []).append(part)
    return logs.values()


def oldest_first(parts: Sequence[LogFile]) -> list[LogFile]:
    """One log's files, the oldest first. A higher number is older, unless the clock says otherwise."""
    ordered = sorted(parts, key=lambda part: _age(part.document.source, -1))
    spans = [time_span(part.document) for part in ordered[:_TIMED]] if parts[1:] else []
    times = [min(span) for span in spans if span]
    if sum(map(gt, times, times[1:])) * 2 >= len(times) > 2:
        return sorted(parts, key=lambda part: _age(part.document.source, 1))
    return ordered


def _age(source: str, direction: int) -> tuple[bool, list[int]]:
    """The file without an addition is the one that is being written."""
    marks = [
        mark
        for number, date in re.findall(_ROTATION_SUFFIX, source)
        for mark in ([direction * int(number)] if number else map(int, re.findall(r"\d+", date)))
    ]
    return not marks, marks
