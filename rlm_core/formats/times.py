"""Timestamps in lines of text."""

from collections.abc import Callable
from datetime import datetime

from ..text.corpus import Document


def time_reader(document: Document) -> Callable[[str], datetime | None] | None:
    """A function from a line to its time, in the format that this document uses, if it has one."""
    return None


def time_span(document: Document) -> tuple[datetime, datetime] | None:
    """The times of a document's first and last stamped lines."""
    return None
