"""Ranked search, on a Tantivy index that is built at first use and kept beside the text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rlm_core import Corpus, Count, InputError, Ranking, Span, fold, index_folder, split

if TYPE_CHECKING:
    import tantivy

Unit = Literal["lines", "passages"]

_PASSAGE_BYTES = 900
_WRITER_BYTES = 40_000_000
_LONGEST_WORD = 200


def bm25(
    corpus: Corpus,
    query: str,
    /,
    *,
    unit: Unit = "lines",
    top: Count | None = None,
    ignore_case: bool = True,  # noqa: ARG001
) -> Ranking:
    """Lines, or passages, with any of the query's words, the best first; blind to case and accents."""
    import tantivy  # noqa: PLC0415

    terms = list(dict.fromkeys(_analyzer().analyze(fold(query))))
    if not terms:
        raise InputError("The query has no words. For symbols, use the filter 'substring'.")
    folder = index_folder(corpus, f"bm25-1-{unit}", partial(_build, corpus.complete(), unit))
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    searcher = index.searcher()
    wanted = _query(index.schema, terms, corpus)
    total = int(searcher.search(wanted, 1).count)  # type: ignore[attr-defined]

    def best(count: int) -> list[tuple[float, Span]]:
        hits = searcher.search(wanted, count, count=False).hits if count else []
        addresses = [address for _, address in hits]
        starts, ends = (searcher.fast_field_values(name, addresses) for name in ("start", "end"))
        rows = zip(hits, starts, ends, strict=True)
        return [(hit[0], Span(corpus, int(start or 0), int(end or 0))) for hit, start, end in rows]

    return Ranking(min(total, top or total), best, partial(_focus, terms), unit)


def _query(schema: "tantivy.Schema", terms: list[str], corpus: Corpus) -> "tantivy.Query":
    from tantivy import Occur, Query  # noqa: PLC0415

    words = [(Occur.Should, Query.term_query(schema, "text", term, "freq")) for term in terms]
    if corpus.complete() is corpus:
        return Query.boolean_query(words)
    starts = [entry.start for entry in corpus.entries if entry.end > entry.start]
    chosen = Query.const_score_query(Query.term_set_query(schema, "document", starts), 0)
    return Query.boolean_query([(Occur.Must, Query.boolean_query(words)), (Occur.Must, chosen)])


def _analyzer() -> "tantivy.TextAnalyzer":
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer  # noqa: PLC0415

    builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(_LONGEST_WORD))
    return builder.filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()


def _build(corpus: Corpus, unit: Unit, folder: Path) -> None:
    import tantivy  # noqa: PLC0415

    schema = tantivy.SchemaBuilder().add_text_field(
        "text", tokenizer_name="words", index_option="freq"
    )
    schema.add_integer_field("document", indexed=True)
    schema.add_integer_field("start", fast=True).add_integer_field("end", fast=True)
    index = tantivy.Index(schema.build(), str(folder))
    index.config_reader("manual")
    index.register_tokenizer("words", _analyzer())
    writer = index.writer(_WRITER_BYTES, 2)
    for document in corpus.documents():
        for start, end, text in (_lines if unit == "lines" else _passages)(document.whole):
            record = tantivy.Document()
            record.add_text("text", fold(text))
            record.add_integer("document", document.entry.start)
            record.add_integer("start", start)
            record.add_integer("end", end)
            writer.add_document(record)
    writer.commit()
    writer.wait_merging_threads()


def _lines(whole: Span) -> Iterator[tuple[int, int, str]]:
    for block in whole.blocks():
        start = block.start
        for line in bytes(block.view).split(b"\n"):
            if line:
                yield start, start + len(line), line.decode()
            start += len(line) + 1


def _passages(whole: Span) -> Iterator[tuple[int, int, str]]:
    for passage in split(whole, _PASSAGE_BYTES):
        text = passage.text
        yield passage.start, passage.end - text.endswith("\n"), text


def _focus(terms: list[str], line: Span) -> int:
    stems = [term[:-1] if len(term) > 4 else term for term in terms]  # "happy" is kept as "happi".
    best = max(split(line, 400), key=lambda piece: sum(map(fold(piece.text).__contains__, stems)))
    return (best.start + best.end) // 2
