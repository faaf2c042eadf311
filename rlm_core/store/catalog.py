"""The SQLite catalog: one connection, shared by the process's threads."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from ..errors import StoreError
from .disk_space import lack_of_space, reserve_space, store_error

# Format 2 records more of each document than format 1, whose tables it keeps and adds to.
VERSION = 2
_PATIENCE = 30.0
_PAGE, _LOG_KEPT = 4096, 1 << 23
_STATEMENT = re.compile(
    r"^CREATE (?:UNIQUE )?\w+ (?:IF NOT EXISTS )?(\w+).*?(?=^CREATE |\Z)", re.MULTILINE | re.DOTALL
)
_T = TypeVar("_T")


class Catalog:
    """Transactions on `NAME.sqlite`, made from `NAME.sql`, with disk failures reported as `StoreError`.

    SQLite needs space even to open a database or to delete from it. With `reserve`, a file as large
    as the catalog holds that space back, and is given up for as long as a full disk requires.
    """

    def __init__(self, folder: Path, name: str = "catalog", *, reserve: bool = False) -> None:
        self.folder = folder
        self._name, self._format = name, VERSION if name == "catalog" else 1
        self._reserve = folder / f"{name}.reserve" if reserve else None
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        """The rows of one statement."""
        with self._connected() as db:
            return db.execute(sql, values).fetchall()

    def one(self, sql: str, *values: Any) -> sqlite3.Row | None:
        """The first row of one statement, if there is any."""
        return next(iter(self.query(sql, *values)), None)

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A consistent view for several statements."""
        with self._connected() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction that excludes every other writer, in any process.

        One that is not `durable` survives the death of the process, but maybe not a power cut.
        """
        with self._connected() as db:
            if db.in_transaction:  # It is part of the one around it.
                yield db
                return
            changes = db.total_changes
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            try:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    yield db
            except sqlite3.Error as error:
                if lack_of_space(error):  # What it did write must not keep the disk full.
                    with suppress(sqlite3.Error):
                        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                raise
            if db.total_changes != changes:
                self._refill()

    def write_even_if_full(
        self, change: Callable[[sqlite3.Connection], _T], *, durable: bool = True
    ) -> _T:
        """A transaction that goes through on a full disk too, such as a deletion. It may run twice."""

        def attempt() -> _T:
            with self.write(durable=durable) as db:
                return change(db)

        with self._connected() as db:
            return change(db) if db.in_transaction else self._with_reserve(attempt)

    def truncate_log(self) -> None:
        """Drop the log's copies of deleted rows. On a failing disk, the next scrub does it."""
        with suppress(StoreError), self._connected():
            self._with_reserve(lambda: self.query("PRAGMA wal_checkpoint(TRUNCATE)"))
            self._refill()

    @contextmanager
    def disk(self) -> Iterator[None]:
        """Report a failure of the store's disk."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise store_error(self.folder, error) from error

    def close(self) -> None:
        """Close the connection, if it is open."""
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self.disk():
            if self._connection is None:
                self._with_reserve(self._connect)
            assert self._connection is not None
            yield self._connection

    def _with_reserve(self, action: Callable[[], _T]) -> _T:
        try:
            return action()
        except (StoreError, sqlite3.Error) as error:
            if not (self._reserve and lack_of_space(error)):
                raise
        with suppress(OSError):
            os.truncate(self._reserve, 0)
        try:
            return action()
        finally:
            self._refill()

    def _refill(self) -> None:
        if self._reserve and self._connection:
            with suppress(sqlite3.Error):
                pages = self._connection.execute("PRAGMA page_count").fetchone()[0]
                reserve_space(self._reserve, pages * _PAGE)

    def _connect(self) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        path = self.folder / f"{self._name}.sqlite"
        if not path.exists():  # Closing any descriptor of it drops this process's SQLite locks.
            os.close(os.open(path, os.O_CREAT, 0o600))
        with ExitStack() as on_error:
            db = sqlite3.connect(
                path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
            on_error.callback(db.close)
            db.row_factory = sqlite3.Row
            if (version := _version(db)) > self._format:
                _close_untouched(db, path)
                raise StoreError(
                    f"The store in {self.folder} was written by a newer rlm (format {version}; "
                    f"this one reads {self._format}). It is untouched. Upgrade rlm, or set RLM_DATA_DIR."
                )
            schema = Path(__file__).with_name(f"{self._name}.sql").read_text("utf-8")
            if version == 0:
                _set_modes(db)
            if _version(db) < self._format or _missing(db, schema):
                _upgrade(db, schema, self._format)
            db.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                f"PRAGMA journal_size_limit = {_LOG_KEPT}"
            )
            on_error.pop_all()
        self._connection = db


def _close_untouched(db: sqlite3.Connection, path: Path) -> None:
    """The last connection to close folds a crash's log into the database, unless it is read-only."""
    if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as last:
            _version(last)
            db.close()


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _missing(db: sqlite3.Connection, schema: str) -> list[str]:
    """The statements for the tables, indexes and triggers that a database lacks."""
    present = {row[0] for row in db.execute("SELECT name FROM sqlite_master")}
    return [found[0] for found in _STATEMENT.finditer(schema) if found[1] not in present]


def _upgrade(db: sqlite3.Connection, schema: str, version: int) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        for sql in _missing(db, schema):
            db.execute(sql)
        db.execute(f"PRAGMA user_version = {version}")


def _set_modes(db: sqlite3.Connection) -> None:
    """Another process may be doing the same, and SQLite does not wait to change the journal's mode."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            db.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
