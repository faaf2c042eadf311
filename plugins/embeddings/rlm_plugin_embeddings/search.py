"""The `semantic` filter, which ranks by words and meaning together."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rlm_core import (
    Call,
    Corpus,
    Count,
    InputError,
    Ranking,
    Runtime,
    Service,
    active_call,
    fuse,
    requires,
    run_filter,
)

if TYPE_CHECKING:
    from .index import Query

Unit = Literal["auto", "lines", "passages"]

MOST_IN_A_SEARCH = 20e6
_DEPTH = 1000
_MOST_PREPARED = 1000


class Prepared(dict[tuple[Path | None, str, str], "Query"], Service):
    """Queries that a job has embedded for the filter, by text, unit and wording.

    A filter cannot call a provider itself, since it has no budget.
    """

    def __init__(self, _: Runtime) -> None:
        super().__init__()

    def add(self, corpus: Corpus, unit: str, queries: dict[str, "Query"]) -> None:
        """Remember some, and forget the oldest."""
        for words, query in queries.items():
            self.pop(key := (corpus.path, unit, words), None)
            self[key] = query
        for key in list(self)[:-_MOST_PREPARED]:
            self.pop(key, None)


@requires(filters=["bm25"])
def semantic(
    corpus: Corpus,
    query: str,
    /,
    *,
    unit: Unit = "auto",
    top: Count = 100,
    ignore_case: bool = True,  # noqa: ARG001
) -> Ranking:
    """Rank passages or lines by the query's words and its meaning together, and give the `top`.

    Everything is somewhat similar to a query, so the total is no count of what is relevant. Vectors
    are cached by model and text, and `rlm embed` makes them in advance.
    """
    if not (call := active_call()):
        raise InputError("The filter semantic works only inside an operation, such as `search`.")
    depth = max(top, _DEPTH)
    with run_filter(call.runtime, corpus, "bm25", query, {"unit": unit}) as words:
        assert isinstance(words, Ranking)
        nearest = _embedded(call, corpus, words.unit, query).nearest(corpus, depth)
        meaning = replace(words, total=len(nearest), best=lambda count: nearest[:count])
        both = fuse([words, meaning], depth)
    note = (
        f"Everything is somewhat similar to a query, so only its best {top:,} {words.unit} are "
        "kept, relevant or not. The option `top` sets how many."
    )
    return replace(both, total=min(both.total, top), is_whole=True, note=note * bool(both.total))


def _embedded(call: Call, corpus: Corpus, unit: str, query: str) -> "Query":
    from .cache import VectorCache  # noqa: PLC0415
    from .index import prepare  # noqa: PLC0415

    runtime, key = call.runtime, (corpus.path, unit, query)
    prepared = runtime.service(Prepared)
    if (found := prepared.get(key)) and found.folder.exists():
        return found
    if not runtime.settings.embedding_provider:
        cache = VectorCache.local(runtime, corpus=corpus, watch=None if call.is_job else call.watch)
        return prepare(cache, unit, [query], MOST_IN_A_SEARCH)[query]
    if call.is_job:
        raise InputError("Code cannot search with a provider's embeddings. Use the filter bm25.")
    for name in [name for name, _ in call.store.contexts.holders(corpus) if name][:1]:
        job = {"name": name, "unit": unit, "queries": [query], "wait": None}
        replace(call, limit=None).perform("embed", job)
    if not (found := prepared.get(key)):
        raise InputError("The context changed while it was being embedded. Search again.")
    return found
