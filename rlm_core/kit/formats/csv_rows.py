"""The rows and cells of delimited text, read in place."""

import re
from collections.abc import Iterator
from functools import cache

from ...errors import InputError
from ...text.corpus import Span

_QUOTED = r'"(?>[^"]++|"")*+"'


@cache
def _row_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Group 1 is a row, unless it is blank or a Markdown fence. An unclosed quote fails to match."""
    mark = re.escape(delimiter)
    rest = rf"[^{mark}\n]*+"
    # Text may follow a closing quote, as in `"Go" he said`, only on the line of the opening one.
    # Otherwise a forgotten quote would pair with the next cell's and swallow the rows between.
    cell = rf'(?>(?! *"){rest}| *{_QUOTED} *(?![^{mark}\n])| *"(?>[^"\n]++|"")*+"{rest})'
    blank = rf'(?>[ \t\r\x1a{mark}]|""(?!"))*+|```\w*'
    return re.compile(rf'(?:{blank}|([^"\n]++|{cell}(?>{mark}{cell})*+))(?:\n|\Z)'.encode())


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    mark = re.escape(delimiter)
    return re.compile(rf"(?: *({_QUOTED}) *|((?: *{_QUOTED})?[^{mark}]*+)){mark}")


def cells_of(row: str, delimiter: str) -> list[str]:
    """A row's cells, without their quotes. A quote inside an unquoted cell is kept."""
    if '"' not in row:
        return row.split(delimiter)
    found = _cell_pattern(delimiter).findall(row + delimiter)
    return [quoted[1:-1].replace('""', '"') if quoted else plain for quoted, plain in found]


def rows_in(span: Span, delimiter: str, *, strict: bool = True) -> Iterator[Span]:
    """Each row that has more than separators, without its line feed.

    Unless `strict`, a line with an unclosed quote is a row of its own, and no error.
    """
    corpus, at, stop = span
    data, match = corpus.data, _row_pattern(delimiter).match
    doubtful = delimiter == "\t" or corpus.origins is not None
    before = None
    while at < stop:
        found = match(data, at, stop)
        if found and (end := found.end(1)) < 0:
            at = found.end()
            continue
        if not found or (doubtful and _runs_on(Span(corpus, at, end), delimiter, before)):
            end = min(data.find(b"\n", at), stop)
            # Tab-separated files often have no quoting, so that there a lone quote is just text.
            if strict and (delimiter != "\t" or corpus.data[at:end].count(b"\t") == 0):
                raise _unclosed(Span(corpus, at, end))
        yield (before := Span(corpus, at, end))
        at = end + 1


def _runs_on(row: Span, delimiter: str, before: Span | None) -> bool:
    """Whether a row of several lines is really several rows, joined by quotes that do not pair."""
    corpus, start, end = row
    if corpus.data.find(b"\n", start, end) < 0:
        return False
    if corpus.origins and Span(corpus, end, end).line - row.line != row.line_count - 1:
        return True
    if delimiter != "\t":
        return False
    tabs = {line.count(b"\t") for line in corpus.data[start:end].split(b"\n") if line}
    if len(tabs) != 1 or tabs == {0}:
        return False
    if any("\t" in cell for cell in cells_of(row.text, "\t")):
        return True
    # A break in the middle cell also leaves lines of one width, but not that of the row above.
    above = before or row.document.whole.cut(corpus.data.rfind(b"\n", 0, start - 1) + 1, start)
    return tabs == {len(cells_of(above.text, "\t")) - 1}


def _unclosed(line: Span) -> InputError:
    fix = (
        "A filter may have dropped the rest of the cell: use the unfiltered context."
        if line.corpus.origins
        else 'Close it, and write any quote inside the cell twice ("").'
    )
    return InputError(
        f"{line.document.source}, line {line.line}: a quote opens a cell and is not closed, in the "
        f"row that starts {line.head(60).text!r}. {fix}"
    )
