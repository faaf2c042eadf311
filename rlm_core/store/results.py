"""Findings that callers keep under a name."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from typing import Any

from ..cancellation import refuse_change_if_cancelled
from ..errors import InputError
from .catalog import Catalog

_BATCH = 500


class Results:
    """Lists that callers add to, and tables that are written whole. Names are not those of contexts."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def append(self, name: str, result: Any, metadata: dict[str, Any]) -> int:
        """Keep one result, and give the new count."""
        row = name, json.dumps(result), json.dumps(metadata), time.time()
        with self._catalog.write() as db:
            if self.about(name) is not None:
                raise InputError(
                    f"'{name}' is a table that was written as a whole. Choose another name."
                )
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
        """The results in the order in which they were stored."""
        sql = (
            "SELECT id, result, metadata FROM results WHERE name = ? AND id > ? "
            "ORDER BY id LIMIT ? OFFSET ?"
        )
        last = 0
        while rows := self._catalog.query(sql, name, last, _BATCH, 0 if last else skip):
            listed = ",".join(f'{{"result":{r},"metadata":{m}}}' for _, r, m in rows)
            yield from json.loads(f"[{listed}]")
            last = rows[-1][0]

    def about(self, name: str) -> dict[str, Any] | None:
        """What `replace` was told of a table; None for results that were appended."""
        row = self._catalog.one("SELECT about FROM result_tables WHERE name = ?", name)
        return dict(json.loads(row[0])) if row else None

    def check_replaceable(self, name: str) -> None:
        """A table may replace another, but not findings that a caller stored."""
        if self.count(name) and self.about(name) is None:
            raise InputError(
                f"'{name}' holds results that were stored one by one. Choose another name."
            )

    def replace(
        self, name: str, rows: Iterable[tuple[Any, dict[str, Any]]], about: dict[str, Any]
    ) -> None:
        """Write a whole table of (result, metadata), in place of any other of that name."""
        now = time.time()
        values = (
            (name, json.dumps(result), json.dumps(metadata), now) for result, metadata in rows
        )
        with self._catalog.write() as db:
            self.check_replaceable(name)
            db.execute("DELETE FROM results WHERE name = ?", (name,))
            db.executemany("INSERT INTO results VALUES (NULL, ?, ?, ?, ?)", values)
            db.execute("REPLACE INTO result_tables VALUES (?, ?)", (name, json.dumps(about)))
            refuse_change_if_cancelled()

    def forget(self, name: str) -> int:
        """Remove the results of that name, and give their number."""

        def remove(db: sqlite3.Connection) -> int:
            db.execute("DELETE FROM result_tables WHERE name = ?", (name,))
            return db.execute("DELETE FROM results WHERE name = ?", (name,)).rowcount

        return self._catalog.write_even_if_full(remove)
