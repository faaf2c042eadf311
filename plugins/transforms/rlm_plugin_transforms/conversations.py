"""The transform that writes out a recorded conversation."""

from collections.abc import Iterator

from rlm_core import Corpus, InputError, Lines, is_json, readable


def turns(corpus: Corpus, /) -> Iterator[Lines]:
    """Write a transcript in JSON Lines as its turns, and other JSON without its escapes."""
    if not (documents := [document for document in corpus.documents() if is_json(document)]):
        raise InputError("The context has no JSON, so it has no turns to write out.")
    escaped = {document.entry.start for document in documents}
    for document in corpus.documents():
        kind = "text" if document.entry.start in escaped else None
        for block in document.whole.blocks():
            yield Lines(document, list(map(readable, block.lines())), block.numbers(), kind)
