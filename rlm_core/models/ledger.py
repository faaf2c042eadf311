"""One account for a run and all its descendants. A call's worst case is reserved before it is sent."""

import asyncio
import logging
import math
from dataclasses import dataclass
from typing import Any

from ..budget import Budget
from ..errors import BudgetError, ProviderError
from ..settings import Settings
from ..store.spending import Spending, today
from .provider import Usage

_log = logging.getLogger("rlm")


@dataclass(frozen=True)
class Charge:
    """What some calls take. `unpriced` counts the tokens that `cost` leaves out."""

    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    unpriced: int = 0

    def __add__(self, other: "Charge") -> "Charge":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Charge(*(a + b for a, b in pairs))

    def __mul__(self, times: float) -> "Charge":
        calls, tokens, unpriced = (
            round(n * times) for n in (self.calls, self.tokens, self.unpriced)
        )
        return Charge(calls, tokens, self.cost * times, unpriced)


class Ledger:
    """`usage` starts as what earlier attempts at the same job spent.

    Once it is `halted`, with the reason, the calls in flight finish and no other is allowed.
    """

    def __init__(
        self, budget: Budget, settings: Settings, spending: Spending, usage: dict[str, Any]
    ) -> None:
        self.budget = budget
        self.warning: str | None = None
        self.halted = ""
        self._settings = settings
        self._spending = spending
        self._holds: list[Charge] = []
        self._settled = asyncio.Event()
        self.start_from(usage)

    def start_from(self, usage: dict[str, Any], cache_hits: int = 0) -> None:
        """Take over what the store says that the job has spent."""
        self.usage = usage | {"cache_hits": cache_hits}
        tokens, cost = usage["input_tokens"] + usage["output_tokens"], usage["cost"]
        self._spent = Charge(usage["calls"], tokens, cost or 0.0, tokens if cost is None else 0)
        self._check_soft_limit()

    @property
    def limits(self) -> dict[str, float]:
        """The budget with its defaults. Tokens have one only where a price is unknown."""
        return {"cost": self._settings.max_cost} | self.budget.model_dump(exclude_none=True)

    def left(self) -> str:
        """What remains, in words for a model."""
        used, limits = self._spent, self.limits
        if used.unpriced:
            limits = {"tokens": self._settings.max_tokens} | limits
        parts = [dollars(max(0, limits["cost"] - used.cost))] * bool(used.cost)
        parts += [
            f"{max(0, limits[k] - getattr(used, k)):,} {k}"
            for k in ("tokens", "calls")
            if k in limits
        ]
        return ", ".join(parts)

    def excess(self, more: Charge) -> str | None:
        """Which limit `more` would pass, and how to raise it; None if it fits."""
        total, settings = self._spent + more, self._settings
        for name in ("cost", "tokens", "calls"):
            amount, limit = getattr(total, name), self.limits.get(name)
            if limit is not None and amount > limit + 1e-12:
                return _over(name, limit, amount)
        if self.budget.tokens is None and total.unpriced > settings.max_tokens:
            return f"the model's price is unknown, and {_over('tokens', settings.max_tokens, total.tokens)}"
        return None

    def daily_excess(self, more: Charge) -> str | None:
        """As `excess`, for the ceiling above all runs."""
        if not (more.cost or more.unpriced):
            return None
        (cost, tokens), settings = self._spending.spent(today()), self._settings
        if more.cost and cost + more.cost > settings.daily_cost:
            ceiling, name = f"{dollars(settings.daily_cost)} ({dollars(cost)} is spent)", "COST"
        elif more.unpriced and tokens + more.unpriced > settings.daily_tokens:
            ceiling = f"{settings.daily_tokens:,} unpriced tokens ({tokens:,} are spent)"
            name = "TOKENS"
        else:
            return None
        advice = f"Only the user's setting RLM_DAILY_{name} raises it"
        return f"that would pass the daily ceiling of {ceiling}. {advice}"

    def book(self, day: str, worst: Charge) -> bool:
        """Count a worst case as spent on a day, unless that would pass the ceiling."""
        ceiling = self._settings.daily_cost, self._settings.daily_tokens
        return self._spending.add(day, worst.cost, worst.unpriced, ceiling)

    async def reserve(self, worst: Charge) -> str:
        """Hold room for a call, waiting while calls in flight may yet give some back. Gives the day."""
        while True:
            problem = self.halted or self.excess(sum(self._holds, worst))
            if not problem and self.book(day := today(), worst):
                self._holds.append(worst)
                return day
            if self._holds:
                self._settled.clear()
                await self._settled.wait()
            elif self.halted:
                raise ProviderError(
                    f"{self.halted} The run stopped. Resume it later, or call again with another "
                    "`tier`, which repeats no finished call."
                )
            elif problem := problem or self.daily_excess(worst):
                raise BudgetError(f"The run stopped before its next call: at the worst, {problem}.")

    def settle(self, day: str, held: Charge, charge: Charge, usage: Usage) -> None:
        """Replace a reservation with what the call really took."""
        self._holds.remove(held)
        self._settled.set()
        self._spent += charge
        self.usage["calls"] += charge.calls
        self.usage["input_tokens"] += usage.input_tokens
        self.usage["output_tokens"] += usage.output_tokens
        self.usage["cached_tokens"] += usage.cache_read_tokens
        self.usage["cost"] = None if self._spent.unpriced else round(self._spent.cost, 8)
        self._check_soft_limit()
        self._spending.add(day, charge.cost - held.cost, charge.unpriced - held.unpriced)

    def warn(self, message: str) -> None:
        """Add to the run's `warning`, unless it says that already."""
        if message not in (self.warning or ""):
            self.warning = f"{self.warning or ''} {message}".strip()
            _log.warning(message)

    def _check_soft_limit(self) -> None:
        if self.budget.soft is not None and self._spent.cost > self.budget.soft:
            self.warn(f"The run has passed its soft limit of {dollars(self.budget.soft)}.")


def dollars(amount: float) -> str:
    """An amount for a message. Small ones keep their digits."""
    return f"${amount:,.{1 - math.floor(math.log10(amount)) if 0 < amount < 0.1 else 2}f}"


def _over(name: str, limit: float, amount: float) -> str:
    shown = dollars(limit) if name == "cost" else f"{limit:,} {name}"
    enough = f"{amount * 1.5 + 0.01:.2f}" if name == "cost" else int(amount * 1.5) + 1
    return (
        f"that would pass the budget of {shown}. To raise it, pass `--budget {name}={enough}` "
        f'(over MCP, budget: {{"{name}": {enough}}})'
    )
