"""Ways to answer a question that work even with small models."""

from rlm_core import Components, Guidance, Workflow, hookimpl

from .ask_tool import ask
from .auto_analyze import auto_analyze
from .log_digest import digest
from .querying import sql, tally
from .routing import auto
from .scanning import direct, scan
from .searching import evidence, search


@hookimpl
def rlm_strategies() -> Components:
    """Declare the strategies."""
    return {
        "auto": auto,
        "direct": direct,
        "search": search,
        "scan": scan,
        "sql": sql,
        "tally": tally,
        "digest": digest,
        "evidence": evidence,
    }


@hookimpl
def rlm_operations() -> Components:
    """Declare the operations that use them."""
    return {"ask": ask, "auto_analyze": auto_analyze}


_WORKFLOWS = {
    "answer": Workflow(
        "Answer a question about files too large to read, with citations",
        {"path": "A file, a folder or a glob", "question": "What you want to know"},
        """Answer {question} from {path}, without reading it whole.
1. rlm_load_context with that path. Note what it skipped.
2. If the answer lies in a few places, find them with rlm_search (filter "bm25" for words, "regex" for names) and read them with rlm_slice.
3. If it takes reading everything, call rlm_ask, and check its `coverage`.
Cite the file and line of each claim, and say what was not read.""",  # noqa: E501
    ),
}


@hookimpl
def rlm_guidance() -> Guidance:
    """Tell agents how to use the tools."""
    return Guidance(
        {
            50: "Looking is free; use a model only when meaning matters. rlm_ask gives one cited "
            "answer."
        },
        _WORKFLOWS,
    )
