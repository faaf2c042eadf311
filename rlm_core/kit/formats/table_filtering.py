"""Filtering a table so that it stays one: it keeps its header and whole rows, but no false totals."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from ...errors import InputError
from ...text.corpus import Corpus, Document, Span
from ..contracts.filters import Hits
from ..line_offsets import line_ends
from .content_types import content_type, stated_type
from .csv_rows import rows_in
from .table_options import current_reading
from .tables import Table, table_of

if TYPE_CHECKING:
    from ..line_offsets import Offsets

_MOST_SNIFFED = 200
MARKDOWN_TABLE = rb"(?m)^( *\|.*\n *\|[ :|]*-[ :|-]*\n)(?> *\|.*\n?)++"


class TableFilter:
    """Changes the hits in each table. `header_lines` counts the lines that are kept unasked.

    The active reading's notes name those that are left out unasked.
    """

    def __init__(self, corpus: Corpus, *, keep: bool) -> None:
        self.header_lines = 0
        self._heading: Span | None = None
        self._corpus, self._keep = corpus, keep
        # Among many files, only a name or a loader makes one a table.
        kinds = ["table", "markdown", *[None] * (len(corpus.entries) <= _MOST_SNIFFED)]
        self._possible = [stated_type(entry) in kinds for entry in corpus.entries]

    def adjust(self, hits: Iterable[Hits]) -> Iterator[Hits]:
        """A hit in a row becomes one in each of its lines. The header is hit only to be kept."""
        if not any(self._possible):
            yield from hits
            return
        for number, parts in groupby(self._by_document(hits), itemgetter(0)):
            batches: Iterator[Offsets] = map(itemgetter(1), parts)
            table = None
            with suppress(InputError):  # A broken table is filtered as lines.
                document = Document(self._corpus, self._corpus.entries[number])
                table = table_of(document) if self._possible[number] else None
            if table:
                yield from map(Hits, self._header(table))  # type: ignore[arg-type]
                batches = self._without_totals(table, self._in_table(table, batches))
            elif self._possible[number] and content_type(document) == "markdown":
                batches = self._in_markdown(document.whole, batches)
            yield from map(Hits, batches)  # type: ignore[arg-type]

    def _by_document(self, hits: Iterable[Hits]) -> Iterator[tuple[int, "Offsets"]]:
        import numpy as np  # noqa: PLC0415

        starts = np.array([entry.start for entry in self._corpus.entries])
        for batch in hits:
            offsets = np.asarray(batch.offsets, np.int64)
            owners, firsts = np.unique(starts.searchsorted(offsets, "right") - 1, return_index=True)
            yield from zip(owners.tolist(), np.split(offsets, firsts[1:]), strict=False)

    def _header(self, table: Table) -> Iterator["Offsets"]:
        """Once for a table, with any title, also if it is in a document that has no hit."""
        if self._keep and (heading := table.heading) and heading != self._heading:
            self._heading = heading
            lines = line_ends(heading._replace(start=heading.document.entry.start)) - 1
            self.header_lines += len(lines)
            yield lines

    def _in_markdown(self, whole: Span, batches: Iterator["Offsets"]) -> Iterator["Offsets"]:
        """The two lines that head a table stay with any of its rows."""
        import numpy as np  # noqa: PLC0415

        hits, data = np.concatenate(list(batches)), self._corpus.data
        heads = [np.zeros(0, np.int64)]
        if data.find(b"|", whole.start, whole.end) >= 0:
            for table in re.compile(MARKDOWN_TABLE).finditer(data, whole.start, whole.end):
                edges = hits.searchsorted(
                    [table.start(), table.end(1), table.end() + (data[table.end() - 1] != 10)]
                )
                if not self._keep:
                    heads.append(hits[edges[0] : edges[1]])
                elif edges[2] > edges[1]:
                    lines = line_ends(Span(self._corpus, *table.span(1))) - 1
                    heads.append(lines)
                    self.header_lines += 2 - int(edges[1] - edges[0])
        yield (np.union1d if self._keep else np.setdiff1d)(hits, np.concatenate(heads))

    def _without_totals(self, table: Table, batches: Iterator["Offsets"]) -> Iterator["Offsets"]:
        """Totals stay only with every record, since without those nothing could tell what they are."""
        import numpy as np  # noqa: PLC0415

        hits, reading = np.concatenate([np.zeros(0, np.int64), *batches]), current_reading()

        def stays(row: Span) -> bool:
            return bool(hits.searchsorted(row.start) < hits.searchsorted(row.end + 1)) == self._keep

        false, unsettled = [], False
        with suppress(InputError):  # Where a table is broken, no row is known to be totals.
            review = table.review
            judged = review.left_out | ({} if reading.summary_rows == "keep" else review.doubtful)
            records = (row for row in rows_in(table.body, table.dialect) if row.start not in judged)
            if judged and not all(map(stays, records)):
                false = list(filter(stays, map(table.row_at, sorted(judged))))
                unsettled = any(row.start in review.doubtful for row in false)
        if unsettled and not reading.summary_rows:
            raise InputError(table.doubt())
        if false:
            verdict = (
                f"{judged[false[0].start]}, left out, since the rest of the table is not whole"
            )
            reading.notes[table.note([row.line for row in false], verdict)] = None
            if self._keep:
                edges = np.array([(row.start, row.end + 1) for row in false]).ravel()
                hits = hits[np.sort(edges).searchsorted(hits, "right") % 2 == 0]
            else:
                hits = np.sort(np.concatenate([hits, *(line_ends(row) - 1 for row in false)]))
        yield hits

    def _in_table(self, table: Table, batches: Iterable["Offsets"]) -> Iterator["Offsets"]:
        import numpy as np  # noqa: PLC0415

        rows = list(_rows_of_several_lines(table))
        starts, ends = (np.array([row[n] for row in rows], np.int64) for n in (1, 2))
        done = table.header.end if table.header else -1
        for offsets in batches:
            own = offsets[offsets > done]
            after = ends.searchsorted(own)
            inside = np.unique(after[own >= np.append(starts, np.iinfo(np.int64).max)[after]])
            own = np.concatenate([own, *(line_ends(rows[n]) - 1 for n in inside.tolist())])
            if len(own):
                yield (own := np.sort(own))
                done = self._corpus.index.line_end(int(own[-1]))


def _rows_of_several_lines(table: Table) -> Iterator[Span]:
    """Such a row opens with a line that has an odd number of quotes, so only those are parsed."""
    import numpy as np  # noqa: PLC0415

    body, done, quote = table.body, 0, table.dialect.quote.encode()
    for block in body.blocks():
        if body.corpus.data.find(quote, block.start, block.end) < 0:
            continue
        edges = np.concatenate([[block.start], line_ends(block)])
        quotes = np.flatnonzero(np.frombuffer(block.view, np.uint8) == ord(quote)) + block.start
        for start in edges[:-1][np.diff(quotes.searchsorted(edges)) % 2 == 1].tolist():
            rows = rows_in(body.cut(start, body.end), table.dialect, strict=False)
            if start >= done and (row := next(rows, None)):
                done = row.end
                yield row
