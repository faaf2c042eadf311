"""How much a model can read before a run's time is up."""

import math
import time

from rlm_core import Run


def readable_tokens(run: Run) -> float:
    """The tokens that one call after another can read in the time that is left, at the pace so far."""
    seconds, tokens = run.time_limit, run.progress()["usage"]["input_tokens"]
    spent = time.time() - run.job.created
    has_pace = seconds and tokens and 0 < spent < seconds
    return (seconds - spent) * tokens / spent if seconds and has_pace else math.inf
