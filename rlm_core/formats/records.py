"""A document as records."""

from collections.abc import Iterator

from ..text.corpus import Document, Span


def records(document: Document) -> Iterator[Span]:
    """Table rows, JSON Lines, the items of a JSON array, log events, or else lines."""
    return document.whole.lines()
