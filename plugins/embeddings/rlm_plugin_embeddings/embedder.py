"""What a local model and a provider's have in common: batches, prefixes, and texts in parts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlm_core import Corpus, Settings, filled_groups, split

from .model_files import Family

Role = Literal["query", "passage", "record"]
Vectors = NDArray[np.float32]
Keep = Callable[[Sequence[str], Sequence[Vectors]], None]

_BATCH_TEXTS, _BATCH_CHARACTERS = 128, 40_000


class Embedder(Protocol):
    """`identity` changes whenever the same text would get another vector."""

    name: str
    identity: str
    family: Family

    def embed(self, texts: Sequence[str], prefix: str, keep: Keep) -> None:
        """Give each batch of texts to `keep` with their unit vectors, as soon as it has them."""


def prefix_for(role: Role, embedder: Embedder, settings: Settings) -> str:
    """What the model expects before such a text."""
    return str(settings.embedding_prefixes.get(role, getattr(embedder.family, role)))


def batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """Runs of texts that take about a second."""
    return filled_groups(texts, _BATCH_TEXTS, _BATCH_CHARACTERS, len)


def parts(text: str, most_bytes: int) -> list[str]:
    """All of a text, cut at paragraphs, lines, sentences or words. No part is blank."""
    if len(text.encode()) <= most_bytes:
        return [text]
    pieces = split(Corpus.of(text).whole, max(most_bytes, 1))
    return list(filter(None, (piece.text.strip() for piece in pieces)))


def halves(text: str) -> list[str]:
    """Shorter parts of a text that has turned out to be too long."""
    return parts(text, len(text.encode()) * 2 // 3)


def pooled(texts: Sequence[str], vectors: ArrayLike) -> Vectors:
    """One unit vector for some parts, in which each counts by its length."""
    return unit(np.array([len(text) for text in texts]) @ unit(vectors))


def unit(vectors: ArrayLike) -> Vectors:
    """A vector, or each row, scaled to length 1."""
    values = np.asarray(vectors, np.float32)
    return np.asarray(values / np.linalg.norm(values, axis=-1, keepdims=True))
