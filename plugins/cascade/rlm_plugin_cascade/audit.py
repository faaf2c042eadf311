"""The statistics of an audit. The guarantee rests on `draw`, `error_bound` and `audit_risk` alone."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

RISK = 0.05
POWER = 0.85
SIZES = (100, 200, 300, 400, 500, 600, 800, 1000, 1300, 1600, 2000, 3000, 5000, 10_000)


def audit_risk(earlier: int) -> float:
    """The risk that an audit may take after `earlier` others: 3.5%, 1.05%, ..., under 5% in all."""
    return RISK * 0.7 * 0.3**earlier


def draw(weights: Ints, size: int, random: np.random.Generator) -> Ints:
    """Draw `size` records without replacement, and give the position of each one's text."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, random.choice(ends[-1], size, replace=False), side="right")


def error_bound(records: int, drawn: int, wrong: int, risk: float) -> int:
    """The exact upper confidence bound on how many of `records` are wrong, given a sample."""
    possible = range(wrong, records - (drawn - wrong) + 1)
    ruled_out = bisect_left(
        possible, True, key=lambda total: hypergeom.cdf(wrong, records, total, drawn) <= risk
    )
    return possible[ruled_out - 1]


def size_to_pass(records: int, expected: float, allowed: int, risk: float) -> int | None:
    """The smallest audit likely to show at most `allowed` wrong, if about `expected` are wrong."""
    if expected >= allowed:
        return None
    if allowed >= records:
        return min(SIZES[0], records)
    for size in SIZES:
        if size > records:
            break
        wrong = hypergeom.ppf(POWER, records, round(expected), size)
        # Wrong guesses that the audit finds are corrected, so they use none of the allowance.
        if hypergeom.cdf(wrong, records, min(records, allowed + wrong + 1), size) <= risk:
            return size
    return None
