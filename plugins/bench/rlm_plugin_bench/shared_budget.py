"""One budget over many runs."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from rlm_core import Runtime


class SharedBudget:
    """What is left of a budget. `unpriced` is the default limit on tokens that have no known price."""

    def __init__(self, budget: object, runtime: Runtime) -> None:
        """`budget` is read as `ask` reads it, and the user's settings fill in the rest."""
        given = {"question": "?"} | ({} if budget is None else {"budget": budget})
        valid = runtime.registry.get("operations", "ask").options.validate(given)
        defaults = {"cost": runtime.settings.max_cost, "unpriced": runtime.settings.max_tokens}
        self._limits: dict[str, float] = defaults | (valid.get("budget") or {})
        self._spent: Counter[str] = Counter()
        self._started = time.monotonic()

    def spend(self, usage: Mapping[str, Any]) -> None:
        """Subtract what a run used, or its cost estimate."""
        tokens, cost = usage["input_tokens"] + usage["output_tokens"], usage["cost"]
        self._spent.update({"calls": usage["calls"], "tokens": tokens})
        self._spent.update({"unpriced": tokens} if cost is None else {"cost": cost, "soft": cost})

    @property
    def remaining(self) -> dict[str, Any]:
        """The budget for the next run."""
        return {name: self._left(name) for name in self._limits if name != "unpriced"}

    @property
    def unpriced(self) -> int:
        """The setting `max_tokens` for the next run."""
        return int(self._left("unpriced"))

    def _left(self, name: str) -> float:
        spent = time.monotonic() - self._started if name == "seconds" else self._spent[name]
        return max(0, self._limits[name] - spent)
