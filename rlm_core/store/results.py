"""Findings that callers keep under a name."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from typing import Any

from ..cancellation import refuse_change_if_cancelled
from ..errors import InputError, NotFoundError, StoreError
from .catalog import Catalog
from .job_inputs import require_unused
from .versions import Versions

_BATCH = 500
# A null is a record that has no value yet.
_VALUES_LOST = """SELECT result, metadata FROM results WHERE name = ?1 AND id <= ?2 AND result != 'null'
    EXCEPT SELECT result, metadata FROM results WHERE name = ?1 AND id > ?2 LIMIT 1"""


class Results:
    """Lists that callers add to, and tables that are written whole. Names are not those of contexts."""

    def __init__(self, catalog: Catalog, versions: Versions) -> None:
        self._catalog, self._versions = catalog, versions

    def append(self, name: str, result: Any, metadata: dict[str, Any]) -> int:
        """Keep one result, and give the new count."""
        row = name, json.dumps(result), json.dumps(metadata), time.time()
        with self._catalog.write() as db:
            if self.about(name) is not None:
                raise InputError(
                    f"'{name}' is a table that was written as a whole. Choose another name."
                )
            require_unused(self._catalog, "results", name)
            db.execute("INSERT INTO results VALUES (NULL, ?, ?, ?, ?)", row)
            refuse_change_if_cancelled()
            return self.count(name)

    def count(self, name: str) -> int:
        """How many results have that name."""
        return int(self._catalog.query("SELECT count(*) FROM results WHERE name = ?", name)[0][0])

    def version(self, name: str) -> tuple[Any, ...]:
        """What changes whenever the results of that name do."""
        last = "SELECT id, created FROM results WHERE name = ? ORDER BY id DESC LIMIT 1"
        return tuple(self._catalog.one(last, name) or ())

    def read(self, name: str, skip: int = 0) -> Iterator[dict[str, Any]]:
        """The results that a name has now, in the order in which they were stored.

        If they are replaced or deleted before the last has been taken, this raises.
        """
        return self._rows(name, (self.version(name) or (0,))[0], skip)

    def about(self, name: str) -> dict[str, Any] | None:
        """What `replace` was told of a table; None for results that were appended."""
        row = self._catalog.one("SELECT about FROM result_tables WHERE name = ?", name)
        return dict(json.loads(row[0])) if row else None

    def check_replaceable(self, name: str) -> None:
        """A table may replace another, but neither findings that a caller stored nor a job's input."""
        require_unused(self._catalog, "results", name)
        if self.count(name) and self.about(name) is None:
            raise InputError(
                f"'{name}' holds results that were stored one by one. Choose another name."
            )

    def replace(
        self, name: str, rows: Iterable[tuple[Any, dict[str, Any]]], about: dict[str, Any]
    ) -> None:
        """Write a whole table of (result, metadata). Any other of that name becomes a previous
        version, unless the new one has all its values.
        """
        now = time.time()
        values = (
            (name, json.dumps(result), json.dumps(metadata), now) for result, metadata in rows
        )
        with self._catalog.write() as db:
            self.check_replaceable(name)
            last = (self.version(name) or (0,))[0]
            db.executemany("INSERT INTO results VALUES (NULL, ?, ?, ?, ?)", values)
            if last and db.execute(_VALUES_LOST, (name, last)).fetchone():
                self._keep_version(db, name, last)
            db.execute("DELETE FROM results WHERE name = ? AND id <= ?", (name, last))
            db.execute("REPLACE INTO result_tables VALUES (?, ?)", (name, json.dumps(about)))
            self._versions.unlist(db, "results", name)
            self._versions.expire(db)
            refuse_change_if_cancelled()

    def rename(self, name: str, new_name: str) -> None:
        """Move a table to another name, as `replace` would write it there."""
        with self._catalog.write() as db:
            if (about := self.about(name)) is None:
                raise NotFoundError(f"There is no table of results called '{name}'.")
            require_unused(self._catalog, "results", name)
            self._versions.unlist(db, "results", name)  # It must not count against the limits.
            self.replace(new_name, ((r["result"], r["metadata"]) for r in self.read(name)), about)
            self._versions.erase(db, "results", name)

    def forget(self, name: str) -> int:
        """Remove the results of that name with their previous versions, and give their number."""
        with self._catalog.write() as db:
            count = self.count(name)
            self._versions.erase(db, "results", name)
        return count

    def _rows(self, name: str, end: int, skip: int) -> Iterator[dict[str, Any]]:
        sql = (
            "SELECT id, result, metadata FROM results WHERE name = ? AND id > ? AND id <= ? "
            "ORDER BY id LIMIT ? OFFSET ?"
        )
        last = 0
        while rows := self._catalog.query(sql, name, last, end, _BATCH, 0 if last else skip):
            listed = ",".join(f'{{"result":{r},"metadata":{m}}}' for _, r, m in rows)
            yield from json.loads(f"[{listed}]")
            last = rows[-1][0]
        if last != end and not self._catalog.query(sql, name, end - 1, end, 1, 0):
            raise StoreError(f"The results '{name}' were changed during this call. Call again.")

    def _keep_version(self, db: sqlite3.Connection, name: str, last: int) -> None:
        """Move the table whose rows end at the id `last` to the name of a previous version."""
        old = "WHERE name = ?1 AND id <= ?2"
        sql = f"SELECT sum(length(result) + length(metadata)) FROM results {old}"
        kept = self._versions.add(db, "results", name, db.execute(sql, (name, last)).fetchone()[0])
        sql = f"UPDATE results SET name = ?3, created = ?4 {old}"
        db.execute(sql, (name, last, kept, time.time()))
        db.execute("UPDATE result_tables SET name = ? WHERE name = ?", (kept, name))
