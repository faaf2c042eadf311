"""Running one query over open tables."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlm_core import InputError, LimitError, Result, choices

from . import duckdb_tasks
from .duckdb_tasks import identifier
from .open_tables import OpenTable, Tables
from .query_tree import Query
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
    problems = {
        name.casefold(): problems_in(table.cached.columns) for name, table in tables.items()
    }
    try:
        note = check_order(query, problems) if any(problems.values()) else ""
    except InputError as error:
        raise with_doubt(error, tables) from None
    try:
        return select(opener, query.text, tables, limit, note)
    except InputError as error:
        if not str(error).startswith("SQL: "):
            raise
        causes = [
            explain(*found)
            for own in problems.values()
            for key, found in own.items()
            if key in query.columns
        ]
        missing, listings = re.search("not found|does not have a column", str(error)), []
        for name, table in tables.items():
            columns = table.cached.columns
            shown = [
                f"{key} {columns[key].kind}"
                for key in table.shown()
                if missing or key.casefold() in query.columns
            ]
            listings += [f"{name} has: {choices('', shown, 60)}."] * bool(shown)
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
    if doubt := _doubt(tables):
        others = {name: table.without_doubtful_rows() for name, table in tables.items()}
        try:
            agree = found.fingerprint() == _select(opener, text, others, limit, note).fingerprint()
        except InputError:
            agree = False
        if not agree:
            raise InputError(doubt)
    return found


def with_doubt(error: InputError, tables: Mapping[str, OpenTable]) -> InputError:
    """A doubtful row may be an error's real cause, as when it puts a word among numbers."""
    doubt = _doubt(tables)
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


def _doubt(tables: Mapping[str, OpenTable]) -> str:
    return " ".join(dict.fromkeys(table.doubt for table in tables.values() if table.doubt))


def _select(
    opener: Tables, text: str, tables: Mapping[str, OpenTable], limit: int | None, note: str
) -> Selection:
    views, scratch = [], opener.scratch()
    for name, table in tables.items():
        added = {
            key: value for key, value in implied_columns(table).items() if key in opener.wanted
        }
        views.append(
            f"CREATE VIEW {identifier(name)} AS {table.cached.select(table.shown(), added)}"
        )
    size, path = sum(table.cached.size for table in tables.values()), scratch / "rows.jsonl"
    files = [path for table in tables.values() for path in table.cached.paths]
    most_bytes = _SPARE_BYTES + _MOST_GROWTH * size * (limit is None)

    def attempt(spill: Path | None) -> Any:
        settings, output = settings_for(spill, opener.memory, size), (str(path), limit, most_bytes)
        how = ";".join(views), files, settings, text, output
        return perform(duckdb_tasks.select, *how, memory=opener.memory, size=size)

    try:
        done = attempt(scratch if size > opener.memory // 10 else None)
    except OutOfMemoryError:  # A database with no folder to spill to is kept, and so is quicker.
        done = attempt(scratch)
    if not done:
        raise LimitError(
            f"The query gives more than {most_bytes:,} bytes. Group its rows, or ask for fewer."
        )
    found = Selection(path, done[0], done[1], note)
    return Selection(path, done[0] or list(next(found.rows())), done[1], note)


def _number(text: str) -> Any:
    """A whole number as one, whatever its column's type."""
    whole, _, fraction = text.partition(".")
    return float(text) if fraction.strip("0") or not fraction else int(whole)
