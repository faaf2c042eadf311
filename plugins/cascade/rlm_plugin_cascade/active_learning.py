"""The cascade's loop: ask, learn, and audit when an audit is likely to pass."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from rlm_core import Guesses, Labelling, SetupError

from .audit import Floats, Ints, audit_risk, draw, error_bound, size_to_pass
from .calibration import Calibration
from .classifier import Classifier
from .kernel_classifier import KernelClassifier

UNASKED, FAILED = -2, -1
BATCH = 100
MOST_ROUNDS = 36
RANDOM_SHARE = 0.1  # Of each round: it finds unseen labels, and errors among confident guesses.
LEAST_SAVING = 0.15  # Of the texts. Exact counts are worth more than a smaller saving.
WORST_ERROR = 1 / 3  # Poorer guesses are noise, even where the target would leave room for them.
SAFETY_FACTOR = 1.15  # Predictions are noisy, and a failed audit costs more than a late one.
LOG_ODDS_SLOPE = 3.0  # How fast the log odds of an error typically fall with the margin.
# Beyond these, embeddings take hours to save a small share of the calls.
MOST_EMBEDDED_TEXTS, MOST_EMBEDDED_CHARACTERS = 100_000, 30_000_000


@dataclass(frozen=True)
class Predictions:
    """Frozen guesses for the unasked texts, the most worth asking about first."""

    indices: Ints
    weights: Ints
    labels: Ints
    margins: Floats
    chances: Floats
    costs: Floats


class ActiveLearner:
    """One run of the cascade."""

    def __init__(self, labelling: Labelling) -> None:
        self.labelling = labelling
        self.codes = {label: code for code, label in enumerate(labelling.labels)}
        self.weights = np.array(labelling.weights, dtype=np.int64)
        self.total = int(self.weights.sum())
        self.needed = math.ceil(Fraction(str(labelling.accuracy)) * self.total)
        self.answers = np.full(len(self.weights), UNASKED)
        self.random = np.random.default_rng(labelling.seed % 2**64)
        self.calibration = Calibration()
        self.audits = 0

    async def run(self) -> Guesses:
        """Guesses that passed an audit; otherwise none, with every text asked about."""
        first = BATCH * math.ceil(3 * len(self.codes) / BATCH)
        if len(self.weights) > first + 2 * BATCH and self.allowed_errors():
            await self.ask(np.unique(draw(self.weights, first, self.random)))
            if guesses := await self.learn():
                return guesses
        if len(rest := self.unasked()):
            await self.ask(rest)
        return Guesses({}, self.agreement(0), 0)

    async def learn(self) -> Guesses | None:
        """Ask and audit in rounds, for as long as guessing could still pay."""
        classifier = await self.classifier()
        least = BATCH + LEAST_SAVING * len(self.weights)
        for _ in range(MOST_ROUNDS):
            if len(self.unasked()) < least or self.allowed_errors() <= 0:
                break
            draft = await asyncio.to_thread(self.predict, classifier)
            if len(draft.indices) < 2 / 3 * len(self.weights) and draft.chances.mean() > 1 / 2:
                break  # Mostly wrong after a third of the texts: more training would be wasted.
            if size := self.audit_size(draft):
                if guesses := await self.audit(draft, size):
                    return guesses
            else:
                await self.check(draft, self.next_batch(draft, classifier))
        return None

    async def classifier(self) -> Classifier:
        """One that uses embeddings, if they can be had."""
        texts, embed = self.labelling.texts, self.labelling.embed
        small = (
            len(texts) <= MOST_EMBEDDED_TEXTS and sum(map(len, texts)) <= MOST_EMBEDDED_CHARACTERS
        )
        if embed and small:
            with suppress(SetupError):  # No embedding model has been set up.
                blocks = (texts[at : at + 10_000] for at in range(0, len(texts), 10_000))
                vectors = np.vstack([np.array(await embed(each), np.float32) for each in blocks])
                return await asyncio.to_thread(KernelClassifier, texts, self.random, vectors)
        return await asyncio.to_thread(Classifier, texts, self.random)

    def predict(self, classifier: Classifier) -> Predictions:
        """Train on every answer so far, and guess the rest."""
        known = np.flatnonzero(self.answers >= 0)
        rest = self.random.permutation(self.unasked())  # So that ties fall at random.
        labels, margins = classifier.guess(known, self.answers[known], rest)
        costs = LOG_ODDS_SLOPE * margins - np.log(self.weights[rest])
        order = np.argsort(costs, kind="stable")
        rest, labels, margins = rest[order], labels[order], margins[order]
        chances = self.calibration.chances(margins)
        return Predictions(rest, self.weights[rest], labels, margins, chances, costs[order])

    def batch_size(self) -> int:
        """The size of the next training batch. They grow so that `MOST_ROUNDS` about cover the input."""
        growth = (len(self.weights) / BATCH) ** (1 / MOST_ROUNDS) - 1
        return BATCH * max(1, round(growth * np.count_nonzero(self.answers != UNASKED) / BATCH))

    def next_batch(self, draft: Predictions, classifier: Classifier) -> Ints:
        """The places in `draft` to ask about next: the most doubtful, and a few at random."""
        size = min(self.batch_size(), len(draft.indices))
        doubtful = classifier.varied(draft.indices, draft.costs, size - int(size * RANDOM_SHARE))
        rest = np.delete(np.arange(len(draft.indices)), doubtful)
        others = rest[draw(draft.weights[rest], size - len(doubtful), self.random)]
        return np.union1d(doubtful, others)

    def audit_size(self, draft: Predictions) -> int | None:
        """How many records to audit now, or None if more training first looks cheaper."""

        def size_without(count: int) -> int | None:
            records = int(draft.weights[count:].sum())
            expected = SAFETY_FACTOR * float(draft.weights[count:] @ draft.chances[count:])
            if expected >= WORST_ERROR * records:
                return None
            return size_to_pass(records, expected, self.allowed_errors(), audit_risk(self.audits))

        step, now = self.batch_size(), size_without(0)
        if now is None or len(draft.indices) - now < LEAST_SAVING * len(self.weights):
            return None
        # A training batch also improves the other guesses, taken to be worth as much again.
        later = size_without(2 * step)
        return now if later is None or now <= step + later else None

    async def audit(self, draft: Predictions, size: int) -> Guesses | None:
        """Test `draft` on a fresh sample of its records; give its guesses if they pass."""
        risk = audit_risk(self.audits)
        self.audits += 1
        places, times = np.unique(draw(draft.weights, size, self.random), return_counts=True)
        wrong = await self.check(draft, places)
        bound = error_bound(int(draft.weights.sum()), size, int(times[wrong].sum()), risk)
        # Audited texts now have the model's label, or are counted among its failures.
        unseen = bound - int(draft.weights[places][wrong].sum())
        if not 0 <= unseen <= self.allowed_errors():
            return None
        indices, codes = np.delete(draft.indices, places), np.delete(draft.labels, places)
        pairs = sorted(zip(indices.tolist(), codes.tolist(), strict=True))
        labels = {index: self.labelling.labels[code] for index, code in pairs}
        return Guesses(labels, self.agreement(unseen), len(places))

    async def check(self, draft: Predictions, places: Ints) -> NDArray[np.bool_]:
        """Ask about these places in `draft`, and tell which of their guesses were wrong."""
        await self.ask(draft.indices[places])
        wrong = np.asarray(self.answers[draft.indices[places]] != draft.labels[places])
        self.calibration.record(draft.margins[places], wrong)
        return wrong

    async def ask(self, indices: Ints) -> None:
        """Ask the model, and keep its answers."""
        labels = await self.labelling.ask(indices.tolist())
        self.answers[indices] = [FAILED if label is None else self.codes[label] for label in labels]

    def unasked(self) -> Ints:
        """The texts that the model has not been asked about."""
        return np.flatnonzero(self.answers == UNASKED)

    def failed(self) -> int:
        """The number of records that the model failed on."""
        return int(self.weights[self.answers == FAILED].sum())

    def allowed_errors(self) -> int:
        """How many records may be guessed wrongly."""
        return self.total - self.needed - self.failed()

    def agreement(self, wrong: int) -> float:
        """The share of records with the model's label, if `wrong` are guessed wrongly."""
        return (self.total - self.failed() - wrong) / self.total if self.total else 1.0
