"""A table's cells as arrays, a block at a time, so that Python never loops over a regular table."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...text.corpus import Span
from .byte_words import FIRST_BYTES, PADDING, Array, hashes_of, words_of
from .column_types import ColumnSample
from .csv_rows import Dialect, row_pattern, rows_in
from .numbers import DIGITS_TO_ONES, read_number, sign_and_exponent

_QUOTE, _LINE_FEED = 34, 10
_SCIENTIFIC = re.compile(r" *[-+]?[0-9]*[.,]?[0-9]+[eE][-+]?[0-9]{1,2} *")


@dataclass(frozen=True)
class Block:
    """Some rows as standard CSV. `ends[row, column]` is where a cell ends in `data`.

    `starts` are the rows' offsets in the corpus. Those in `gaps` follow a blank row, and those in
    `wide` had more cells than there are columns. A `verbatim` block's data is the corpus's own.
    """

    data: bytes
    ends: Array
    starts: Array
    gaps: Sequence[int] = ()
    wide: Sequence[int] = ()
    verbatim: bool = False
    _cache: dict[int, list[Array]] = field(default_factory=dict)

    def texts(self, column: int, rows: Any = slice(None)) -> Iterator[str]:
        """Some of a column's cells."""
        starts, ends = (edges.tolist() for edges in self._bounds(column, rows))
        return (
            self.data[a:b].decode().replace('""', '"') for a, b in zip(starts, ends, strict=True)
        )

    def add_to(self, samples: Sequence[ColumnSample], rows: Array | None = None) -> None:
        """Give each column's sample a cell of each shape that it has not seen, in some rows or all."""
        for column, sample in enumerate(samples):
            if not sample.kept:
                continue
            words = [word if rows is None else word[rows] for word in self._words(column)]
            hashes = _shapes(words, sample.kept)
            found = np.flatnonzero(_leaders(hashes) == np.arange(len(hashes)))
            if not sample.seen.issuperset(shapes := hashes[found].tolist()):
                new = found[[each not in sample.seen for each in shapes]]
                sample.seen.update(shapes)
                sample.add(self.texts(column, new if rows is None else rows[new]))

    def numbers(self, column: int, mark: str | None, missing: float = 0) -> Array:
        """Each cell's number, or `missing`. Where nothing settles the decimal mark, 1.234 is a thousand."""
        words, values = self._words(column), np.zeros(len(self.ends))
        leaders, scales = _leaders(_shapes(words, 0)), np.full(len(self.ends), float(missing))
        rows = np.flatnonzero(leaders == np.arange(len(leaders)))
        texts = dict(zip(rows.tolist(), self.texts(column, rows), strict=True))
        found = {
            row: number for row, text in texts.items() if (number := read_number(text.strip()))
        }
        evident = (min(each.meanings) for each in found.values() if len(each.meanings) == 1)
        mark = mark or next(evident, "." if "," in "".join(texts.values()) else ",")
        for word in words:
            used = int(word.max()).bit_length() // 8 + 1
            for digits in (word.view(np.uint8).reshape(-1, 8).T - np.uint8(48))[:used]:
                values = np.where(digits < 10, values * 10 + digits, values)
        for row in found:
            scale = sign_and_exponent(texts[row].encode().translate(DIGITS_TO_ONES), mark)
            scales[row] = scale[0] * 10.0 ** scale[1] if scale else missing
        values *= scales[leaders]
        if scientific := [row for row in found if _SCIENTIFIC.fullmatch(texts[row])]:
            rows = np.flatnonzero(np.isin(leaders, scientific))
            values[rows] = [float(text.replace(",", ".")) for text in self.texts(column, rows)]
        return values

    def _bounds(self, column: int, rows: Any = slice(None)) -> tuple[Array, Array]:
        ends = self.ends[rows, column]
        before = self.ends[:, column - 1] if column else np.append(-1, self.ends[:-1, -1])
        starts = before[rows] + 1
        quoted = np.frombuffer(self.data, np.uint8)[starts] == _QUOTE
        return starts + quoted, ends - quoted

    def _words(self, column: int) -> list[Array]:
        if column not in self._cache:
            self._cache[column] = words_of(self.data, *self._bounds(column))
        return self._cache[column]


def _shapes(words: list[Array], kept: int) -> Array:
    """A hash of each cell's shape, in which only the digits in its first `kept` bytes matter."""
    shapes = (_blurred(word, min(max(kept - 8 * at, 0), 8)) for at, word in enumerate(words))
    return hashes_of(shapes, len(words[0]), kept)


