"""Batches of a job that wait for workers outside it, each leased to one at a time."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..cancellation import refuse_change_if_cancelled
from ..errors import NotFoundError
from ..store import Store

Payload = dict[str, Any]


class BatchQueue:
    """The batches that wait for outside workers. One is open while its payload has `items`."""

    def __init__(self, store: Store) -> None:
        self._catalog = store._catalog

    def put(self, job_id: str, payloads: Iterable[Payload]) -> None:
        """Add batches."""
        rows = ((job_id, json.dumps(payload), len(payload["items"])) for payload in payloads)
        with self._catalog.write() as db:
            db.executemany("INSERT INTO work (job_id, payload, items) VALUES (?, ?, ?)", rows)

    def claim(self, job_id: str, seconds: float) -> tuple[int, Payload] | None:
        """Lease the oldest open batch that nobody holds."""
        free = "SELECT id, payload FROM work WHERE job_id = ? AND items > 0 AND leased_until <= ? LIMIT 1"
        with self._catalog.write(durable=False) as db:
            if (row := db.execute(free, (job_id, time.time())).fetchone()) is None:
                return None
            db.execute(
                "UPDATE work SET leased_until = ? WHERE id = ?", (time.time() + seconds, row[0])
            )
        return row[0], json.loads(row[1])

    @contextmanager
    def changing(self, job_id: str, batch_id: int) -> Iterator[tuple[Payload, bool]]:
        """A batch's payload, saved with whatever else the block writes, and whether it was claimed.

        Its lease ends.
        """
        with self._catalog.write() as db:
            sql = "SELECT payload, leased_until FROM work WHERE job_id = ? AND id = ?"
            if (row := db.execute(sql, (job_id, batch_id)).fetchone()) is None:
                raise NotFoundError(f"Job {job_id} has no batch {batch_id}. Claim one first.")
            yield (payload := json.loads(row[0])), bool(row[1])
            refuse_change_if_cancelled()
            sql = "UPDATE work SET payload = ?, items = ?, leased_until = 0 WHERE id = ?"
            db.execute(sql, (json.dumps(payload), len(payload["items"]), batch_id))

    def remaining(self, job_id: str) -> tuple[int, int]:
        """The open batches of a job, and their items."""
        sql = "SELECT count(*), total(items) FROM work WHERE job_id = ? AND items > 0"
        ((batches, items),) = self._catalog.query(sql, job_id)
        return batches, int(items)

    def payloads(self, job_id: str) -> list[Payload]:
        """Those of all of a job's batches, the oldest first."""
        sql = "SELECT payload FROM work WHERE job_id = ? ORDER BY id"
        return [json.loads(row[0]) for row in self._catalog.query(sql, job_id)]
