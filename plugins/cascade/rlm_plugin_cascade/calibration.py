"""How likely a guess is to be wrong. This steers the cost of a run; the guarantee never uses it."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from .audit import Floats

DECAY = 0.8  # Each round's classifier is better than the last, so old evidence counts for less.


class Calibration:
    """A logistic curve from margin to error, fitted to guesses made before the model was asked."""

    def __init__(self) -> None:
        # One right and one wrong guess, so that there is always a curve to fit.
        self.margins = np.zeros(2)
        self.wrong = np.array([False, True])
        self.weights = np.ones(2)

    def record(self, margins: Floats, wrong: NDArray[np.bool_]) -> None:
        """Add a round's guesses."""
        self.margins = np.concatenate([self.margins, margins])
        self.wrong = np.concatenate([self.wrong, wrong])
        self.weights = np.concatenate([self.weights * DECAY, np.ones(len(wrong))])

    def chances(self, margins: Floats) -> Floats:
        """The chance that each guess is wrong."""
        # Heavier weights weaken the penalty; its own parameter differs between versions.
        curve = LogisticRegression().fit(self.margins[:, None], self.wrong, self.weights * 10)
        return np.asarray(expit(curve.intercept_[0] + min(curve.coef_[0, 0], 0) * margins))
