"""Findings that callers keep under a name."""

import json
import time
from collections.abc import Iterator
from typing import Any

from .catalog import Catalog

_BATCH = 100


class Results:
    """Lists that only grow. Their names are apart from those of contexts."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def append(self, name: str, result: Any, metadata: dict[str, Any]) -> int:
        """Keep one result, and give the new count."""
        row = name, json.dumps(result), json.dumps(metadata), time.time()
        with self._catalog.write() as db:
            db.execute("INSERT INTO results VALUES (NULL, ?, ?, ?, ?)", row)
            return self.count(name)

    def count(self, name: str) -> int:
        """How many results have that name."""
        return int(self._catalog.query("SELECT count(*) FROM results WHERE name = ?", name)[0][0])

    def read(self, name: str, skip: int = 0) -> Iterator[dict[str, Any]]:
        """The results in the order in which they were stored."""
        sql = "SELECT result, metadata FROM results WHERE name = ? ORDER BY id LIMIT ? OFFSET ?"
        while rows := self._catalog.query(sql, name, _BATCH, skip):
            yield from ({"result": json.loads(r), "metadata": json.loads(m)} for r, m in rows)
            skip += len(rows)

    def delete(self, name: str) -> int:
        """Remove the results of that name, and give their number."""
        with self._catalog.write() as db:
            count = db.execute("DELETE FROM results WHERE name = ?", (name,)).rowcount
        self._catalog.scrub()
        return count
