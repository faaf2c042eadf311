"""Writing the catalog's rows for a context, inside a transaction."""

import sqlite3
from typing import Any


def copy_row(db: sqlite3.Connection, context_id: int, **changed: Any) -> None:
    """Add a context that shares the text and the chunks of another, if that still exists."""
    if old := db.execute("SELECT * FROM contexts WHERE id = ?", (context_id,)).fetchone():
        new_id = insert_row(db, dict(old) | {"id": None, "name": None, "job_id": None} | changed)
        for table, columns in (
            ("layouts", "line_index, entries, omitted, watched"),
            ("chunks", "strategy, count, hash, offsets"),
        ):
            sql = f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE context_id = ?"
            db.execute(sql, (new_id, context_id))


def insert_row(db: sqlite3.Connection, row: dict[str, Any]) -> int | None:
    """Add a context, and give its id."""
    sql = f"INSERT INTO contexts ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    return db.execute(sql, row).lastrowid


def hand_over(db: sqlite3.Connection, name: str | None, new_name: str) -> None:
    """Give the jobs and cached replies of one name to another."""
    for sql in (
        "UPDATE jobs SET context_name = ?2 WHERE context_name = ?1",
        "UPDATE OR REPLACE job_inputs SET name = ?2 WHERE kind = 'context' AND name = ?1",
        "UPDATE OR REPLACE reply_owners SET owner = 'context ' || ?2 WHERE owner = 'context ' || ?1",
    ):
        db.execute(sql, (name, new_name))
