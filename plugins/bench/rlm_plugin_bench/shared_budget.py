"""One budget over many runs."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

from rlm_core import Runtime


class Allowance:
    """What is left of a budget. `unpriced` is the default limit on tokens that have no known price."""

    def __init__(self, budget: Mapping[str, Any], cost: float, unpriced: int) -> None:
        self._limits = {"cost": cost, "unpriced": unpriced, **budget}
        self._spent: Counter[str] = Counter()
        self._started = time.monotonic()

    @classmethod
    def of(cls, budget: object, runtime: Runtime) -> Self:
        """From an argument, which is read as `ask` reads it, and the user's defaults."""
        given = {"question": "?"} | ({} if budget is None else {"budget": budget})
        valid = runtime.registry.get("operations", "ask").options.validate(given)
        return cls(
            valid.get("budget") or {}, runtime.settings.max_cost, runtime.settings.max_tokens
        )

    def spend(self, usage: Mapping[str, Any]) -> None:
        """Take off what a run used, or what it is quoted."""
        tokens, cost = usage["input_tokens"] + usage["output_tokens"], usage["cost"]
        self._spent.update({"calls": usage["calls"], "tokens": tokens})
        self._spent.update({"unpriced": tokens} if cost is None else {"cost": cost, "soft": cost})

    @property
    def budget(self) -> dict[str, Any]:
        """The budget for the next run."""
        return {name: self._left(name) for name in self._limits if name != "unpriced"}

    @property
    def unpriced(self) -> int:
        """The setting `max_tokens` for the next run."""
        return int(self._left("unpriced"))

    def _left(self, name: str) -> float:
        spent = time.monotonic() - self._started if name == "seconds" else self._spent[name]
        left: float = max(0, self._limits[name] - spent)
        return left
