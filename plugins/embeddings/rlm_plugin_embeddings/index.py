"""The vectors of a text's passages or lines, in one file beside the text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from rlm_core import (
    Corpus,
    LimitError,
    Span,
    check_cancelled,
    index_folder,
    parsed_ahead,
    passages,
    place_of,
    plain_text,
)

from .cache import VectorCache
from .embedder import Vectors

_VECTORS, _SPANS = "vectors", "spans"
_ROWS_AT_ONCE = 8192
_OVERHEAD = 50  # Beyond its length, a text takes as long as this many characters.


class TooMuchError(LimitError):
    """More of a text lacks vectors than the caller will wait for."""


@dataclass(frozen=True)
class Query:
    """A query's vector, with the index of the same model."""

    folder: Path
    vector: Vectors

    def nearest(self, corpus: Corpus, count: int) -> list[tuple[float, Span]]:
        """The most similar passages or lines among the documents of a view, the best first."""
        spans = np.fromfile(self.folder / _SPANS, "<i8").reshape(-1, 2)
        scores = np.empty(len(spans), np.float32)
        with (self.folder / _VECTORS).open("rb") as file:
            for start in range(0, len(spans), _ROWS_AT_ONCE):
                check_cancelled()
                rows = np.fromfile(file, "<f2", _ROWS_AT_ONCE * len(self.vector))
                rows = rows.astype(np.float32).reshape(-1, len(self.vector))
                scores[start : start + len(rows)] = rows @ self.vector
        seen = np.flatnonzero(_in_view(corpus, spans[:, 0]))
        best = seen[np.argsort(-scores[seen], kind="stable")[:count]]
        return [(float(scores[row]), Span(corpus, *spans[row].tolist())) for row in best]


def prepare(
    cache: VectorCache, unit: str, queries: Sequence[str], most: float = math.inf
) -> dict[str, Query]:
    """Index the cache's text, unless over `most` characters of it are new, and embed the queries."""
    assert cache.corpus
    corpus = cache.corpus.complete()

    def build(folder: Path) -> None:
        cache.fill(new_texts(cache, unit, most), "passage")
        for file in folder.iterdir():  # Those of an earlier text, whose vectors are in the cache.
            file.unlink()
        with (folder / _VECTORS).open("wb") as vectors, (folder / _SPANS).open("wb") as spans:
            for span, text in _units(corpus, unit):
                vectors.write(cache.stored(text, "passage").astype("<f2").tobytes())
                spans.write(np.array(span[1:], "<i8").tobytes())

    model = xxhash.xxh3_64_hexdigest(cache.key("", "passage").encode())
    folder = index_folder(corpus, f"vectors-1-{unit}-{model}", build, incremental=True)
    vectors = cache.get(queries, "query")
    return {query: Query(folder, vector) for query, vector in zip(queries, vectors, strict=True)}


def new_texts(cache: VectorCache, unit: str, most: float = math.inf) -> list[str]:
    """The passages or lines that have no vector. It stops early if they are too many."""
    assert cache.corpus
    texts, size = [], 0
    for text in cache.missing((t for _, t in _units(cache.corpus.complete(), unit)), "passage"):
        texts.append(text)
        if (size := size + len(text) + _OVERHEAD) > most:
            raise TooMuchError(
                f"Making this text's embeddings is too much work for a search (over {most / 1e6:g} "
                f"MB). Load it and run `rlm embed NAME --unit {unit}` first, or use the filter bm25."
            )
    return texts


def _units(corpus: Corpus, unit: str) -> Iterator[tuple[Span, str]]:
    """The same spans that `bm25` ranks, each with the text that stands for it."""
    if unit == "passages":
        spans = chain.from_iterable(map(passages, parsed_ahead(corpus.documents())))
    else:
        spans = chain.from_iterable(document.whole.lines() for document in corpus.documents())
    for span in spans:
        check_cancelled()
        if (text := plain_text(span)).strip():
            yield span, f"{place_of(span).strip()}\n{text}" if unit == "passages" else text


def _in_view(corpus: Corpus, offsets: NDArray[np.int64]) -> NDArray[np.bool_]:
    edges = [edge for entry in corpus.entries for edge in (entry.start, entry.end)]
    return np.asarray(np.searchsorted(edges, offsets, "right") % 2 == 1)
