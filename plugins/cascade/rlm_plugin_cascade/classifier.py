"""A linear classifier over the words, word pairs, first words and character n-grams of texts."""

import re
import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from .audit import Floats, Ints

END = 1000  # Characters read at each end of a long text.
VOCABULARY_TEXTS = 20_000
MOST_FEATURES = 60_000
MOST_EXAMPLES = 12_000
BLOCK = 10_000
SPELLING = 1.5  # The weight of character n-grams beside words and phrases.

# Thai, kana and Chinese characters have no spaces between words, so each stands alone.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[^\W_{UNSPACED}]{{1,30}}|\S")

# liblinear has one random generator for the process: two jobs at once would disturb each other.
TRAINING = threading.Lock()


def terms(text: str) -> Iterator[str]:
    """Words, and phrases, which are told from words by holding a space."""
    if len(text) > 2 * END:
        text = f"{text[:END]} {text[-END:]}"
    words = WORD.findall(text.casefold())
    yield from words
    yield from map(" ".join, pairwise(["<start>", *words, "<end>"]))
    for count in (1, 2, 3):
        yield " ".join(["<first>", *words[:count]])
    yield from (f"<early> {word}" for word in words[:4])


def character_ngrams(term: str) -> list[str]:
    """The character n-grams of a word. A phrase has none, and gives one mark instead."""
    if " " in term:
        return [""]
    word = f" {term} "
    return [word[at : at + n] for n in (3, 4, 5) for at in range(len(word) - n + 1)]


class Classifier:
    """Guesses labels for a fixed list of texts.

    A text's features are `terms @ spelling`. Keeping the two factors apart stores each word's
    n-grams once, however often it occurs.
    """

    def __init__(self, texts: Sequence[str], random: np.random.Generator) -> None:
        self.random = random
        sample = random.choice(len(texts), min(len(texts), VOCABULARY_TEXTS), replace=False)
        words = TfidfVectorizer(analyzer=terms, sublinear_tf=True, max_features=MOST_FEATURES)
        words.fit(texts[index] for index in sample.tolist())
        # In short texts, common words such as "who" and "not" say more than full IDF allows.
        words.idf_ = np.sqrt(words.idf_)
        self.terms = words.transform(texts)
        vocabulary = words.get_feature_names_out()
        is_word = sparse.diags([float(" " not in term) for term in vocabulary])
        letters = TfidfVectorizer(analyzer=character_ngrams, max_features=MOST_FEATURES)
        self.spelling = sparse.hstack(
            [
                sparse.identity(len(vocabulary)),
                SPELLING * is_word @ letters.fit_transform(vocabulary),
            ],
            format="csr",
        )

    def guess(self, known: Ints, labels: Ints, wanted: Ints) -> tuple[Ints, Floats]:
        """Learn the `labels` of `known`; give a label for each of `wanted`, and its margin."""
        chosen = self.random.permutation(len(known))[:MOST_EXAMPLES]
        known, labels = known[chosen], labels[chosen]
        if not 2 <= len(np.unique(labels)) <= len(labels) / 2:
            commonest = np.bincount(labels, minlength=1).argmax()
            return np.full(len(wanted), commonest), np.zeros(len(wanted))
        classes, codes = np.unique(labels, return_inverse=True)
        guesses, margins = [], []
        for scores in self.scores(known, codes, wanted):
            second, best = np.partition(scores, -2)[:, -2:].T
            guesses.append(classes[scores.argmax(axis=1)])
            margins.append(best - second)
        return np.concatenate(guesses), np.concatenate(margins)

    def scores(self, known: Ints, codes: Ints, wanted: Ints) -> Iterator[Floats]:
        """How well `wanted` fit each label, in blocks of rows. `codes` count the labels from 0."""
        with TRAINING:
            model = LinearSVC(dual=True, tol=0.1, random_state=0)
            model.fit(self.terms[known] @ self.spelling, codes)
        by_term = self.spelling @ model.coef_.T
        for start in range(0, len(wanted), BLOCK):
            scores = self.terms[wanted[start : start + BLOCK]] @ by_term + model.intercept_
            yield np.hstack([-scores, scores]) if len(model.classes_) == 2 else scores

    def varied(self, indices: Ints, costs: Floats, count: int) -> Ints:  # noqa: ARG002
        """The places of `count` texts to ask about, among `indices` in the order of their `costs`."""
        return np.arange(count)
