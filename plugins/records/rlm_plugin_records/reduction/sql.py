"""Read-only SQL over results, in a database of its own."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from rlm_core import (
    InputError,
    LimitError,
    RLMError,
    TimeLimitError,
    check_cancelled,
    choices,
    on_cancel,
)

from .numbers import Number, Sum, condition, is_exact, number, operand
from .ordering import Ordering
from .sql_rewriting import (
    FALLING,
    NUMBER,
    ORDER,
    RANKED,
    RISING,
    TRUTH,
    guarded,
    names_in,
    plain,
    quoted,
)
from .table import Chosen, Row, Table, stored, unused

_SECONDS = 10
_MOST_SQL, _MOST_COLUMNS = 20_000, 1800
# A query may give this much more than the table holds.
_SPARE_ROWS, _SPARE_BYTES, _SPARE_VALUE = 100_000, 64 << 20, 1 << 20
_BARRED = {"load_extension", "fts3_tokenizer", "zeroblob", "randomblob"}
_AFFINITY = {"integer": "INTEGER", "real": "REAL"}


class _Total(Sum):
    def finalize(self) -> Number:
        return float(self.total)


class _Average(Sum):
    def finalize(self) -> Number | None:
        return float(self.total / self.count) if self.count else None


def query(rows: Iterable[Mapping[str, Any]], sql: str, labels: Iterable[str] = ()) -> list[Row]:
    """Run one SELECT over stored results, as the table `results`. Nothing is left out.

    It raises an `RLMError` that names the fix if the SQL is wrong, does more than read, computes
    with words, or passes a limit. docs/reduce.md describes the columns.
    """
    return select(stored(rows, list(labels)), sql).rows


def select(table: Table, sql: str) -> Chosen:
    """As `query`, for any table."""
    if len(sql) > _MOST_SQL or len(table.columns) > _MOST_COLUMNS:
        raise LimitError(
            f"SQL is limited to {_MOST_SQL:,} characters and tables of {_MOST_COLUMNS:,} columns. "
            "Shorten it, or use `where`, `group_by` and `sum`."
        )
    with closing(sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)) as db:
        session = _Session(db, table)
        try:
            with on_cancel(db.interrupt):
                return session.run(plain(sql))
        except (sqlite3.Error, UnicodeError) as error:
            check_cancelled()
            raise session.failure or session.explained(error) from None


class _Session:
    """One query. `failure` keeps the reason for stopping, which sqlite3 does not pass on."""

    def __init__(self, db: sqlite3.Connection, table: Table) -> None:
        self._db, self._table = db, table
        self._read: set[str | None] = set()
        self._columns, self._ordering = table.columns, Ordering()
        self.failure: RLMError | None = None
        db.execute("PRAGMA temp_store = FILE")  # A large sort spills, instead of filling memory.
        # Their first use changes the schema, which the authorizer would refuse.
        db.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')").fetchall()
        functions: list[tuple[str, int, Callable[..., Any]]] = [
            ("number", 1, number),
            ("number", 2, number),
            (NUMBER, 1, operand),
            (TRUTH, 1, condition),
            (ORDER, 2, self._ordering.sign),
            (RANKED, 1, self._ordering.ranked),
        ]
        for name, count, function in functions:
            db.create_function(name, count, self._reporting(function), deterministic=True)
        for name, direction in ((RISING, 1), (FALLING, -1)):
            db.create_collation(name, partial(self._ordering.collate, direction))

    def run(self, sql: str) -> Chosen:
        db, table, names = self._db, self._table, names_in(sql)
        self._prepare(sql)
        # These add decimals exactly. But as window functions they would crash on an empty frame.
        for name, kind in (("sum", Sum), ("total", _Total), ("avg", _Average)):
            if "over" not in names:
                db.create_aggregate(name, 1, kind)  # type: ignore[arg-type]
        # Only these are filled in. The authorizer is not told of the columns that a join shares.
        used = [n for n in self._columns if n in self._read or {n.casefold(), "natural"} & names]
        for typing, cells in map(table.typed, used):
            if typing.kind == "doubtful":
                self._ordering.add(cells)
        size = self._fill(used or self._columns[:1])
        db.set_authorizer(self._authorize)
        chosen = Chosen(*self._fetch(sql, size))
        if self._ordering.failure:
            raise self._ordering.failure
        return chosen

    def _prepare(self, sql: str) -> None:
        """Check the statement. An implied column is added only if missed, so it hides no alias."""
        db = self._db
        db.execute(f"CREATE TABLE results ({', '.join(map(quoted, self._columns))})")
        db.set_authorizer(self._authorize)
        try:
            db.execute(f"EXPLAIN {sql}").close()
        except sqlite3.OperationalError as error:
            missed = re.sub(r"^no such column: (?:.*\.)?", "", str(error).lower())
            if missed not in self._table.implied or missed in self._columns:
                raise
            self._columns.append(missed)
            db.set_authorizer(None)
            db.execute("DROP TABLE results")
            self._prepare(sql)
        db.set_authorizer(None)

    def _fill(self, used: list[str]) -> int:
        """Store those columns, set the limits that depend on them, and give the size of their text."""
        db, typed = self._db, {name: self._table.typed(name) for name in used}
        kinds = {name: _AFFINITY.get(typing.kind, "TEXT") for name, (typing, _) in typed.items()}
        declared = (f"{quoted(name)} {kinds.get(name, '')}" for name in self._columns)
        db.executescript(f"DROP TABLE results; CREATE TABLE results ({', '.join(declared)}); BEGIN")
        db.executemany(
            f"INSERT INTO results ({', '.join(map(quoted, used))}) VALUES ({', '.join('?' * len(used))})",
            zip(*(cells for _, cells in typed.values()), strict=True),
        )
        db.execute("COMMIT")
        texts = [cells for typing, cells in typed.values() if not typing.numeric]
        lengths = [list(map(len, filter(None, cells))) for cells in texts]
        widest = sum(max(column, default=0) for column in lengths)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(_SPARE_VALUE + 8 * widest, 10**9))
        db.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 2 * len(self._table.columns) + 100)
        db.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000)
        return sum(map(sum, lengths))

    def _fetch(self, sql: str, size: int) -> tuple[list[str], list[Row]]:
        deadline = time.monotonic() + _SECONDS + len(self._table) / 50_000
        self._db.set_progress_handler(lambda: time.monotonic() > deadline, 500)
        cursor = self._db.execute(guarded(sql, collated=bool(self._ordering.numbers)))
        taken = set[str]()
        if not cursor.description:
            raise _only_reading()
        # A column without a name is called by its expression, as the caller wrote that.
        written = self._db.execute(f"SELECT * FROM ({sql}) WHERE 0").description
        names = (
            run if run in own else own
            for (run, *_), (own, *_) in zip(cursor.description, written, strict=True)
        )
        columns = [
            unused(name if name in self._columns else name.replace("`", '"'), taken)
            for name in names
        ]
        most = 4 * len(self._table) + _SPARE_ROWS
        room = _SPARE_BYTES + 2 * size + 16 * len(self._table) * len(self._table.columns)
        rows: list[Row] = []
        for values in cursor:
            row = [_plain(value) for value in values]
            room -= sum(len(value) + 16 if isinstance(value, str) else 16 for value in row)
            if room < 0 or len(rows) == most:
                raise LimitError(
                    "The query gives far more than the table holds. Group it, or add a LIMIT."
                )
            rows.append(dict(zip(columns, row, strict=True)))
        return columns, rows

    def _authorize(self, action: int, first: str | None, second: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            self._read.add(second)
        if action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE) or (
            (action == sqlite3.SQLITE_READ and not (first or "").startswith("pragma_"))
            or (action == sqlite3.SQLITE_FUNCTION and second not in _BARRED)
        ):
            return sqlite3.SQLITE_OK
        self.failure = _only_reading()
        return sqlite3.SQLITE_DENY

    def _reporting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def reporting(*values: Any) -> Any:
            try:
                return function(*values)
            except RLMError as error:
                self.failure = error
                raise

        return reporting

    def explained(self, error: Exception) -> RLMError:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:
            return TimeLimitError("The query ran out of time. Simplify it, or avoid joins.")
        if code == sqlite3.SQLITE_TOOBIG:
            return LimitError("The query makes a value that is too large. Ask for rows instead.")
        columns = choices(str(error).rpartition(": ")[2], self._table.columns, 60)
        return InputError(
            f"SQL: {str(error).rstrip('.')}. Write one SELECT for SQLite, with text in single quotes and "
            f"names in double quotes. The table `results` has the columns: {columns}."
        )


def _only_reading() -> InputError:
    return InputError("Only reading is allowed: one SELECT from the table `results`.")


def _plain(value: Any) -> Any:
    """A value that JSON can hold."""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not is_exact(value) else value
