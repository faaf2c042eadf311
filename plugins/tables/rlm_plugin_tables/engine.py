"""Running one query over open tables."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rlm_core import InputError, LimitError, Result, listed

from . import duckdb_tasks
from .duckdb_tasks import identifier
from .open_tables import OpenTable, Tables
from .query_tree import Query
from .stars import without_stars
from .text_order import check_order, explain, problems_in
from .worker import OutOfMemoryError, perform, settings_for

ROW_ID = "rowid"
# A query may give this much, and so many times what its tables hold.
_SPARE_BYTES, _MOST_GROWTH = 64 << 20, 20


@dataclass(frozen=True)
class Selection:
    """A query's first rows, in a file of JSON Lines, and their `total` before any limit."""

    path: Path
    columns: list[str]
    total: int
    note: str = ""

    def rows(self) -> Iterator[Result]:
        """The rows as objects."""
        with self.path.open("rb") as file:
            while lines := file.readlines(1 << 20):
                yield from json.loads(
                    b"[%b]" % b",".join(lines), parse_float=_number, parse_constant=str
                )

    def fingerprint(self) -> tuple[int, int]:
        """What two selections share if they have the same rows, in any order."""
        return self.total, sum(hash(repr(row)) for row in self.rows())


def run_query(
    opener: Tables, query: Query, tables: Mapping[str, OpenTable], limit: int | None
) -> Selection:
    """Run a query that a caller wrote."""
    with explained(query, tables) as note:
        return select(opener, query.text, tables, limit, note)


@contextmanager
def explained(query: Query, tables: Mapping[str, OpenTable]) -> Iterator[str]:
    """Check how a query sorts, giving any note on that, and add the likely causes to SQL's errors."""
    problems = {
        name.casefold(): problems_in(table.cached.columns) for name, table in tables.items()
    }
    shown, note = {name.casefold(): table.shown() for name, table in tables.items()}, ""
    try:
        if any(problems.values()):
            note = check_order(without_stars(query.tree, shown), problems)
    except InputError as error:
        raise with_doubt(error, tables) from None
    try:
        yield note
    except InputError as error:
        if not str(error).startswith("SQL: "):
            raise
        named_problems = (
            p for own in problems.values() for p in own.items() if p[0] in query.columns
        )
        causes = [explain(*found) for found in dict(named_problems).values()]
        missing, listings = re.search("not found|does not have a column", str(error)), []
        for name, table in tables.items():
            columns = table.cached.columns
            named = [
                f"{key} {columns[key].kind}"
                for key in table.shown()
                if missing or key.casefold() in query.columns
            ]
            listings += [f"{name} has: {listed(named, 60)}."] * bool(named)
        raise InputError(
            " ".join([str(error), *listings] if missing else [*causes, str(error), *listings])
        ) from None


def select(
    opener: Tables, text: str, tables: Mapping[str, OpenTable], limit: int | None, note: str = ""
) -> Selection:
    """If rows are in doubt, this runs with them and without them, and stops unless both agree."""
    try:
        found = _select(opener, text, tables, limit, note)
    except InputError as error:
        raise with_doubt(error, tables) from None
    if doubt := doubt_in(tables):
        others = {name: table.settled("drop") for name, table in tables.items()}
        try:
            agree = found.fingerprint() == _select(opener, text, others, limit, note).fingerprint()
        except InputError:
            agree = False
        if not agree:
            raise InputError(doubt)
    return found


def with_doubt(error: InputError, tables: Mapping[str, OpenTable]) -> InputError:
    """A doubtful row may be an error's real cause, as when it puts a word among numbers."""
    doubt = doubt_in(tables)
    return error if doubt in str(error) else InputError(f"{error} {doubt}")


def implied_columns(table: OpenTable) -> dict[str, str]:
    """The columns that say nothing new, and so are there only for a query that names them, as SQL.

    Where nothing is there to name a table's columns, as in an empty result, it has any.
    """
    nameless = not table.cached.rows and list(table.cached.columns) == ["value"]
    implied = dict.fromkeys(filter(None, table.wanted if nameless else ()), "NULL")
    implied[ROW_ID] = "file_row_number + 1"
    if table.is_results:
        implied["label"] = table.cached.columns["value"].sql
    meta = table.cached.columns.items()
    implied |= {f"meta_{name}": own.sql for name, own in meta if own.part == "meta"}
    taken = set(map(str.casefold, table.cached.columns))
    return {name: value for name, value in implied.items() if name not in taken}


def doubt_in(tables: Mapping[str, OpenTable]) -> str:
    """The messages on rows that may be no records."""
    return " ".join(dict.fromkeys(table.doubt for table in tables.values() if table.doubt))


class Views:
    """Some tables as a database has them. `settings` replace DuckDB's usual ones."""

    def __init__(
        self,
        opener: Tables,
        text: str,
        tables: Mapping[str, OpenTable],
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        views = []
        for name, table in tables.items():
            implied = implied_columns(table).items()
            added = {key: value for key, value in implied if key in opener.wanted}
            views.append(
                f"CREATE VIEW {identifier(name)} AS {table.cached.select(table.shown(), added)}"
            )
        files = tuple(path for table in tables.values() for path in table.cached.paths)
        self._parts = ";".join(views), files, bool(re.search(r"(?i)\bnumber\W*\(", text))
        self._opener, self._settings = opener, dict(settings or {})
        self.size = sum(table.cached.size for table in tables.values())

    def perform(
        self, through: Callable[..., Any], spill: Path | None, task: Any, *arguments: object
    ) -> Any:
        """Do a task on the database, which may `spill` to a folder."""
        memory = self._opener.memory
        settings = tuple((settings_for(spill, memory, self.size) | self._settings).items())
        return through(task, (*self._parts, settings), *arguments, memory=memory, size=self.size)

    def select(self, perform: Callable[..., Any], text: str, limit: int | None) -> Selection:
        """A query's first rows. `perform` does a task on the database."""
        path = self._opener.scratch() / "rows.jsonl"
        most_bytes = _SPARE_BYTES + _MOST_GROWTH * self.size * (limit is None)
        if not (done := perform(duckdb_tasks.select, text, (str(path), limit, most_bytes))):
            raise LimitError(
                f"The query gives more than {most_bytes:,} bytes. Group its rows, or ask for fewer."
            )
        found = Selection(path, *done)
        return replace(found, columns=found.columns or list(next(found.rows())))


def _select(
    opener: Tables, text: str, tables: Mapping[str, OpenTable], limit: int | None, note: str
) -> Selection:
    views = Views(opener, text, tables)

    def attempt(*, spills: bool) -> Selection:
        spill = opener.scratch() if spills else None
        return replace(views.select(partial(views.perform, perform, spill), text, limit), note=note)

    try:
        return attempt(spills=views.size > opener.memory // 10)
    except OutOfMemoryError:  # A database with no folder to spill to is kept, and so is quicker.
        return attempt(spills=True)


def _number(text: str) -> Any:
    """A whole number as one, whatever its column's type."""
    whole, _, fraction = text.partition(".")
    return float(text) if fraction.strip("0") or not fraction else int(whole)
