"""Previous versions: what a name held before it was replaced, kept for a while under another name."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count, groupby
from typing import NamedTuple

from .catalog import Catalog
from .job_inputs import Kind
from .jobs import ACTIVE, WAITING

KEPT_SECONDS, KEPT_PER_NAME, KEPT_BYTES = 7 * 86_400, 10, 10**9
_LONGEST_STEM = 80  # A full page of a reply has room for a name of this length.
_TAKEN = """SELECT 1 FROM contexts WHERE name = ?1 UNION ALL SELECT 1 FROM results WHERE name = ?1
    UNION ALL SELECT 1 FROM result_tables WHERE name = ?1"""
_READERS = "SELECT job_id FROM job_inputs WHERE kind = ? AND name = ?"
_ERASE = {
    "context": (
        "DELETE FROM contexts WHERE name = ?",
        "DELETE FROM jobs WHERE context_name = ?",
        "DELETE FROM reply_owners WHERE owner = 'context ' || ?",
    ),
    "results": ("DELETE FROM results WHERE name = ?", "DELETE FROM result_tables WHERE name = ?"),
}

_added: ContextVar[list[str] | None] = ContextVar("rlm_versions_added", default=None)


class Version(NamedTuple):
    """A context or a table of results, now called `name`, that had the name `original`."""

    kind: Kind
    name: str
    original: str
    number: int
    size: int
    replaced: float


@contextmanager
def versions_added() -> Iterator[list[str]]:
    """Collect the names of the previous versions that are kept inside the block."""
    token = _added.set(names := list[str]())
    try:
        yield names
    finally:
        _added.reset(token)


class Versions:
    """The previous versions in one store. Each is an ordinary context or table, but is not listed."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def all(self) -> list[Version]:
        """Every version, by its original name, the oldest first."""
        rows = self._catalog.query("SELECT * FROM versions ORDER BY kind, original, number")
        return [Version(*row) for row in rows]

    def of(self, kind: Kind, original: str) -> list[str]:
        """The names of the versions of one context or table, the oldest first."""
        sql = "SELECT name FROM versions WHERE kind = ? AND original = ? ORDER BY number"
        return [row[0] for row in self._catalog.query(sql, kind, original)]

    def add(self, db: sqlite3.Connection, kind: Kind, name: str, size: int) -> str:
        """Record that what `name` holds is to be kept. Gives the name to which the caller moves it."""
        sql = "SELECT original FROM versions WHERE kind = ? AND name = ?"
        (original,) = db.execute(sql, (kind, name)).fetchone() or (name,)
        sql = "SELECT coalesce(max(number), 0) FROM versions WHERE original = ?"
        for number in count(db.execute(sql, (original,)).fetchone()[0] + 1):
            kept = f"{original[:_LONGEST_STEM]}.replaced-{number}"
            if not db.execute(_TAKEN, (kept,)).fetchone():
                break
        version = Version(kind, kept, original, number, size, time.time())
        db.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?)", version)
        if (added := _added.get()) is not None:
            added.append(kept)
        return kept

    def unlist(self, db: sqlite3.Connection, kind: Kind, name: str) -> None:
        """Stop treating a name as that of a version."""
        db.execute("DELETE FROM versions WHERE kind = ? AND name = ?", (kind, name))

    def erase(self, db: sqlite3.Connection, kind: Kind, name: str) -> None:
        """Delete what a name holds and all that it held before, with the jobs that read them."""
        for each in (name, *self.of(kind, name)):
            self.unlist(db, kind, each)
            db.execute(f"DELETE FROM jobs WHERE id IN ({_READERS})", (kind, each))
            for sql in _ERASE[kind]:
                db.execute(sql, (each,))

    def expire(self, db: sqlite3.Connection) -> None:
        """Delete the versions beyond the limits, unless a job is reading them."""
        sql = f"SELECT 1 FROM jobs WHERE id IN ({_READERS}) AND status IN (?, ?, ?, 'died')"
        for version in _beyond_limits(self.all()):
            if not db.execute(sql, (version.kind, version.name, *ACTIVE, WAITING)).fetchone():
                self.erase(db, version.kind, version.name)


def _beyond_limits(versions: list[Version]) -> Iterator[Version]:
    """A name's latest version goes only by age. Its first outlasts those that a loop writes after it."""
    cutoff, earlier = time.time() - KEPT_SECONDS, list[Version]()
    yield from (version for version in versions if version.replaced < cutoff)
    recent = (version for version in versions if version.replaced >= cutoff)
    for _, group in groupby(recent, lambda version: (version.kind, version.original)):
        *own, _ = group
        while len(own) >= KEPT_PER_NAME:
            yield own.pop(1)
        earlier += own
    room = KEPT_BYTES
    for version in sorted(earlier, key=lambda version: (version.size, -version.replaced)):
        if (room := room - version.size) < 0:
            yield version
