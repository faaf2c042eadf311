"""The batches that jobs have left with vendors."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from .catalog import Catalog

# A batch goes through these stages in turn. One that is intended may or may not have arrived.
INTENDED, SUBMITTED, COLLECTED, DELETED = "intended", "submitted", "collected", "deleted"
OPEN = (INTENDED, SUBMITTED)
_COLUMNS = ("id", "job_id", "stage", "cancelled")


@dataclass
class Batch:
    """One batch of `count` requests and `size` bytes. `cost` and `unpriced` are booked on `day`.

    `account` and `settings` are hashes of its address and key, and of what shapes its cache keys.
    `missed` is when it was first looked for without a `vendor_id`, and `done` counts its replies.
    """

    id: str
    job_id: str | None
    provider: str
    model: str
    account: str
    settings: str
    round: int
    count: int
    size: int
    created: float
    day: str
    cost: float
    unpriced: int
    stage: str = INTENDED
    cancelled: bool = False
    vendor_id: str | None = None
    missed: float | None = None
    done: int = 0
    too_large: bool = False


class Batches:
    """A store's batches. Only the holder of a batch's lock, from `jobs.exclusively`, saves it."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def all(self, batch_id: str | None = None) -> list[Batch]:
        """Every batch, the oldest first; or only the one with that id."""
        sql = f"SELECT facts, {', '.join(_COLUMNS)} FROM batches WHERE id = coalesce(?, id) ORDER BY rowid"
        rows = self._catalog.query(sql, batch_id)
        return [
            Batch(**json.loads(row[0]) | {name: row[name] for name in _COLUMNS}) for row in rows
        ]

    def of(self, job_id: str, shared: Sequence[str] = ()) -> list[Batch]:
        """A job's own batches, and those that it shares with other jobs."""
        return [batch for batch in self.all() if batch.job_id == job_id or batch.id in shared]

    def any_open(self, job_id: str, shared: Sequence[str] = ()) -> bool:
        """Whether a job has replies yet to come."""
        return any(batch.stage in OPEN for batch in self.of(job_id, shared))

    def calls(self, batch: Batch) -> dict[str, Any]:
        """What is kept about a batch's calls. It goes when the job does."""
        row = self._catalog.one("SELECT calls FROM batches WHERE id = ?", batch.id)
        return dict(json.loads(row[0])) if row else {}

    def save(self, batch: Batch, calls: dict[str, Any] | None = None, **changes: Any) -> None:
        """Durably save a batch with some `changes` to its fields, and any new `calls`."""
        vars(batch).update(changes)
        with self._catalog.write() as db:
            db.execute(
                "INSERT INTO batches (id, job_id, stage, facts, calls) "
                "VALUES (?1, ?2, ?3, ?4, coalesce(?5, '{}')) ON CONFLICT DO UPDATE SET stage = ?3, "
                "facts = ?4, calls = iif(job_id IS NULL, '{}', coalesce(?5, calls))",
                (
                    *(batch.id, batch.job_id, batch.stage, json.dumps(asdict(batch))),
                    None if calls is None else json.dumps(calls),
                ),
            )
            db.execute("DELETE FROM batches WHERE job_id IS NULL AND stage = ?", (DELETED,))
