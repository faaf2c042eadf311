"""Named texts: saving, opening and deleting them."""

import json
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from ..cancellation import refuse_change_if_cancelled
from ..errors import NotFoundError, StoreError, choices
from ..text.corpus import Corpus, Entry
from ..text.line_index import LineIndex
from ..text.tokens import sample_tokens
from . import files
from .catalog import Catalog
from .context_rows import copy_row, hand_over, insert_row
from .draft import Draft, SkippedItem
from .file_locks import exclusive, locked
from .job_inputs import own_job, require_unused
from .jobs import WAITING
from .only_copy import DERIVED, LOADED, are_in_their_files, missing_from
from .splicing import can_splice
from .versions import Versions

CACHE = "\x7fpath "
"""How the name of a cached copy of some paths starts. It is not synced, and not listed."""
NAMED = f"name NOT LIKE '{CACHE}%'"
_LISTED = f"{NAMED} AND name NOT IN (SELECT name FROM versions WHERE kind = 'context')"
_FOLLOWED, _NOT_FOLLOWED = '"follow": true}', '"follow": false}'

_LAYOUTS_KEPT = 8
_SHARED = "shared"  # Marks a text that a job has read: an interpreter may still have it mapped.
_MOST_WRITTEN_IN_PLACE = 1 << 29  # Other writers wait for that long.
_T = TypeVar("_T")
_Entries = list[Entry]
_Layout = tuple[bytes, _Entries, dict[str, str], dict[str, Any]]


@dataclass(frozen=True)
class StoredContext:
    """An open context. It stays whole while it is open, whatever happens to its name.

    `memory` is what this process has worked out about it; see `cached`.
    """

    id: int
    name: str | None
    hash: str
    recipe: str
    summary: dict[str, Any]
    corpus: Corpus
    watched: dict[str, str]
    created: float
    memory: dict[str, Any]
    _file: BinaryIO

    @property
    def is_cache(self) -> bool:
        """Whether it is a copy of some paths that a call was given, rather than what a user stored."""
        return _is_cache(self.name)

    def cached(self, key: str, compute: Callable[[Corpus], _T]) -> _T:
        """Something small that depends only on the text, computed once while it is in use."""
        if key not in self.memory:
            self.memory[key] = compute(self.corpus)
        return cast("_T", self.memory[key])


