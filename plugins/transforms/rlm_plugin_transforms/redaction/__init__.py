"""The `redact` transform."""

import heapq
import re
from collections.abc import Iterator
from operator import attrgetter

from rlm_core import Corpus, Document, Lines, Table

from ..edits import Edit, edited
from ..options import Seconds
from ..patterns import TIMEOUT, Pattern
from ..units import sections
from .assignments import Assignments
from .names import label_of, marker
from .shapes import addresses, shapes

_START = attrgetter("start")


def redact(
    corpus: Corpus,
    /,
    *,
    emails: bool = False,
    ips: bool = False,
    pattern: str | None = None,
    timeout: Seconds = TIMEOUT,
) -> Iterator[Lines]:
    """Replace keys, tokens and passwords by markers such as [REDACTED:aws-key]."""
    extra = Pattern(pattern, timeout=timeout) if pattern else None
    for section in sections(corpus):
        columns = _secret_columns(section.table) if section.table else {}
        for document in section.documents:
            edits = _found(document, section.table, emails, ips)
            if section.table and columns:
                cells = _cells(section.table_in(document), columns)
                edits = heapq.merge(edits, cells, key=_START)
            for block, numbers in edited(document, edits):
                lines = Lines(document, block.decode().split("\n"), numbers)
                yield extra.replaced(lines, marker("pattern").decode()) if extra else lines


def _found(document: Document, table: Table | None, emails: bool, ips: bool) -> Iterator[Edit]:
    """Secrets in order. Of two with one start, a known shape comes first, and gives the label."""
    assignments = Assignments(document, table.delimiter if table else "")
    later: list[Edit] = []
    for block in document.whole.blocks():
        text = bytes(block.view)
        lower = text.lower()
        found = [*shapes(block, text, lower, document.entry.end), *later]
        found += [*assignments.within(block, lower), *addresses(block, text, emails, ips)]
        found.sort(key=_START)
        later = [edit for edit in found if edit.start >= block.end]
        yield from found[: len(found) - len(later)]


def _secret_columns(table: Table) -> dict[int, bytes]:
    # Where a filter has left the header in doubt, the first row may yet be one.
    names = table.columns if table.header else next((cells for _, cells in table.rows()), [])
    names = [name if table.header or name.isidentifier() else "" for name in names]
    labels = [label_of(name.strip().encode()) for name in names]
    return {index: marker(label) for index, label in enumerate(labels) if label}


def _cells(table: Table, columns: dict[int, bytes]) -> Iterator[Edit]:
    stop = re.escape(table.delimiter.encode())
    cell = re.compile(rb'(?: *+"((?:[^"]++|"")*+)" *+|([^%s]*+))(?:%s|\n?\Z)' % (stop, stop))
    for row, _ in table.rows():
        data = row.corpus.data
        for index, found in enumerate(cell.finditer(data, row.start, row.end)):
            if index in columns and found[found.lastindex or 0].strip():
                yield Edit(*found.span(found.lastindex or 0), columns[index])
