"""Ranked search, on a Tantivy index that is built at first use and kept beside the text."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rlm_core import (
    Corpus,
    Count,
    InputError,
    Ranking,
    Span,
    check_cancelled,
    fold,
    index_folder,
    split,
)

from .scanner import LONG_LINE

if TYPE_CHECKING:
    import tantivy

Unit = Literal["lines", "passages"]
Scored = tuple[float, Span]

_PASSAGE_BYTES, _PIECE_BYTES = 900, 2000
_WRITER_BYTES = 40_000_000
_LONGEST_WORD = 200
_GAP = re.compile(rb"[^A-Za-z0-9\x80-\xff]")


def bm25(
    corpus: Corpus,
    query: str,
    /,
    *,
    unit: Unit = "lines",
    top: Count | None = None,
    ignore_case: bool = True,  # noqa: ARG001
) -> Ranking:
    """Rank lines or passages by how well they match the query's words, ignoring case and accents."""
    import tantivy  # noqa: PLC0415

    terms = list(dict.fromkeys(_analyzer().analyze(fold(query))))
    if not terms:
        raise InputError("The query has no words. To find symbols, use the filter 'substring'.")
    folder = index_folder(corpus, f"bm25-2-{unit}", partial(_build, corpus.complete(), unit))
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    searcher = index.searcher()

    def hits(field: str, count: int, excluded: Iterable[Span] = ()) -> tuple[int, list[Scored]]:
        wanted = _query(index.schema, field, terms, corpus, excluded)
        result = searcher.search(wanted, max(count, 1))
        addresses = [address for _, address in result.hits]
        starts, ends = (searcher.fast_field_values(name, addresses) for name in ("start", "end"))
        rows = zip(result.hits, starts, ends, strict=True)
        spans = [(hit[0], Span(corpus, int(start or 0), int(end or 0))) for hit, start, end in rows]
        return int(result.count), spans  # type: ignore[attr-defined]

    long: dict[Span, Scored] = {}  # Each enormous line that matches, with its best piece.
    while found := hits("piece", 1, excluded=long)[1]:
        check_cancelled()
        long[corpus.line_at(found[0][1].start)] = found[0]

    def best(count: int) -> list[Scored]:
        found = hits("text", count)[1] + [(score, line) for line, (score, _) in long.items()]
        return sorted(found, key=lambda hit: -hit[0])[:count]

    def focus(line: Span) -> int:
        return _best_offset(terms, long[line][1] if line in long else line)

    total = hits("text", 1)[0] + len(long)
    return Ranking(min(total, top or total), best, focus, unit)


def _query(
    schema: "tantivy.Schema", field: str, terms: list[str], corpus: Corpus, excluded: Iterable[Span]
) -> "tantivy.Query":
    from tantivy import FieldType, Occur, Query  # noqa: PLC0415

    words = [(Occur.Should, Query.term_query(schema, field, term, "freq")) for term in terms]
    limits = [
        (Occur.MustNot, Query.range_query(schema, "start", FieldType.Integer, *line[1:]))
        for line in excluded
    ]
    if corpus.complete() is not corpus:
        starts = [entry.start for entry in corpus.entries if entry.end > entry.start]
        chosen = Query.term_set_query(schema, "document", starts)
        limits.append((Occur.Must, Query.const_score_query(chosen, 0)))
    query = Query.boolean_query(words)
    return Query.boolean_query([(Occur.Must, query), *limits]) if limits else query


def _analyzer() -> "tantivy.TextAnalyzer":
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer  # noqa: PLC0415

    builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(_LONGEST_WORD))
    return builder.filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()


def _build(corpus: Corpus, unit: Unit, folder: Path) -> None:
    import tantivy  # noqa: PLC0415

    schema = tantivy.SchemaBuilder()
    for name in ("text", "piece"):
        schema.add_text_field(name, tokenizer_name="words", index_option="freq")
    schema.add_integer_field("document", indexed=True)
    schema.add_integer_field("start", fast=True).add_integer_field("end", fast=True)
    index = tantivy.Index(schema.build(), str(folder))
    index.config_reader("manual")
    index.register_tokenizer("words", _analyzer())
    writer = index.writer(_WRITER_BYTES, 2)
    for document in corpus.documents():
        for field, start, end, text in (_lines if unit == "lines" else _passages)(document.whole):
            check_cancelled()
            record = tantivy.Document()
            record.add_text(field, fold(text))
            record.add_integer("document", document.entry.start)
            record.add_integer("start", start)
            record.add_integer("end", end)
            writer.add_document(record)
    writer.commit()
    writer.wait_merging_threads()


def _lines(whole: Span) -> Iterator[tuple[str, int, int, str]]:
    """An enormous line, which can only be a block's last, is indexed in pieces."""
    for block in whole.blocks():
        start, last = block.start, whole.corpus.line_at(block.end - 1)
        is_long = last.size > LONG_LINE
        for line in bytes(block.view[: last.start - start if is_long else None]).split(b"\n"):
            if line:
                yield "text", start, start + len(line), line.decode()
            start += len(line) + 1
        for piece in _split_long_line(last) if is_long else ():
            yield "piece", piece.start, piece.end, piece.text


def _split_long_line(line: Span) -> Iterator[Span]:
    """Cut between words, also where there are no spaces."""
    while line.size:
        middle = line.start + _PIECE_BYTES
        gap = _GAP.search(line.corpus.data, middle, min(middle + _PIECE_BYTES, line.end))
        yield (piece := line.cut(line.start, gap.end() if gap else middle + _PIECE_BYTES))
        line = line.cut(piece.end, line.end)


def _passages(whole: Span) -> Iterator[tuple[str, int, int, str]]:
    for passage in split(whole, _PASSAGE_BYTES):
        text = passage.text
        yield "text", passage.start, passage.end - text.endswith("\n"), text


def _best_offset(terms: list[str], line: Span) -> int:
    stems = [term[:-1] if len(term) > 4 else term for term in terms]  # "happy" is kept as "happi".
    best = max(split(line, 400), key=lambda piece: sum(map(fold(piece.text).__contains__, stems)))
    return (best.start + best.end) // 2
