"""The day's spending, shared by all of the user's projects and processes."""

import time
from pathlib import Path

from .catalog import Catalog


def today() -> str:
    """The local date."""
    return time.strftime("%Y-%m-%d")


class Spending:
    """Amounts are added before a call and corrected after it, so a crash errs on the high side."""

    def __init__(self, folder: Path) -> None:
        self.catalog = Catalog(folder, "spending")

    def spent(self, day: str) -> tuple[float, int]:
        """The dollars of a day, and its tokens that had no known price."""
        row = self.catalog.one("SELECT cost, tokens FROM days WHERE day = ?", day)
        return (row[0], row[1]) if row else (0.0, 0)

    def add(
        self, day: str, cost: float, tokens: int, ceiling: tuple[float, int] | None = None
    ) -> bool:
        """Add to a day, unless that would pass the ceiling."""
        if not (cost or tokens):
            return True
        with self.catalog.write(durable=False) as db:
            amounts = zip((cost, tokens), self.spent(day), ceiling, strict=True) if ceiling else ()
            if any(more and spent + more > most for more, spent, most in amounts):
                return False
            db.execute(
                "INSERT INTO days VALUES (?1, ?2, ?3) "
                "ON CONFLICT DO UPDATE SET cost = cost + ?2, tokens = tokens + ?3",
                (day, cost, tokens),
            )
        return True
