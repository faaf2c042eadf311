"""CSV and its relatives."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..text.corpus import Document, Span


@dataclass(frozen=True)
class Table:
    """A document's layout. `header` is None where the first row is data."""

    header: Span | None
    columns: list[str]
    delimiter: str
    body: Span

    def rows(self) -> Iterator[tuple[Span, list[str]]]:
        """Each row that is not blank, with its cells."""
        raise NotImplementedError


def table_of(document: Document) -> Table | None:
    """The table in a document, if it is one."""
    return None
