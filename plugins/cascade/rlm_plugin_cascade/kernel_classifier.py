"""Kernel ridge regression over the texts' embeddings and their words, for when there are embeddings."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from rlm_core import check_cancelled

from .audit import Floats, Ints
from .classifier import Classifier

Vectors = NDArray[np.float32]

BLOCK = 1000
MEANING, SHARPNESS, RIDGE = 0.6, 2, 0.1  # Its share of the kernel; its fall with distance.
NEIGHBOURS, MOST_CANDIDATES = 10, 20_000
CLUSTERS, TEMPERATURE, SHRINKAGE = 0.7, 20, 0.3  # The weight of `_clusters`, and its caution.
REDUNDANCY = 1.2  # What a text loses, in log odds, if its twin is in the batch already.


class KernelClassifier(Classifier):
    """It also learns from the texts that have no label: from their neighbours and their clusters."""

    def __init__(self, texts: Sequence[str], random: np.random.Generator, vectors: Vectors) -> None:
        super().__init__(texts, random)
        # Some models put all texts close together, so only what sets one apart is kept.
        self.own = own = normalize(vectors - vectors.mean(axis=0))
        candidates = own[random.permutation(len(own))[:MOST_CANDIDATES]]
        self.vectors: Vectors = np.empty_like(own)  # Each is drawn towards its neighbours.
        norms = np.empty(len(own))
        for block in _blocks(len(own)):
            nearest = np.argpartition(own[block] @ candidates.T, -NEIGHBOURS)[:, -NEIGHBOURS:]
            self.vectors[block] = normalize(own[block] + candidates[nearest].mean(axis=1))
            norms[block] = sparse.linalg.norm(self.terms[block] @ self.spelling, axis=1)
        self.terms = sparse.diags(1 / np.maximum(norms, 1e-9)) @ self.terms

    def scores(self, known: Ints, codes: Ints, wanted: Ints) -> Iterator[Floats]:
        """See `Classifier`."""
        words, examples = self.terms[known] @ self.spelling, self.vectors[known]
        kernel = np.empty((len(known), len(known)), np.float32)
        for block in _blocks(len(known)):
            kernel[block] = MEANING * _likeness(examples[block], examples)
            kernel[block] += (1 - MEANING) * (words[block] @ words.T).toarray()
        kernel[np.diag_indices_from(kernel)] += RIDGE
        targets = np.eye(codes.max() + 1, dtype=np.float32)
        weights = linalg.cho_solve(linalg.cho_factor(kernel.T, overwrite_a=True), targets[codes])
        scores = (1 - MEANING) * (self.terms[wanted] @ (self.spelling @ (words.T @ weights)))
        for block in _blocks(len(wanted)):
            scores[block] += MEANING * _likeness(self.vectors[wanted[block]], examples) @ weights
        members = targets[np.concatenate([codes, scores.argmax(axis=1)])]
        chances = _clusters(self.own[np.concatenate([known, wanted])], members)[len(known) :]
        yield 2 * (scores + CLUSTERS * chances)  # On the scale of a linear SVM's.

    def varied(self, indices: Ints, costs: Floats, count: int) -> Ints:
        """See `Classifier`. One answer settles much of the doubt about the texts that are like it."""
        vectors, costs = self.vectors[indices[: 4 * count]], costs[: 4 * count].copy()
        covered, chosen = np.zeros(len(costs)), []
        for _ in range(count):
            chosen.append(place := np.argmin(costs + REDUNDANCY * covered))
            costs[place] = np.inf
            covered = np.maximum(covered, _likeness(vectors[place], vectors))
        return np.array(chosen, np.int64)


def _likeness(some: Vectors, others: Vectors) -> Vectors:
    return np.asarray(np.exp(SHARPNESS * (some @ others.T - 1)))


def _clusters(vectors: Vectors, members: Vectors) -> Vectors:
    """Each text's chance of each label, by a linear discriminant of all texts as they are guessed."""
    centres = members.T @ vectors / members.sum(axis=0)[:, None]
    residues = vectors - members @ centres
    spread = residues.T @ residues / len(vectors)
    spread[np.diag_indices_from(spread)] += SHRINKAGE * spread.diagonal().mean() + 1e-6
    directions = np.linalg.solve(spread, centres.T)
    fits = vectors @ directions - (centres.T * directions).sum(axis=0) / 2
    return np.asarray(softmax(fits / TEMPERATURE, axis=1))


def _blocks(count: int) -> Iterator[slice]:
    for start in range(0, count, BLOCK):
        check_cancelled()
        yield slice(start, start + BLOCK)
