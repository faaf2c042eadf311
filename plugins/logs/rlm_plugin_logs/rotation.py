"""Seeing the files of a rotated log as one."""

import re

# A number or a date that rotation has added, or a compressor's suffix.
_ROTATION_SUFFIX = (
    r"(?<!\d)\.(\d{1,3})(?=(?:\.log)?(?:\.[a-z]\w{1,2})?$)"
    r"|[-_.]?(\d{4}-?\d\d-?\d\d(?:[-_.T]\d+)*)(?=[^/]*$)|\.(?:gz|bz2|xz|zst)$"
)


def log_name(source: str) -> str:
    """A file's name without what rotation adds."""
    return re.sub(_ROTATION_SUFFIX, "", source)


def oldest_first(source: str) -> tuple[bool, list[int]]:
    """A key to sort one log's files by. A higher number is older, and the bare name is the newest."""
    marks = [
        mark
        for number, date in re.findall(_ROTATION_SUFFIX, source)
        for mark in ([-int(number)] if number else map(int, re.findall(r"\d+", date)))
    ]
    return not marks, marks