class Contexts:
    """The contexts of one store."""

    def __init__(self, catalog: Catalog, versions: Versions) -> None:
        self._catalog, self._versions = catalog, versions
        self.texts = catalog.folder / "texts"
        self._layouts: dict[tuple[Any, ...], _Layout] = {}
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

    def save(
        self,
        draft: Draft,
        name: str | None,
        job_id: str | None = None,
        old: StoredContext | None = None,
    ) -> dict[str, Any]:
        """Make a draft the context of that name, or a job's input. Gives its summary.

        `old` is the earlier version that it may reuse. If nobody else needs that, its file is
        changed in place: a cache's in any way, and a named context's only by an append.
        Text that would otherwise be lost stays as a previous version; see `_vacate`.
        """
        if old and draft.parts:
            with self._catalog.write(durable=not _is_cache(name)), exclusive(old._file) as alone:
                if (
                    alone
                    and self._may_change(old, draft)
                    and draft.take_over(old._file, keep=not _is_cache(name))
                ):
                    self._mappings.forget(Path(old._file.name))
                    return self._save(draft, name, job_id, old, keep=False)
            draft.join(old._file)
        # Whoever follows files has asked for their text as it is now.
        return self._save(draft, name, job_id, old, keep=not (draft.only_over or _is_cache(name)))

    def _may_change(self, old: StoredContext, draft: Draft) -> bool:
        parts, size = draft.parts, len(old.corpus.data)
        users = self._catalog.query("SELECT id FROM contexts WHERE hash = ?", old.hash)
        kept = parts[0].size if parts[0].stays else 0
        is_append = kept >= size - 1 and draft.size > size
        return (
            [row[0] for row in users] == [old.id]
            and not (self.texts / old.hash / _SHARED).exists()
            and sum(part.size for part in parts if not part.stays) < _MOST_WRITTEN_IN_PLACE
            and can_splice(parts)
            and (is_append or old.is_cache)
        )

    def _save(
        self,
        draft: Draft,
        name: str | None,
        job_id: str | None,
        old: StoredContext | None,
        *,
        keep: bool,
    ) -> dict[str, Any]:
        durable = not _is_cache(name)
        digest, corpus = draft.finish(
            old.corpus.index if old else None, "" if durable else str(name), durable=durable
        )
        lists = [_to_json(rows) for rows in (draft.entries, draft.omitted, draft.watched)]
        index = corpus.index.save()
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
        with self._catalog.write(durable=durable) as db:
            refuse_change_if_cancelled()
            if draft.only_over and not self._has_row(draft.only_over):
                raise NotFoundError(f"'{name}' was replaced or deleted during its refresh.")
            self._vacate(db, name, corpus if keep else None, digest)
            del corpus  # Unmaps the draft.
            draft.close()
            if old:
                files.inherit_indexes(self.texts / old.hash, draft.folder)
            files.publish(draft.folder, self.texts / digest, durable=durable)
            context_id = insert_row(db, row)
            db.execute("INSERT INTO layouts VALUES (?, ?, ?, ?, ?)", (context_id, index, *lists))
            layout = index, draft.entries, draft.watched, draft.memory
            self._keep((context_id, row["created"]), layout)
        return _summary(row)

    def share(self, context: StoredContext, job_id: str) -> None:
        """Make a context's text a job's input too, which lasts whatever happens to the context."""
        with self._catalog.disk(), (self.texts / context.hash / files.TEXT).open("r+b") as file:
            os.fsync(file)
            (self.texts / context.hash / _SHARED).touch(0o600)
            files.sync_folder(self.texts / context.hash)
            files.sync_folder(self.texts)
        with self._catalog.write() as db:
            copy_row(db, context.id, job_id=job_id)

    def amend(self, context: StoredContext, *, recipe: str, created: float) -> None:
        """Change what is recorded of how and when a context was made."""
        with self._catalog.write() as db:
            sql = "UPDATE contexts SET recipe = ?, created = ? WHERE id = ?"
            db.execute(sql, (recipe, created, context.id))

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
                if not self._has_row(stored.id):
                    self.sweep()

    def rename(self, context: StoredContext, name: str) -> None:
        """Move a name to a context, which is then neither a job's input nor a previous version."""
        with self._catalog.write() as db:
            refuse_change_if_cancelled()
            row = db.execute("SELECT name FROM contexts WHERE id = ?", (context.id,)).fetchone()
            if row and row["name"] != name:
                require_unused(self._catalog, "context", row["name"])
                self._versions.unlist(db, "context", row["name"])
                self._vacate(db, name, context.corpus, context.hash)
                hand_over(db, row["name"], name)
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
        """Every named context but the previous versions, in order of name."""
        rows = self._catalog.query(
            "SELECT contexts.*, count FROM contexts LEFT JOIN chunks ON context_id = id "
            f"WHERE {_LISTED} ORDER BY name"
        )
        return [_summary(row) | {"chunked": row["count"] is not None} for row in rows]

    def holders(self, corpus: Corpus) -> Sequence[tuple[str | None, str | None]]:
        """The name, or else the job, of each context that has a stored text."""
        sql = "SELECT name, job_id FROM contexts WHERE hash = ?"
        rows = self._catalog.query(sql, corpus.path.parent.name) if corpus.path else []
        return [(name, job_id) for name, job_id in rows]

    def is_followed(self, name: str) -> bool:
        """Whether a context is to be refreshed before it is read.

        It is not while a job waits on it, nor for a job that has begun with its present text.
        """
        sql = f"""SELECT 1 FROM contexts WHERE name = ?1 AND recipe LIKE '%{_FOLLOWED}'
            AND NOT EXISTS (SELECT 1 FROM job_inputs JOIN jobs ON jobs.id = job_inputs.job_id
                WHERE kind = 'context' AND name = ?1 AND (status = ?2 OR jobs.id = ?3))"""
        return self._catalog.one(sql, name, WAITING, own_job.get()) is not None

    def caches(self) -> Sequence[tuple[str, Path]]:
        """The name and the folder of each cached copy of some paths."""
        rows = self._catalog.query(f"SELECT name, hash FROM contexts WHERE NOT ({NAMED})")
        return [(name, self.texts / digest) for name, digest in rows]

    def forget(self, name: str) -> dict[str, Any]:
        """Drop a context with its chunks, jobs, cached replies and previous versions. Gives its summary."""
        with self._catalog.write() as db:
            if not (row := db.execute("SELECT * FROM contexts WHERE name = ?", (name,)).fetchone()):
                raise self._missing(name)
            self._versions.erase(db, "context", name)
        return _summary(row)

    def sweep(self) -> None:
        """Free the text that no context refers to. On a failing disk, the next sweep does it."""
        with suppress(StoreError), self._catalog.write() as db:
            files.sweep(self.texts, {row[0] for row in db.execute("SELECT hash FROM contexts")})
        self._mappings.release()

    def _vacate(
        self, db: sqlite3.Connection, name: str | None, new: Corpus | None, digest: str
    ) -> None:
        """Free a name for a `new` text, which has that `digest`. If the old text is the only copy of
        anything, it becomes a previous version. Without `new`, it is dropped in any case.
        """
        if name is None:
            return
        sql = "SELECT contexts.*, chunks.hash AS chunks FROM contexts LEFT JOIN chunks ON context_id = id"
        old = db.execute(f"{sql} WHERE name = ?", (name,)).fetchone()
        if old and (old["hash"] != digest or old["chunks"]):  # The same text loses only its chunks.
            require_unused(
                self._catalog, "context", name, old["chunks"] if old["hash"] == digest else ""
            )
        if old and new is not None and old["hash"] != digest and self._is_only_copy(db, old, new):
            kept = self._versions.add(db, "context", name, old["size"])
            recipe = old["recipe"].replace(_FOLLOWED, _NOT_FOLLOWED)
            copy_row(db, old["id"], name=kept, recipe=recipe, created=time.time())
        db.execute("DELETE FROM contexts WHERE name = ?", (name,))
        self._versions.unlist(db, "context", name)
        if not _is_cache(name):
            self._versions.expire(db)

    def _is_only_copy(self, db: sqlite3.Connection, old: sqlite3.Row, new: Corpus) -> bool:
        recipe = old["recipe"]
        if recipe.startswith(DERIVED):
            sql = f"SELECT 1 FROM contexts WHERE hash = ? AND id != ? AND {_LISTED}"
            if db.execute(sql, (recipe.removeprefix(DERIVED), old["id"])).fetchone():
                return False
        _, entries, watched, _ = self._layout(db, old)
        missing = missing_from(new, entries)
        return bool(missing) and not (
            recipe.startswith(LOADED) and are_in_their_files(missing, watched)
        )

    def _open(self, stack: ExitStack, name: str | None, job_id: str | None) -> StoredContext:
        lost = None
        while True:  # The name may get other text between reading its row and locking its file.
            with self._catalog.read() as db:
                sql = "SELECT * FROM contexts WHERE name = ? OR job_id = ?"
                if (row := db.execute(sql, (name, job_id)).fetchone()) is None:
                    raise self._missing(name or "")
                index, entries, watched, memory = self._layout(db, row)
            with self._catalog.disk(), suppress(FileNotFoundError), ExitStack() as attempt:
                path = self.texts / row["hash"] / files.TEXT
                file = attempt.enter_context(locked(path))
                if os.fstat(file.fileno()).st_size == row["size"]:
                    corpus = self._map(file, path, row, (index, entries))
                    facts = row["id"], name, row["hash"], row["recipe"], _summary(row), corpus
                    stack.enter_context(attempt.pop_all())
                    return StoredContext(*facts, watched, row["created"], memory, file)
            if lost == row["id"]:
                raise StoreError(
                    f"The stored text of '{name}' is missing or damaged in {self.texts}. "
                    "Load it again."
                )
            lost = row["id"]
            self._repair(row)

    def _has_row(self, context_id: int) -> bool:
        return self._catalog.one("SELECT 1 FROM contexts WHERE id = ?", context_id) is not None

    def _repair(self, row: sqlite3.Row) -> None:
        """Undo an append that was never committed. The transaction waits for one that is under way."""
        with self._catalog.write(), suppress(FileNotFoundError):
            if self._has_row(row["id"]):
                files.cut_back(self.texts / row["hash"] / files.TEXT, row["size"])

    def _layout(self, db: sqlite3.Connection, row: sqlite3.Row) -> _Layout:
        key = row["id"], row["created"]
        if key not in self._layouts:
            sql = "SELECT line_index, entries, watched FROM layouts WHERE context_id = ?"
            index, entries, watched = db.execute(sql, (row["id"],)).fetchone()
            documents = [Entry(*fields) for fields in json.loads(entries)]
            self._keep(key, (index, documents, json.loads(watched), {}))
        return self._layouts[key]

    def _keep(self, key: tuple[Any, ...], layout: _Layout) -> None:
        if len(self._layouts) >= _LAYOUTS_KEPT:
            del self._layouts[next(iter(self._layouts))]
        self._layouts[key] = layout

    def _map(
        self, file: BinaryIO, path: Path, row: sqlite3.Row, layout: tuple[bytes, _Entries]
    ) -> Corpus:
        (index, entries), data, origins = layout, files.map_file(file), None
        self._mappings.add(data, path)
        if row["filtered"]:
            with path.with_name(files.ORIGINS).open("rb") as numbers:
                origins = memoryview(files.map_file(numbers)).cast("q")
        return Corpus(data, LineIndex.restore(data, index), entries, origins, path)

    def _missing(self, name: str) -> NotFoundError:
        names = self._catalog.query(f"SELECT name FROM contexts WHERE {_LISTED}")
        loaded = choices(name, (row[0] for row in names))
        return NotFoundError(f"There is no context '{name}'. Load it first. Loaded: {loaded}.")


def _to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), check_circular=False)


def _is_cache(name: str | None) -> bool:
    return bool(name and name.startswith(CACHE))


def _summary(row: sqlite3.Row | dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in ("name", "length", "lines", "hash", "documents", "tokens")}
