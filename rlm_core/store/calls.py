"""The trace of calls to models, and the cache of their replies."""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .catalog import Catalog

ANSWERED, CACHED, SENT, NOTED = "ok", "cached", "sent", "note"
_HAS_REPLY = f"outcome IN ('{ANSWERED}', '{CACHED}')"
# Text that has a name owns its replies; otherwise the job does.
_OWNER = "coalesce('context ' || context_name, 'job ' || id)"


@dataclass(frozen=True)
class CallRecord:
    """One try at one request. `outcome` is "ok", "cached", an error's code, "sent" until there is
    an answer, or "note" for what was no call.
    """

    job_id: str
    key: str
    model: str
    label: Mapping[str, Any]
    outcome: str
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0
    billed: bool = False
    seconds: float = 0.0
    lanes: int = 1


class Calls:
    """The calls of one store's jobs. Prompts are not kept: only a hash of each."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def cached(self, key: str, since: float) -> dict[str, Any] | None:
        """The reply kept for a request, unless it is older than `since`."""
        row = self._catalog.one(
            "SELECT reply FROM replies WHERE key = ? AND created >= ?", key, since
        )
        return dict(json.loads(row[0])) if row else None

    def record(
        self, call: CallRecord, reply: Mapping[str, Any] | None = None, replacing: int | None = None
    ) -> int | None:
        """Trace a call and keep its reply, at once, unless its job was deleted. Gives its id."""
        row = vars(call) | {"label": json.dumps(call.label), "at": time.time()}

        def add(db: sqlite3.Connection) -> int | None:
            if not db.execute("SELECT 1 FROM jobs WHERE id = ?", (call.job_id,)).fetchone():
                return None
            db.execute("DELETE FROM calls WHERE id = ?", (replacing,))
            added = db.execute(
                f"INSERT INTO calls ({', '.join(row)}) VALUES (:{', :'.join(row)})", row
            )
            if reply is not None or call.outcome == CACHED:
                self.keep(call.job_id, {call.key: reply})
            return added.lastrowid

        if replacing is not None:  # It has been paid for; a full disk stops the next call instead.
            return self._catalog.write_even_if_full(add, durable=False)
        with self._catalog.write(durable=False) as db:
            return add(db)

    def withdraw(self, ids: Iterable[int]) -> None:
        """Take calls that were only "sent" out of the trace."""
        with self._catalog.write(durable=False) as db:
            db.executemany("DELETE FROM calls WHERE id = ?", zip(ids))

    def keep(self, job_id: str, replies: Mapping[str, Mapping[str, Any] | None]) -> None:
        """Cache replies for a job that still exists. None claims a share in one that is cached already."""
        with self._catalog.write(durable=False) as db:
            if owner := db.execute(f"SELECT {_OWNER} FROM jobs WHERE id = ?", (job_id,)).fetchone():
                self.keep_for(owner[0], replies)

    def keep_for(self, owner: str, replies: Mapping[str, Mapping[str, Any] | None]) -> None:
        """As `keep`, for an owner: "context NAME" or "job ID"."""
        new = [
            (key, json.dumps(reply), time.time())
            for key, reply in replies.items()
            if reply is not None
        ]
        with self._catalog.write(durable=False) as db:
            db.executemany("REPLACE INTO replies VALUES (?, ?, ?)", new)
            db.executemany(
                "INSERT OR IGNORE INTO reply_owners VALUES (?, ?)",
                ((owner, key) for key in replies),
            )

    def usage(self, job_id: str) -> dict[str, Any]:
        """What a job has spent, over all its attempts. `cost` is None if a price was unknown."""
        (row,) = self._catalog.query(
            "SELECT count(*), total(input_tokens), total(output_tokens), total(cached_tokens), "
            "iif(count(cost) = count(*), total(cost), NULL) FROM calls WHERE job_id = ? AND billed",
            job_id,
        )
        names = "calls", "input_tokens", "output_tokens", "cached_tokens"
        return dict(zip(names, map(int, row[:4]), strict=True)) | {"cost": row[4]}

    def outcomes(self, job_id: str) -> dict[tuple[str, str], str]:
        """The outcomes of a job's answers and notes, by key and label."""
        sql = f"SELECT * FROM calls WHERE job_id = ? AND ({_HAS_REPLY} OR outcome = '{NOTED}')"
        return {(r["key"], r["label"]): r["outcome"] for r in self._catalog.query(sql, job_id)}

    def trace(
        self, job_id: str, skip: int, most: int, *, replies: bool = False
    ) -> tuple[int, list[dict[str, Any]]]:
        """The number of a job's calls and some of them; or, with `replies`, of its answers so far."""
        chosen = "SELECT id FROM calls WHERE job_id = ?"
        if replies:
            chosen = (
                f"SELECT min(id) FROM calls WHERE job_id = ? AND {_HAS_REPLY} GROUP BY label, key"
            )
        total = self._catalog.query(f"SELECT count(*) FROM ({chosen})", job_id)[0][0]
        sql = (
            f"SELECT calls.*, iif({_HAS_REPLY}, json_extract(reply, '$.text'), NULL) AS text "
            f"FROM calls LEFT JOIN replies USING (key) WHERE id IN ({chosen}) "
            "ORDER BY id LIMIT ? OFFSET ?"
        )
        rows = self._catalog.query(sql, job_id, most, skip)
        shown = (
            ()
            if replies
            else ("outcome", "model", "at", "seconds", "input_tokens", "output_tokens", "cost")
        )
        return total, [
            json.loads(row["label"])
            | {name: row[name] for name in shown}
            | {"response": row["text"]}
            for row in rows
        ]

    def recent(self, model: str) -> list[tuple[int, int, float, int]]:
        """The input tokens, output tokens, seconds and lanes of a model's latest answers."""
        sql = (
            "SELECT input_tokens, output_tokens, seconds, lanes FROM calls "
            f"WHERE model = ? AND outcome = '{ANSWERED}' ORDER BY id DESC LIMIT 100"
        )
        return [tuple(row) for row in self._catalog.query(sql, model)]
