"""Running a chunker in a worker process. That loads this file by its path, so imports are absolute."""

from importlib import import_module
from typing import Any

from rlm_core.text.corpus import Corpus, Entry
from rlm_core.text.line_index import LineIndex


def chunk_offsets(
    text: bytes, source: str, kind: str | None, chunker: tuple[str, str], options: dict[str, Any]
) -> list[tuple[int, int]]:
    """The start and end of each span that a chunker, given by module and name, makes of a text."""
    data = text if text.endswith(b"\n") else text + b"\n"
    corpus = Corpus(data, LineIndex.build(data), [Entry(source, 0, len(text), kind=kind)])
    function = getattr(import_module(chunker[0]), chunker[1])
    return [span[1:] for span in function(next(corpus.documents()), **options)]
