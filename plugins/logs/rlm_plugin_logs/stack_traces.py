"""Counting an error once, however many lines of its stack trace also read as errors."""

import re
from typing import BinaryIO

import numpy as np

from .log_sequence import STEP, Numbers

_OPENS, _INDENTED, _JAVA_FRAME, _TRACEBACK, _EXCEPTION = range(5)
_ROLES = {
    _JAVA_FRAME: r"\s+(?:at \S|\.\.\. \d+ )",
    _INDENTED: r"\s*$|\s+[^\s\d]|Caused by: |During handling of |The above exception ",
    _TRACEBACK: r"Traceback \(most",
    _EXCEPTION: r"[\w.$]*(?:Error|Exception)(?::|$)",
}
# Whether a line carries on an event, by the role of the line before it and by its own.
_CONTINUES = np.ones((5, 5), np.bool_)
_CONTINUES[:, _OPENS] = _CONTINUES[_EXCEPTION, _TRACEBACK] = False
_CONTINUES[[_EXCEPTION, _JAVA_FRAME], _EXCEPTION] = False


def role_of(line: str, level: bytes) -> int:
    """The part that lines like this play in an event. One with a level in capitals opens its own."""
    roles = (role for role, pattern in _ROLES.items() if re.match(pattern, line))
    return _OPENS if level.isupper() else next(roles, _OPENS)


def hide_continuations(
    file: BinaryIO, templates: Numbers, roles: Numbers, severities: Numbers
) -> Numbers:
    """Each template's hidden lines: the errors and warnings that are not the first of their event.

    `file` has each line's group, and `templates` each group's template. A hidden line gets the
    group after the last.
    """
    hidden = np.zeros(len(roles), np.int64)
    if not (roles.astype(np.bool_) & (severities > 0)).any():
        return hidden
    role, event, counted = _OPENS, 0, -1
    file.seek(0)
    while data := file.read(4 * STEP):
        groups = np.frombuffer(data, np.int32).copy()
        own = roles[numbers := templates[groups]]
        events = event + np.cumsum(~_CONTINUES[np.append(role, own[:-1]), own])
        bad = np.flatnonzero(severities[numbers])
        repeats = bad[np.diff(events[bad], prepend=counted) == 0]
        role, event, counted = own[-1], events[-1], events[bad[-1]] if bad.size else counted
        np.add.at(hidden, numbers[repeats], 1)
        groups[repeats] = len(templates)
        file.seek(-len(data), 1)
        file.write(groups.tobytes())
    return hidden