def _blurred(word: Array, kept: int) -> Array:
    """With all digits alike, except in the first `kept` bytes."""
    digits = (word.view(np.uint8) - np.uint8(48) < 10).view("<u8") * np.uint64(255)
    return np.asarray(word | (digits & ~FIRST_BYTES[kept]))


def _leaders(hashes: Array) -> Array:
    """For each hash, an early place of the same one. This hash table is far quicker than sorting."""
    rows = np.arange(len(hashes))
    slots, table = (hashes >> np.uint64(48)).astype(np.intp), np.empty(1 << 16, np.intp)
    table[slots[::-1]] = rows[::-1]
    return np.where(hashes[table[slots]] == hashes, table[slots], rows)


def blocks_of(
    body: Span, dialect: Dialect, width: int, cells: Callable[[Span], list[str]], *, regular: bool
) -> Iterator[Block]:
    """Every row that is not blank. Unless a block is standard CSV already, `cells` reads its rows."""
    while body.size:
        part = next(body.blocks())
        found = regular and _standard(part, dialect, width)
        block, end = found or _rewritten(body, part.end, dialect, width, cells)
        if block:
            yield block
        body = body.cut(end, body.end)


def _split(data: bytes, delimiter: str) -> tuple[Array, Array, Array]:
    """The bytes, the quotes, and the delimiters and line feeds outside quotes."""
    raw = np.frombuffer(data, np.uint8)
    marks = np.flatnonzero((raw == ord(delimiter)) | (raw == _LINE_FEED) | (raw == _QUOTE))
    if b'"' not in data:
        return raw, marks[:0], marks
    is_quote = raw[marks] == _QUOTE
    return raw, marks[is_quote], marks[~(is_quote | np.logical_xor.accumulate(is_quote))]


def _standard(part: Span, dialect: Dialect, width: int) -> tuple[Block, int] | None:
    """The whole rows of a part and their end, if they are well quoted, of one width, and not blank."""
    data = b"".join([part.view, b"\n" * (part.view[-1] != _LINE_FEED), PADDING])
    raw, quotes, marks = _split(data, dialect.delimiter)
    breaks = np.flatnonzero(raw[marks] == _LINE_FEED)
    is_ragged = (breaks != np.arange(1, len(breaks) + 1) * width - 1).any()
    if not len(breaks) or is_ragged or b"\r" in data:
        return None
    ends = marks[: len(breaks) * width].reshape(-1, width)
    starts, size = np.append(0, ends[:-1, -1] + 1), int(ends[-1, -1]) + 1
    quotes = quotes[quotes < size]
    opening = quotes[::2]
    beside = np.append(raw[opening[opening > 0] - 1], raw[quotes[1::2] + 1])
    if beside.tobytes().translate(None, f'"\n{dialect.delimiter}'.encode()):
        return None
    doubtful = dialect.delimiter == "\t" or part.corpus.origins is not None
    if doubtful and len(quotes) and data.count(b"\n", 0, size) != len(ends):
        return None
    filler = np.zeros(256, bool)
    filler[list(f' \t\n\x1a`"=-{dialect.delimiter}'.encode())] = True
    empty = filler[raw[starts]] & filler[raw[starts + 1]] & filler[raw[ends[:, -1] - 1]]
    match = row_pattern(dialect).match
    for start in starts[empty | (ends[:, -1] - starts < 2) | (raw[starts] == 96)].tolist():
        if not (found := match(data, start, size)) or found.end(1) < 0:
            return None
    return Block(data, ends, starts + part.start, verbatim=True), part.start + size


def _rewritten(
    body: Span, stop: int, dialect: Dialect, width: int, cells: Callable[[Span], list[str]]
) -> tuple[Block | None, int]:
    text, starts, gaps, wide, at = io.StringIO(), [], [], [], body.start
    write = csv.writer(
        text, delimiter=dialect.delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL
    ).writerow
    for row in rows_in(body, dialect):
        write((own := cells(row))[:width])
        starts.append(row.start)
        gaps += [row.start] * (row.start > at)
        wide += [row.start] * (len(own) > width)
        if (at := row.end + 1) >= stop:
            break
    else:
        at = body.end
    data = text.getvalue().encode() + PADDING
    ends = _split(data, dialect.delimiter)[2].reshape(-1, width)
    return Block(data, ends, np.array(starts), gaps, wide) if starts else None, at
