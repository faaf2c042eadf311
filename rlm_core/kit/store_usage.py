"""What a store holds, when each thing was last used, and its size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ..store.jobs import ACTIVE

if TYPE_CHECKING:
    from ..store import Store

_REPLIES = (
    "(SELECT total(length(reply)) FROM reply_owners JOIN replies USING (key) WHERE owner = {})"
)
_CONTEXTS = f"""
SELECT name, hash, created, {_REPLIES.format("'context ' || name")}
FROM contexts WHERE name IS NOT NULL ORDER BY name"""
_RESULTS = """
SELECT name, max(created), total(length(result) + length(metadata)) FROM results GROUP BY name"""
_JOBS = f"""
SELECT id, status, max(created, (SELECT coalesce(max(at), 0) FROM calls WHERE job_id = jobs.id)),
    coalesce(length(result), 0) + (SELECT total(size) FROM contexts WHERE job_id = jobs.id)
    + {_REPLIES.format("'job ' || jobs.id")}
FROM jobs ORDER BY created"""


@dataclass(frozen=True)
class Item:
    """A context with its indexes and cached replies, the results under one name, or a job."""

    kind: Literal["context", "results", "job"]
    name: str
    used: float
    size: int


def inventory(store: "Store") -> Iterator[Item]:
    """Everything but the jobs that are running."""
    store.jobs.notice_deaths()
    store.contexts.sweep()
    for name, digest, created, replies in store.catalog.query(_CONTEXTS):
        used, size = store.contexts.footprint(digest)
        yield Item("context", name, max(created, used), size + int(replies))
    for name, created, size in store.catalog.query(_RESULTS):
        yield Item("results", name, created, int(size))
    for job_id, status, used, size in store.catalog.query(_JOBS):
        if status not in ACTIVE:
            yield Item("job", job_id, used, int(size))


def unused_since(store: "Store", moment: float) -> list[Item]:
    """What was last used before a time, and is not being read by a job."""
    busy = {
        ("context", row["context_name"]) for row in store.jobs.list() if row["status"] in ACTIVE
    }
    return [i for i in inventory(store) if i.used < moment and (i.kind, i.name) not in busy]


def remove_unused(store: "Store", moment: float) -> list[Item]:
    """Remove what `unused_since` gives. Nothing can be replaced or resumed meanwhile."""
    removers = {
        "context": store.contexts.forget,
        "results": store.results.forget,
        "job": store.jobs.delete,
    }

    def remove(_: object) -> list[Item]:
        old = unused_since(store, moment)
        for item in old:
            removers[item.kind](item.name)
        return old

    old = store.catalog.write_anyway(remove)
    store.tidy()
    return old
