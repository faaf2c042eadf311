"""`rlm embed`, and the helpers through which other plugins get embeddings.

The helpers have no docstring, which keeps them out of the loop's prompt.
"""

import math
from typing import TYPE_CHECKING, Annotated

from rlm_core import (
    Corpus,
    InputError,
    Name,
    Ranking,
    Result,
    RLMError,
    about,
    operation,
    requires,
    run_filter,
)

from .model_files import locate
from .search import MOST_IN_A_SEARCH, Prepared, Unit

if TYPE_CHECKING:  # A command that needs no model starts without the gateway.
    from rlm_core import Run

    from .cache import VectorCache

# Characters that a question may embed unasked: in all, and for each second of a time limit.
_MOST_IN_AN_ASK, _MOST_FOR_A_SECOND = 2e6, 2000


async def embed(run: "Run", _: Corpus | None, /, texts: list[str]) -> list[list[float]]:  # noqa: D103
    # A unit vector for each text, for comparing like with like. Raises SetupError without a model.
    from .cache import with_cache  # noqa: PLC0415

    return await with_cache(run, None, lambda c: [v.tolist() for v in c.get(texts, "record")])


@requires(filters=["bm25"])
async def prepare_semantic(run: "Run", corpus: Corpus, /, queries: list[str]) -> bool:  # noqa: D103
    # Make the filter `semantic` ready to rank passages for some queries, if that is little work.
    settings = run.runtime.settings
    most = min(_MOST_IN_AN_ASK, (run.time_limit or math.inf) * _MOST_FOR_A_SECOND)
    if not settings.embedding_provider:
        if not locate(settings)[1].exists():
            return False
        most *= not run.options.dry_run
    from .cache import with_cache  # noqa: PLC0415
    from .index import TooMuchError, prepare  # noqa: PLC0415

    async def make_ready(own: "Run") -> bool:
        ready = await with_cache(own, corpus, lambda c: prepare(c, "passages", queries, most))
        run.runtime.service(Prepared).add(corpus, "passages", ready)
        return True

    try:
        return bool(
            (await run.rehearse(make_ready))[0] if run.options.dry_run else await make_ready(run)
        )
    except TooMuchError:
        return False
    except RLMError as error:
        run.cancellation.check()
        run.warn(f"Passages are ranked by their words alone, since embedding failed. {error}")
        return False


@operation(name="embed", effect="add", local=True)
@requires(filters=["bm25"])
async def embed_context(
    run: "Run",
    /,
    name: Name,
    unit: Annotated[Unit, about("What to embed; `ask` needs passages")] = "auto",
    queries: Annotated[list[str] | None, about("Queries to embed as well, for a search")] = None,
) -> Result:
    """Make a context's embeddings ahead of a search or a question, with progress and a budget."""
    from .cache import with_cache  # noqa: PLC0415
    from .index import new_texts, prepare  # noqa: PLC0415

    if run.options.provider != "auto" or run.options.model or run.options.refresh:
        raise InputError(
            "Searches must find the same vectors, so `provider`, `model` and `refresh` do not apply. "
            "Set RLM_EMBEDDING_PROVIDER and RLM_EMBEDDING_MODEL."
        )
    if run.options.tier != "standard":
        raise InputError("Embeddings are made only at the standard tier. Leave out `tier`.")
    # A search has its text open already, and needs the vectors of that, not of a refreshed one.
    context = run.stack.enter_context((run.store.contexts if queries else run.runtime).open(name))
    run.input.bind(context)
    with run_filter(run.runtime, context.corpus, "bm25", "any", {"unit": unit}) as words:
        assert isinstance(words, Ranking)

    def work(cache: "VectorCache") -> Result:
        most = MOST_IN_A_SEARCH if queries else math.inf
        if run.options.dry_run and not run.runtime.settings.embedding_provider:
            texts = new_texts(cache, words.unit)
            run.estimate_note = (
                f"The local model would embed {len(texts):,} {words.unit} of "
                f"{sum(map(len, texts)):,} characters. That takes time, but no call."
            )
        else:
            ready = prepare(cache, words.unit, queries or [], most)
            run.runtime.service(Prepared).add(context.corpus, words.unit, ready)
        return {"name": name, "unit": words.unit, "embedding_model": cache.embedder.name}

    return await with_cache(run, context.corpus, work)
