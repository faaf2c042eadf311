"""The rows and cells of delimited text, read in place."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...errors import InputError
from ...text.corpus import Span


class Dialect(NamedTuple):
    """How cells are written. `escape` stands before a quote inside a cell; usually that is a quote."""

    delimiter: str
    quote: str = '"'
    escape: str = '"'

    def quoted(self, never: str = "") -> str:
        """A pattern for one cell in quotes, which has none of the characters in `never`."""
        quote, escape = self.quote, re.escape(self.escape)
        escaped = quote * 2 if self.escape == quote else f"{escape}."
        return rf"{quote}(?>[^{quote}{escape}{never}]++|{escaped})*+{quote}"


@cache
def row_pattern(dialect: Dialect) -> re.Pattern[bytes]:
    """Group 1 is a row, unless it is blank or a Markdown fence. An unclosed quote fails to match."""
    mark, quote, on_one_line = re.escape(dialect.delimiter), dialect.quote, dialect.quoted(r"\n")
    rest = rf"[^{mark}\n]*+"
    # Text may follow a closing quote, as in `"Go" he said`, only on the line of the opening one.
    # Otherwise a forgotten quote would pair with the next cell's and swallow the rows between.
    cell = rf"(?>(?! *{quote}){rest}| *{dialect.quoted()} *(?![^{mark}\n])| *{on_one_line}{rest})"
    blank = rf"(?>[ \t\r\x1a{mark}]|[-=]{{3,}}|{quote}{quote}(?!{quote}))*+|```\w*"
    row = rf"[^{quote}\n]++|{cell}(?>{mark}{cell})*+"
    return re.compile(rf"(?:{blank}|({row}))(?:\n|\Z)".encode())


@cache
def _cell_pattern(dialect: Dialect) -> re.Pattern[str]:
    mark, quoted = re.escape(dialect.delimiter), dialect.quoted()
    return re.compile(rf"(?: *({quoted}) *|((?: *{quoted})?[^{mark}]*+)){mark}")


def cells_of(row: str, dialect: Dialect) -> list[str]:
    """A row's cells, without their quotes. A quote inside an unquoted cell is kept."""
    delimiter, quote, escape = dialect
    if quote not in row:
        return row.split(delimiter)
    found = _cell_pattern(dialect).findall(row + delimiter)
    if escape != quote:
        return [re.sub(r"""\\([\\"'])""", r"\1", quoted[1:-1]) or plain for quoted, plain in found]
    return [quoted[1:-1].replace(quote * 2, quote) or plain for quoted, plain in found]


def rows_in(span: Span, dialect: Dialect, *, strict: bool = True) -> Iterator[Span]:
    """Each row that has more than separators, without its line feed.

    Unless `strict`, a line with an unclosed quote is a row of its own, and no error.
    """
    corpus, at, stop = span
    data, match, tabs = corpus.data, row_pattern(dialect).match, dialect.delimiter == "\t"
    doubtful = tabs or corpus.origins is not None
    before = None
    while at < stop:
        found = match(data, at, stop)
        if found and (end := found.end(1)) < 0:
            at = found.end()
            continue
        if not found or (doubtful and _runs_on(Span(corpus, at, end), dialect, before)):
            end = min(data.find(b"\n", at), stop)
            # Tab-separated files often have no quoting, so that there a lone quote is just text.
            if strict and (not tabs or corpus.data[at:end].count(b"\t") == 0):
                raise _unclosed(Span(corpus, at, end))
        yield (before := Span(corpus, at, end))
        at = end + 1


def _runs_on(row: Span, dialect: Dialect, before: Span | None) -> bool:
    """Whether a row of several lines is really several rows, joined by quotes that do not pair."""
    corpus, start, end = row
    if corpus.data.find(b"\n", start, end) < 0:
        return False
    if corpus.origins and Span(corpus, end, end).line - row.line != row.line_count - 1:
        return True
    if dialect.delimiter != "\t":
        return False
    tabs = {line.count(b"\t") for line in corpus.data[start:end].split(b"\n") if line}
    if len(tabs) != 1 or tabs == {0}:
        return False
    if any("\t" in cell for cell in cells_of(row.text, dialect)):
        return True
    # A break in the middle cell also leaves lines of one width, but not that of the row above.
    above = before or row.document.whole.cut(corpus.data.rfind(b"\n", 0, start - 1) + 1, start)
    return tabs == {len(cells_of(above.text, dialect)) - 1}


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
