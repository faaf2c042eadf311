"""The Tantivy index of a text's lines or passages, built at first use and kept beside the text."""

import marshal
from collections import Counter
from collections.abc import Iterator, Set
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rlm_core import (
    SEGMENT_BYTES,
    Corpus,
    Document,
    check_cancelled,
    content_type,
    fold,
    index_folder,
    is_json,
    parsed_ahead,
    passages,
    place_of,
    plain_text,
    segment_key,
    split_line,
    unescape,
)

from .identifiers import identifier_splitter
from .scanner import LONG_LINE

if TYPE_CHECKING:
    import tantivy

_PIECE_BYTES = 2000
_WRITER_BYTES = 40_000_000
_LONGEST_WORD = 200
_PARTS, _MOST_REMOVED = "parts", 0.1

_Key = tuple[str, int]  # A hash, and which of the parts with that hash it is.


class WordIndex(NamedTuple):
    """Its field `text` has lines or passages, and `piece` the parts of enormous lines.

    The `start` and `end` of each count from the start of its `part`, which `starts` gives.
    """

    words: "tantivy.Index"
    starts: dict[int, int]


def open_index(corpus: Corpus, unit: str) -> WordIndex:
    """After a change to the context, only the parts that changed are indexed again."""
    import tantivy  # noqa: PLC0415

    build = partial(_build, corpus.complete(), unit)
    folder = index_folder(corpus, f"bm25-5-{unit}", build, incremental=True)
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    parts = marshal.loads((folder / _PARTS).read_bytes())["parts"]
    return WordIndex(index, {number: start for number, start, _ in parts.values()})


def analyzer(*, stop_words: bool = True) -> "tantivy.TextAnalyzer":
    """What turns folded text into the terms of the index, with or without English stop words."""
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer  # noqa: PLC0415

    builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(_LONGEST_WORD))
    builder = builder if stop_words else builder.filter(Filter.stopword("english"))
    return builder.filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()


def _build(corpus: Corpus, unit: str, folder: Path) -> None:
    import tantivy  # noqa: PLC0415

    parts, seen = {}, Counter[str]()
    for part in _parts(corpus, unit):
        seen[digest := segment_key(part.whole)] += 1
        parts[digest, seen[digest]] = part
    earlier, removed, numbers = _earlier(folder, parts.keys(), len(corpus.data))
    schema = tantivy.SchemaBuilder()
    for name in ("text", "piece"):
        schema.add_text_field(name, tokenizer_name="words", index_option="freq")
    schema.add_integer_field("part", indexed=True, fast=True)
    schema.add_integer_field("start", fast=True).add_integer_field("end", fast=True)
    index = tantivy.Index(schema.build(), str(folder))
    index.config_reader("manual")
    index.register_tokenizer("words", analyzer())
    writer, listed = index.writer(_WRITER_BYTES, 2), {}
    for key in earlier.keys() - parts.keys():
        writer.delete_documents_by_term("part", earlier[key])
    new = parsed_ahead(part for key, part in parts.items() if key not in earlier)
    for key, part in parts.items():
        number, base = earlier[key] if key in earlier else next(numbers), part.entry.start
        listed[key] = number, base, part.whole.size
        words = str if key in earlier else identifier_splitter(part)
        for field, start, end, text in (
            () if key in earlier else _lines(part) if unit == "lines" else _passages(next(new))
        ):
            check_cancelled()
            record = tantivy.Document()
            record.add_text(field, fold(words(text)))
            record.add_integer("part", number)
            record.add_integer("start", start - base)
            record.add_integer("end", end - base)
            writer.add_document(record)
    writer.commit()
    writer.wait_merging_threads()
    (folder / _PARTS).write_bytes(
        marshal.dumps({"parts": listed, "removed": removed, "next": next(numbers)})
    )


def _parts(corpus: Corpus, unit: str) -> Iterator[Document]:
    """What is indexed independently: a segment, or a whole document if its headings matter."""
    for document in corpus.documents():
        entry, blocks = document.entry, list(document.whole.blocks(SEGMENT_BYTES))
        kind = content_type(document) if blocks[1:] else ""
        if kind and (unit == "lines" or kind in ("log", "jsonl")):
            for _, start, end in blocks:
                yield Document(corpus, entry._replace(start=start, end=end, kind=kind))
        elif blocks:
            yield document


def _earlier(
    folder: Path, wanted: Set[_Key], size: int
) -> tuple[dict[_Key, int], int, Iterator[int]]:
    """The number of each part that the index has, the bytes removed from it in all, and new numbers.

    Removed text still counts in the words' frequencies, so once there is much, the index starts afresh.
    """
    if (file := folder / _PARTS).exists():
        known = marshal.loads(file.read_bytes())
        file.unlink()
        parts = known["parts"]
        removed = known["removed"] + sum(parts[key][2] for key in parts.keys() - wanted)
        if removed <= size * _MOST_REMOVED:
            return {key: part[0] for key, part in parts.items()}, removed, count(known["next"])
    for file in folder.iterdir():
        file.unlink()
    return {}, 0, count()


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
