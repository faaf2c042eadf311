"""The Tantivy index of a text's lines or passages, built at first use and kept beside the text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rlm_core import (
    Corpus,
    Document,
    Span,
    check_cancelled,
    fold,
    header_of,
    index_folder,
    is_json,
    plain_text,
    section_of,
    unescape,
)

from .identifiers import identifier_splitter
from .passages import PASSAGE_BYTES, passages, split_line
from .scanner import LONG_LINE

if TYPE_CHECKING:
    import tantivy

_PIECE_BYTES = 2000
_WRITER_BYTES = 40_000_000
_LONGEST_WORD = 200


def open_index(corpus: Corpus, unit: str) -> "tantivy.Index":
    """Its field `text` has lines or passages, and `piece` the parts of enormous lines."""
    import tantivy  # noqa: PLC0415

    folder = index_folder(corpus, f"bm25-5-{unit}", partial(_build, corpus.complete(), unit))
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    return index


def analyzer(*, stop_words: bool = True) -> "tantivy.TextAnalyzer":
    """What turns folded text into the terms of the index, with or without English stop words."""
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer  # noqa: PLC0415

    builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(_LONGEST_WORD))
    builder = builder if stop_words else builder.filter(Filter.stopword("english"))
    return builder.filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()


def place_of(passage: Span) -> str:
    """The heading path and the table header, which count among a passage's words."""
    return f"{section_of(passage)}\n{header_of(passage)[:PASSAGE_BYTES]}"


def _build(corpus: Corpus, unit: str, folder: Path) -> None:
    import tantivy  # noqa: PLC0415

    schema = tantivy.SchemaBuilder()
    for name in ("text", "piece"):
        schema.add_text_field(name, tokenizer_name="words", index_option="freq")
    schema.add_integer_field("document", indexed=True)
    schema.add_integer_field("start", fast=True).add_integer_field("end", fast=True)
    index = tantivy.Index(schema.build(), str(folder))
    index.config_reader("manual")
    index.register_tokenizer("words", analyzer())
    writer = index.writer(_WRITER_BYTES, 2)
    for document in corpus.documents():
        words = identifier_splitter(document)
        for field, start, end, text in (_lines if unit == "lines" else _passages)(document):
            check_cancelled()
            record = tantivy.Document()
            record.add_text(field, fold(words(text)))
            record.add_integer("document", document.entry.start)
            record.add_integer("start", start)
            record.add_integer("end", end)
            writer.add_document(record)
    writer.commit()
    writer.wait_merging_threads()


def _lines(document: Document) -> Iterator[tuple[str, int, int, str]]:
    """An enormous line, which can only be a block's last, is indexed in pieces."""
    escaped = is_json(document)
    for block in document.whole.blocks():
        start, last = block.start, document.corpus.line_at(block.end - 1)
        is_long = last.size > LONG_LINE
        for line in bytes(block.view[: last.start - start if is_long else None]).split(b"\n"):
            if line:
                yield (
                    "text",
                    start,
                    start + len(line),
                    (unescape(line) if escaped else line).decode(),
                )
            start += len(line) + 1
        for piece in split_line(last, _PIECE_BYTES) if is_long else ():
            yield "piece", piece.start, piece.end, plain_text(piece)


def _passages(document: Document) -> Iterator[tuple[str, int, int, str]]:
    for passage in passages(document):
        if passage.size:
            yield "text", passage.start, passage.end, f"{place_of(passage)}\n{plain_text(passage)}"
