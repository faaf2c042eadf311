"""Work on a text that is kept in parts, so that an edit or an append redoes only its own."""

import marshal
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import xxhash

from ..text.corpus import Corpus, Span
from .index_folders import format_facts, index_folder

SEGMENT_BYTES = 4 << 20
"""About the size of a segment of a large document."""
_VALUES = "values"


def segments(corpus: Corpus) -> list[Span]:
    """Each document with text, a large one in runs of whole lines. An append changes only the last."""
    return [
        part for document in corpus.documents() for part in document.whole.blocks(SEGMENT_BYTES)
    ]


def segment_key(segment: Span) -> str:
    """A hash of a segment's text, and of what its document's name and loader say about that."""
    entry = segment.document.entry
    facts = format_facts(entry), segment.start == entry.start
    return xxhash.xxh3_128_hexdigest(segment.view, xxhash.xxh3_64_intdigest(repr(facts).encode()))


def by_segment(
    corpus: Corpus,
    name: str,
    parts: Sequence[Span],
    compute: Callable[[Sequence[Span]], Iterable[Any]],
) -> list[Any]:
    """A value for each of the `parts` of `corpus.complete()`, kept with the text under `name`.

    `compute` gives the values of those parts that the text's earlier version did not have. A value
    must be one that `marshal` can write, and must not depend on where in the text its part lies.
    """
    if corpus.path is None:
        return list(compute(parts))

    def build(folder: Path) -> None:
        file, keys = folder / _VALUES, list(map(segment_key, parts))
        known = dict(marshal.loads(file.read_bytes())) if file.exists() else {}
        new = {key: part for key, part in zip(keys, parts, strict=True) if key not in known}
        known |= dict(zip(new, compute(list(new.values())), strict=True))
        file.unlink(missing_ok=True)
        file.write_bytes(marshal.dumps([(key, known[key]) for key in keys]))

    folder = index_folder(corpus, name, build, incremental=True)
    return [value for _, value in marshal.loads((folder / _VALUES).read_bytes())]
