"""What confined code may ask of the text. None of it needs a model or a copy of the whole."""

from dataclasses import dataclass
from typing import Any

from rlm_core import (
    Corpus,
    Count,
    InputError,
    Offset,
    Runtime,
    Span,
    SummaryRows,
    TableReading,
    choices,
    lines_between,
    matching,
    merged,
    page_of,
    render,
    run_chunker,
    run_queries,
    table_of,
)

_LONGEST_TEXT = 20_000_000


@dataclass(frozen=True)
class Helpers:
    """Each public method is a function in the sandbox."""

    runtime: Runtime
    corpus: Corpus

    def search(  # noqa: PLR0913
        self,
        query: str | list[str],
        filter: str = "regex",
        ignore_case: bool = False,
        around: Offset = 0,
        glob: str | None = None,
        limit: Offset = 10_000,
    ) -> dict[str, Any]:
        """`total` and `matches`, as rlm_search gives them."""
        corpus = matching(self.corpus, glob) if glob else self.corpus
        with run_queries(
            self.runtime, corpus, filter, query, {"ignore_case": True} if ignore_case else {}
        ) as found:
            total, matches = page_of(corpus, found, 0, min(limit, 100_000))
            return {"total": total, "matches": [match.row(min(around, 50)) for match in matches]}

    def get_lines(self, start: Count = 1, end: Count = 2**53, source: str | None = None) -> str:
        """Lines `start` to `end`, of the context or of one source."""
        return _text([lines_between(self.corpus, start, end, source)])

    def documents(self) -> list[dict[str, Any]]:
        """Each document's source and size."""
        wholes = ((document.source, document.whole) for document in self.corpus.documents())
        return [
            {"source": source, "lines": s.line_count, "length": s.length} for source, s in wholes
        ]

    def rows(
        self, source: str | None = None, summary_rows: SummaryRows = None
    ) -> list[dict[str, str]]:
        """A table's records, by column. With several documents, `source` names one."""
        documents = list(self.corpus.documents())
        if source is not None:
            documents = [lines_between(self.corpus, 1, 2**53, source).document]
        tables = [(document, table) for document in documents if (table := table_of(document))]
        if len(tables) != 1:
            names = choices(source or "", (document.source for document, _ in tables))
            raise InputError(f"rows() reads one table. Give its `source`. Tables: {names}.")
        ((_, table),) = tables
        if table.body.size > _LONGEST_TEXT:
            raise InputError(f"The table has over {_LONGEST_TEXT:,} bytes. Use csv on `context`.")
        with TableReading(summary_rows).active():
            return [_by_column(table.columns, cells) for _, cells in table.rows()]

    def chunk(self, strategy: str = "auto", size: Count | None = None) -> list[dict[str, Any]]:
        """Handles for `get_chunk` and `map_chunks`."""
        chunks = run_chunker(self.runtime, self.corpus, strategy, {"size": size} if size else {})
        if strategy == "auto":
            chunks = merged(chunks, size or 4000)
        return [
            c.span.where() | {"length": c.span.length, "at": [s[1:] for s in c.spans]}
            for c in chunks
        ]

    def get_chunk(self, chunk: dict[str, Any]) -> str:
        """The text of one handle."""
        return _text(spans_of(self.corpus, chunk))


def _by_column(columns: list[str], cells: list[str]) -> dict[str, str]:
    """A cell with no column, or whose column's name is taken, goes by its place."""
    row: dict[str, str] = {}
    for place, cell in enumerate(cells):
        name = columns[place] if place < len(columns) else None
        row[f"column{place + 1}" if name is None or name in row else name] = cell
    return row


def spans_of(corpus: Corpus, chunk: dict[str, Any]) -> list[Span]:
    """The spans of a handle. It comes from confined code, so its offsets are only a wish."""
    try:
        spans = [corpus.whole.cut(int(start), int(end)) for start, end in chunk["at"][:2]]
    except (KeyError, TypeError, ValueError):
        spans = []
    if not spans or any(span.size <= 0 for span in spans):
        raise InputError("That is not a chunk. Pass an item of the list that chunk() gives.")
    return spans


def _text(spans: list[Span]) -> str:
    if sum(span.size for span in spans) > _LONGEST_TEXT:
        raise InputError(f"That is over {_LONGEST_TEXT:,} bytes. Ask for less, or use `context`.")
    return render(spans, gaps=False, named=spans[-1].document.entry.end < spans[-1].end)
