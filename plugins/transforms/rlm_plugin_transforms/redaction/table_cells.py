"""Secrets in tables: under a column with a telling name, or beside such a name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlm_core import Document, Table

from ..byte_edits import Edit
from .secret_names import label_of, marker

_PIPE_TABLE = rb"(?m)(?>^[ \t]*+\|[^\n]*+\n?)++"
_PIPE_CELL = rb"\| *+((?> *+(?:\\.|[^|\n ]))*+)"
_RULE = rb"[ \t|:-]*+"
_LONGEST_NAME = 60

_Cells = Sequence[re.Match[bytes]]


def in_table(table: Table, names: Sequence[str]) -> Iterator[Edit]:
    """The secrets in delimited text whose columns have these names."""
    heads = [name.encode() for name in names]
    columns, values = _secret_columns(heads), _value_columns(heads)
    if not (columns or values):
        return
    stop = re.escape(table.delimiter.encode())
    cell = re.compile(rb'(?: *+"((?>[^"]++|"")*+)" *+|([^%s]*+))(?:%s|\n?\Z)' % (stop, stop))
    if table.header and table.units:  # What looks like a second header may yet be a record.
        second = table.body.corpus.line_at(table.header.end)
        table = replace(table, body=second._replace(end=table.body.end))
    for row, _ in table.rows(every=True):
        yield from _in_row(list(cell.finditer(row.corpus.data, *row[1:])), columns, values)


def column_names(table: Table) -> list[str]:
    """Where a filter has left the header in doubt, the first row may yet be one."""
    if table.header:
        return table.columns
    first = next((cells for _, cells in table.rows(every=True)), [])
    return [name if name.isidentifier() else "" for name in first]


def in_pipe_tables(document: Document) -> Iterator[Edit]:
    """The secrets in Markdown's tables, which is also how those of Word and HTML are loaded."""
    data, start, end = document.corpus.data, *document.whole[1:]
    if data.find(b"|", start, end) < 0:
        return
    line, cell = re.compile(rb"[^\n]++"), re.compile(_PIPE_CELL)
    for table in re.compile(_PIPE_TABLE).finditer(data, start, end):
        columns, values = None, list[int]()
        for row in line.finditer(data, *table.span()):
            cells = [c for c in cell.finditer(data, *row.span()) if c.start(1) < row.end()]
            if columns is None:
                heads = [found[1] for found in cells]
                columns, values = _secret_columns(heads), _value_columns(heads)
                yield from _in_row(cells, {}, values)  # It need not be a header.
            elif not re.fullmatch(_RULE, row[0]):
                yield from _in_row(cells, columns, values)


def _secret_columns(names: Sequence[bytes]) -> dict[int, str]:
    return {index: label for index, name in enumerate(names) if (label := label_of(name.strip()))}


def _value_columns(names: Sequence[bytes]) -> list[int]:
    """Those whose cells may be named by the cell before."""
    named = [n for n, name in enumerate(names) if n and name.strip().lower().endswith(b"value")]
    return [1] if len(names) == 2 else named


def _in_row(cells: _Cells, columns: dict[int, str], values: Sequence[int]) -> Iterator[Edit]:
    for index, found in enumerate(cells):
        label, group = columns.get(index), found.lastindex or 0
        if not label and index in values:
            name = cells[index - 1][cells[index - 1].lastindex or 0].strip()
            label = label_of(name) if len(name) <= _LONGEST_NAME and name.count(b" ") < 3 else None
        if label and found[group].strip():
            yield Edit(*found.span(group), marker(label))
