"""What a store holds, when each thing was last used, and its size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..errors import StoreError
from ..loading.recipes import Recipe
from ..project import user_folder
from ..settings import Settings
from ..store import Store
from ..store.contexts import CACHE
from ..store.files import disk_usage
from ..store.jobs import ACTIVE

_REPLIES = (
    "(SELECT total(length(reply)) FROM reply_owners JOIN replies USING (key) WHERE owner = {})"
)
_CONTEXTS = f"""
SELECT name, hash, created, recipe, {_REPLIES.format("'context ' || name")}
FROM contexts WHERE name IS NOT NULL ORDER BY name"""
_FORGET_UNFINISHED_LOADS = """
DELETE FROM reply_owners WHERE owner LIKE 'context %'
AND substr(owner, 9) NOT IN (SELECT name FROM contexts WHERE name IS NOT NULL)"""
_RESULTS = """
SELECT name, max(max(created), (SELECT coalesce(max(jobs.created), 0) FROM job_inputs
        JOIN jobs ON jobs.id = job_id WHERE kind = 'results' AND name = results.name)),
    total(length(result) + length(metadata))
FROM results GROUP BY name"""
_JOBS = f"""
SELECT id, status, max(created, (SELECT coalesce(max(at), 0) FROM calls WHERE job_id = jobs.id)),
    coalesce(length(result), 0) + (SELECT total(size) FROM contexts WHERE job_id = jobs.id)
    + {_REPLIES.format("'job ' || jobs.id")}
FROM jobs ORDER BY created"""


@dataclass(frozen=True)
class StoredItem:
    """A context or a cached copy of some paths, the results under one name, or a job."""

    kind: Literal["context", "cache", "results", "job"]
    name: str
    used: float
    size: int
    paths: str = ""


def _inventory(store: Store) -> Iterator[StoredItem]:
    """Everything but the jobs that are running."""
    store.jobs.mark_dead_jobs()
    store.contexts.sweep()
    for name, digest, created, recipe, replies in store._catalog.query(_CONTEXTS):
        used, size = disk_usage(store.contexts.texts / digest)
        item = StoredItem("context", name, max(created, used), size + int(replies))
        known = Recipe.parse(recipe) if name.startswith(CACHE) else None
        yield replace(item, kind="cache", paths=", ".join(known.sources.paths)) if known else item
    for name, created, size in store._catalog.query(_RESULTS):
        yield StoredItem("results", name, created, int(size))
    for job_id, status, used, size in store._catalog.query(_JOBS):
        if status not in ACTIVE:
            yield StoredItem("job", job_id, used, int(size))


def project_stores(settings: Settings) -> list[Path]:
    """The folder of every project's store."""
    return sorted(path.parent for path in user_folder(settings).glob("projects/*/catalog.sqlite"))


def prune_store(
    store: Store, before: float, *, dry_run: bool
) -> tuple[list[StoredItem], list[StoredItem]]:
    """Remove what was last used before a time, unless a job is reading it.

    Gives what is kept and what is removed. Nothing can be replaced or resumed meanwhile.
    """
    removers = {
        "context": store.contexts.forget,
        "cache": store.contexts.forget,
        "results": store.results.forget,
        "job": store.jobs.delete,
    }

    def sort_out() -> tuple[list[StoredItem], list[StoredItem]]:
        running = (job["job_id"] for job in store.jobs.list() if job["status"] in ACTIVE)
        busy = {each for job_id in running for each in store.jobs.inputs(job_id)}
        items = list(_inventory(store))
        old = {item for item in items if item.used < before and (item.kind, item.name) not in busy}
        originals: dict[tuple[str, str], tuple[str, str]] = {
            (v.kind, v.name): (v.kind, v.original) for v in store.versions.all()
        }
        # A name takes its previous versions with it, so it stays while they do, and goes after them.
        needed = {originals.get((item.kind, item.name)) for item in items if item not in old}
        old = {item for item in old if (item.kind, item.name) not in needed}
        for item in () if dry_run else sorted(old, key=lambda i: (i.kind, i.name) not in originals):
            removers[item.kind](item.name)
        if before and not dry_run:
            store._catalog.query(_FORGET_UNFINISHED_LOADS)
        if old and not dry_run:  # A context takes its jobs with it.
            return list(_inventory(store)), [item for item in items if item in old]
        return [item for item in items if item not in old], [item for item in items if item in old]

    return store.delete(sort_out) if before and not dry_run else sort_out()


def verify_store(store: Store) -> None:
    """Raise if the catalog is damaged, or cannot be written."""
    with store._catalog.write() as db:
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise StoreError(
                f"The catalog in {store.folder} is damaged ({verdict}). Move that folder away, "
                "and load the text again."
            )
