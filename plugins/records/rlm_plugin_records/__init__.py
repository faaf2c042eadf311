"""Label, extract and count records."""

from rlm_core import Components, Guidance, Workflow, hookimpl

from .agent_batches import AGENT
from .agent_prompts import Agent
from .agent_tools import map_claim, map_complete
from .map_tool import map_context, rlm_map
from .sql_functions import ai_extract, ai_if, ai_label, ai_score


@hookimpl
def rlm_operations() -> Components:
    """Declare the operations."""
    return {
        "map": map_context,
        "map_claim": map_claim,
        "map_complete": map_complete,
    }


@hookimpl
def rlm_providers() -> Components:
    """Declare the caller's agents."""
    return {AGENT: Agent}


@hookimpl
def rlm_helpers() -> Components:
    """Declare the functions for confined code."""
    return {"rlm_map": rlm_map}


@hookimpl
def rlm_sql_functions() -> Components:
    """Declare the functions for SQL."""
    return {function.__name__: function for function in (ai_if, ai_label, ai_score, ai_extract)}


_WORKFLOWS = {
    "label_records": Workflow(
        "Label and count every record by its meaning",
        {"path": "A file, a folder or a glob", "question": "What to decide for each record"},
        """Decide {question} for every record in {path}, and count the answers.
1. rlm_load_context with that path, then rlm_inspect_context for its columns. Settle on a short list of labels.
2. rlm_map with those `labels` and `dry_run`, and tell me the cost if there is any; then run it. With no model at hand, pass provider "agent" and do the batches yourself, through rlm_map_claim, then rlm_map_complete with `claim_next`.
3. rlm_reduce groups the results, or lists examples.
Give the counts with their `coverage`. Do not estimate a count from a search.""",  # noqa: E501
    ),
}


@hookimpl
def rlm_guidance() -> Guidance:
    """Tell agents how to use the tools."""
    return Guidance(workflows=_WORKFLOWS)
