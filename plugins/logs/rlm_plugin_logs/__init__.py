"""Understanding logs without a model: a digest of every line, and a filter by time."""

from collections.abc import Callable
from typing import Any

from rlm_core import hookimpl

from .report import digest, digest_lines
from .time_filter import time


@hookimpl
def rlm_filters() -> dict[str, Callable[..., Any]]:
    """The time filter."""
    return {"time": time}


@hookimpl
def rlm_transforms() -> dict[str, Callable[..., Any]]:
    """The digest as lines of text."""
    return {"digest": digest_lines}


@hookimpl
def rlm_operations() -> dict[str, Callable[..., Any]]:
    """The digest as a reply."""
    return {"digest": digest}
