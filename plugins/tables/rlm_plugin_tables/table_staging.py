"""Staging delimited text. Its rows are copied in blocks, or read in place if nothing needs changing."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from rlm_core import ColumnSample, ColumnType, Table, column_types, line_ends, usual_mark

from .duckdb_tasks import literal
from .table_builder import LINE, SHORT_LINE, SOURCE, Builder, Staged, converter, quoted
from .table_cache import Column

_WORTH_READING_IN_PLACE, _EXACT_DIGITS = 1 << 20, 15


def stage_tables(tables: Sequence[Table], builder: Builder) -> Staged:
    """Tables that have the same columns and delimiter."""
    first, mark = tables[0], usual_mark(table.body.document.source for table in tables)

    def anticipate(samples: list[ColumnSample]) -> None:
        """The first block nearly always has the types of the whole, so DuckDB need not wait."""
        if staged := _in_place(first, column_types(samples, mark)):
            builder.start(staged)

    samples, rows = _sample(tables, anticipate)
    types = column_types(samples, mark)
    if (staged := _in_place(first, types)) and staged.rows == rows:
        return staged
    width, source = len(types), first.body.document.source
    rewritten = {n: judged for n, judged in enumerate(types) if not judged.plain}
    staged = Staged(
        builder.path, width + 2 + len(rewritten), first.delimiter, 0, f"c{width + 1} != '0'"
    )
    for n, (name, judged) in enumerate(zip(first.names, types, strict=True)):
        cell = (
            f"nullif(c{width + 2 + list(rewritten).index(n)}, 'nan')" if n in rewritten else f"c{n}"
        )
        staged.add(name, judged, cell)
    staged.add(SOURCE, ColumnType(), f"coalesce(c{width}, {literal(source)})")
    staged.add(LINE, ColumnType("integer"), f"c{width + 1}")
    for table in tables:
        own = table.body.document.source
        for count, text in _copied(table, None if own == source else own, rewritten):
            staged.write(builder.file, count, text)
    return staged


def _in_place(table: Table, types: Sequence[ColumnType]) -> Staged | None:
    """How DuckDB would read the stored text itself, if each line of the body proves to be a record."""
    corpus, body = table.body.corpus, table.body
    alone = corpus.origins is None and len(corpus.complete().entries) == 1
    if not (
        corpus.path and alone and types[1:] and body.start < _WORTH_READING_IN_PLACE < body.size
    ):
        return None
    top, end = corpus.data[: body.start], corpus.data[body.end - 100 : body.end]
    if (b'"' in top and top.count(b"\n") > 1) or not all(judged.plain for judged in types):
        return None
    staged = Staged(corpus.path, len(types), table.delimiter, body.line - 1)
    staged.rows = body.line_count - max(len(end) - len(end.rstrip(b"\n")) - 1, 0)
    for n, (name, judged) in enumerate(zip(table.names, types, strict=True)):
        staged.add(name, judged, f"c{n}")
    staged.columns[SOURCE] = Column("text", ColumnType(), sql=literal(body.document.source))
    staged.columns[LINE] = Column(
        "integer", ColumnType("integer"), sql=f"file_row_number + {body.line}"
    )
    return staged


def _sample(
    tables: Sequence[Table], after_first_block: Callable[[list[ColumnSample]], None]
) -> tuple[list[ColumnSample], int | None]:
    """Samples of the records. Their number, too, if all rows are records in standard CSV."""
    import numpy as np  # noqa: PLC0415

    samples = [ColumnSample() for _ in tables[0].columns]
    counts, wide = list[int | None](), list[int]()

    def visit(block: Any, rows: Any = None) -> None:
        block.add_to(samples, rows)
        wide.extend(block.wide)
        counts.append(
            len(block.starts) if block.verbatim and len(block.data) < SHORT_LINE else None
        )
        if len(counts) == 1 and counts[0]:
            after_first_block(samples)

    for table in tables:
        table.scan(visit)
        skipped = table.skipped()
        if unexplained := [start for start in wide if start not in skipped]:
            raise table.too_wide(table.row_at(unexplained[0]))
        wide.clear()
        counts += [None] * bool(skipped)
    if any(table.skipped() for table in tables):
        samples[:] = [ColumnSample() for _ in samples]
        for table in tables:
            left_out = np.array(list(table.skipped()))
            for block in table.blocks():
                visit(block, np.flatnonzero(~np.isin(block.starts, left_out)))
    return samples, None if None in counts else sum(filter(None, counts))


def _copied(
    table: Table, source: str | None, rewritten: dict[int, ColumnType]
) -> Iterator[tuple[int, bytes]]:
    """Blocks of rows. Each row gets its source, its line (0 if it is no record), and rewritten cells."""
    import numpy as np  # noqa: PLC0415

    # A float holds most numbers exactly enough, and a block gives those far more quickly than texts.
    slow = {
        n: converter(judged)
        for n, judged in rewritten.items()
        if judged.kind not in ("integer", "decimal") or judged.digits > _EXACT_DIGITS
    }
    formats = ["%b" if n in slow else f"%.{judged.decimals}f" for n, judged in rewritten.items()]
    ending = table.delimiter.join(["", quoted(source).replace("%", "%%"), "%d", *formats]) + "\n"
    body, left_out = table.body, np.array(list(table.skipped()))
    for block in table.blocks():
        span = body.cut(int(block.starts[0]), body.corpus.index.line_end(int(block.starts[-1])))
        numbers = span.numbers()
        is_range = isinstance(numbers, range)  # Which numpy would read one number at a time.
        lines = np.arange(len(numbers)) + numbers[0] if is_range else np.asarray(numbers)
        if len(lines) != len(block.starts):
            lines = lines[line_ends(span).searchsorted(block.starts, "right")]
        added = [(lines * ~np.isin(block.starts, left_out)).tolist()]
        for n, judged in rewritten.items():
            pairs = zip(block.texts(n), added[0], strict=True) if n in slow else ()
            cells = [slow[n](text).encode() if line else b"" for text, line in pairs]
            added.append(cells or block.numbers(n, judged.notation, np.nan).tolist())
        rows = bytearray(block.data[: block.ends[-1, -1] + 1])
        np.frombuffer(rows, np.uint8)[block.ends[:, -1]] = 255  # No UTF-8 has this byte.
        template = (
            bytes(rows).replace(b"%", b"%%").replace(b"\xff", ending.encode(errors="replace"))
        )
        yield len(lines), template % tuple(chain.from_iterable(zip(*added, strict=True)))
