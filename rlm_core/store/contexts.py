"""Named texts: saving, opening and deleting them."""

import json
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ..cancellation import refuse_change_if_cancelled
from ..errors import NotFoundError, StoreError, choices
from ..text.corpus import Corpus, Entry
from ..text.line_index import LineIndex
from ..text.tokens import sample_tokens
from . import files
from .catalog import Catalog
from .draft import Draft, SkippedItem
from .file_locks import locked

_LAYOUTS_KEPT = 8
_T = TypeVar("_T")
_Entries = list[Entry]
_Layout = tuple[bytes, _Entries, dict[str, str], dict[str, Any]]


@dataclass(frozen=True)
class StoredContext:
    """An open context. It stays whole while it is open, whatever happens to its name."""

    id: int
    name: str | None
    hash: str
    recipe: str
    summary: dict[str, Any]
    corpus: Corpus
    watched: dict[str, str]
    _memory: dict[str, Any]

    def cached(self, key: str, compute: Callable[[Corpus], _T]) -> _T:
        """Something small that depends only on the text, computed once while it is in use."""
        if key not in self._memory:
            self._memory[key] = compute(self.corpus)
        return cast("_T", self._memory[key])


class Contexts:
    """The contexts of one store."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.texts = catalog.folder / "texts"
        self._layouts: dict[tuple[int, float], _Layout] = {}
        self._mappings = files.Mappings()

    @contextmanager
    def draft(self) -> Iterator[Draft]:
        """A place to write a context. Whatever is not saved is removed."""
        try:
            with ExitStack() as stack:
                with self._catalog.write():
                    self.texts.mkdir(0o700, exist_ok=True)
                    folder = self.texts / f"{files.DRAFT}{uuid.uuid4().hex}"
                    draft = Draft(self._catalog, folder, stack)
                yield draft
        finally:
            self.sweep()

    def save(self, draft: Draft, name: str | None, job_id: str | None = None) -> dict[str, Any]:
        """Make a draft the context of that name, or a job's input. Gives its summary."""
        digest, corpus = draft.finish()
        entries = [entry if entry.sources else entry[:-2] for entry in draft.entries]
        lists = (
            json.dumps(rows, separators=(",", ":"))
            for rows in (entries, draft.omitted, draft.watched)
        )
        layout = corpus.index.save(), *lists
        row = {
            "name": name,
            "job_id": job_id,
            "hash": digest,
            "size": draft.size,
            "length": corpus.index.characters[-1] - draft.separators,
            "lines": corpus.index.newlines[-1],
            "tokens": sample_tokens(corpus.whole),
            "documents": len(draft.entries),
            "filtered": draft.filtered,
            "recipe": draft.recipe,
            "created": time.time(),
        }
        del corpus  # Unmaps the draft.
        with self._catalog.write() as db:
            refuse_change_if_cancelled()
            draft.close()
            files.publish(draft.folder, self.texts / digest)
            db.execute("DELETE FROM contexts WHERE name = ?", (name,))
            insert = f"INSERT INTO contexts ({', '.join(row)}) VALUES (:{', :'.join(row)})"
            context_id = db.execute(insert, row).lastrowid
            db.execute("INSERT INTO layouts VALUES (?, ?, ?, ?, ?)", (context_id, *layout))
        return _summary(row)

    @contextmanager
    def open(
        self, name: str | None, job_id: str | None = None, *, use: bool = True
    ) -> Iterator[StoredContext]:
        """Map a context's text. Unless it is a `use`, its age for `rlm prune` stays."""
        with ExitStack() as stack:
            stored = self._open(stack, name, job_id)
            if use:
                with suppress(OSError):
                    os.utime(self.texts / stored.hash)
            try:
                yield stored
            finally:
                stack.close()
                if not self._catalog.one("SELECT 1 FROM contexts WHERE id = ?", stored.id):
                    self.sweep()

    def rename(self, context: StoredContext, name: str) -> None:
        """Move a name to a context, which then belongs to no job."""
        with self._catalog.write() as db:
            refuse_change_if_cancelled()
            if db.execute("SELECT 1 FROM contexts WHERE id = ?", (context.id,)).fetchone():
                db.execute("DELETE FROM contexts WHERE name = ? AND id != ?", (name, context.id))
                db.execute(
                    "UPDATE contexts SET name = ?, job_id = NULL WHERE id = ?", (name, context.id)
                )
        self.sweep()

    def omitted(self, context: StoredContext) -> Sequence[SkippedItem]:
        """What the load of a context left out."""
        row = self._catalog.one("SELECT omitted FROM layouts WHERE context_id = ?", context.id)
        return [SkippedItem(*fields) for fields in json.loads(row[0])] if row else []

    def exists(self, name: str | None, job_id: str | None = None) -> bool:
        """Whether there is a context of that name, or an input of that job."""
        sql = "SELECT 1 FROM contexts WHERE name = ? OR job_id = ?"
        return self._catalog.one(sql, name, job_id) is not None

    def list(self) -> list[dict[str, Any]]:
        """Every named context, in order of name."""
        rows = self._catalog.query(
            "SELECT contexts.*, count FROM contexts LEFT JOIN chunks ON context_id = id "
            "WHERE name IS NOT NULL ORDER BY name"
        )
        return [_summary(row) | {"chunked": row["count"] is not None} for row in rows]

    def forget(self, name: str) -> dict[str, Any]:
        """Drop a context with its chunks, jobs and cached replies. Gives its summary."""

        def remove(db: sqlite3.Connection) -> dict[str, Any]:
            row = db.execute("SELECT * FROM contexts WHERE name = ?", (name,)).fetchone()
            if row is None:
                raise self._missing(name)
            db.execute("DELETE FROM contexts WHERE name = ?", (name,))
            db.execute("DELETE FROM jobs WHERE context_name = ?", (name,))
            db.execute("DELETE FROM reply_owners WHERE owner = 'context ' || ?", (name,))
            return _summary(row)

        return self._catalog.write_even_if_full(remove)

    def sweep(self) -> None:
        """Free the text that no context refers to. On a failing disk, the next sweep does it."""
        with suppress(StoreError), self._catalog.write() as db:
            files.sweep(self.texts, {row[0] for row in db.execute("SELECT hash FROM contexts")})
        self._mappings.release()

    def _open(self, stack: ExitStack, name: str | None, job_id: str | None) -> StoredContext:
        lost = None
        while True:  # The name may get other text between reading its row and locking its file.
            with self._catalog.read() as db:
                sql = "SELECT * FROM contexts WHERE name = ? OR job_id = ?"
                if (row := db.execute(sql, (name, job_id)).fetchone()) is None:
                    raise self._missing(name or "")
                index, entries, watched, memory = self._layout(db, row)
            with self._catalog.disk(), suppress(FileNotFoundError):
                corpus = self._map(stack, row, index, entries)
                if len(corpus.data) == row["size"]:
                    facts = row["id"], name, row["hash"], row["recipe"], _summary(row)
                    return StoredContext(*facts, corpus, watched, memory)
            if lost == row["id"]:
                raise StoreError(
                    f"The stored text of '{name}' is missing or damaged in {self.texts}. "
                    "Load it again."
                )
            lost = row["id"]

    def _layout(self, db: sqlite3.Connection, row: sqlite3.Row) -> _Layout:
        key = row["id"], row["created"]
        if key not in self._layouts:
            sql = "SELECT line_index, entries, watched FROM layouts WHERE context_id = ?"
            index, entries, watched = db.execute(sql, (row["id"],)).fetchone()
            if len(self._layouts) >= _LAYOUTS_KEPT:
                del self._layouts[next(iter(self._layouts))]
            self._layouts[key] = (
                index,
                [Entry(*fields) for fields in json.loads(entries)],
                json.loads(watched),
                {},
            )
        return self._layouts[key]

    def _map(self, stack: ExitStack, row: sqlite3.Row, index: bytes, entries: _Entries) -> Corpus:
        path, origins = self.texts / row["hash"] / files.TEXT, None
        data = files.map_file(stack.enter_context(locked(path)))
        self._mappings.add(data, path)
        if row["filtered"]:
            with path.with_name(files.ORIGINS).open("rb") as file:
                origins = memoryview(files.map_file(file)).cast("q")
        return Corpus(data, LineIndex.restore(data, index), entries, origins, path)

    def _missing(self, name: str) -> NotFoundError:
        names = self._catalog.query("SELECT name FROM contexts WHERE name IS NOT NULL")
        loaded = choices(name, (row[0] for row in names))
        return NotFoundError(f"There is no context '{name}'. Load it first. Loaded: {loaded}.")


def _summary(row: sqlite3.Row | dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in ("name", "length", "lines", "hash", "documents", "tokens")}
