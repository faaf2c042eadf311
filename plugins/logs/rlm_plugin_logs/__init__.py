"""Understanding logs without a model: a digest of every line, a filter by time, and a timeline."""

from rlm_core import Components, Guidance, Workflow, hookimpl

from .digest_lines import digest_lines
from .report import digest
from .template_lines import template_lines
from .time_filter import time
from .timeline import timeline


@hookimpl
def rlm_filters() -> Components:
    """The time filter."""
    return {"time": time}


@hookimpl
def rlm_transforms() -> Components:
    """The digest as lines of text, the timeline, and each line's template."""
    return {"digest": digest_lines, "timeline": timeline, "templates": template_lines}


@hookimpl
def rlm_operations() -> Components:
    """The digest as a reply."""
    return {"digest": digest}


_WORKFLOWS = {
    "find_cause": Workflow(
        "Find the cause of an incident in logs",
        {"path": "A file, a folder or a glob", "symptom": "What went wrong, and when"},
        """Find the cause of {symptom} in the logs at {path}.
1. rlm_digest with that path. Read each incident's `suspects` first. If there is a log of a good run, pass its path as `baseline`.
2. Test each suspect with rlm_search: when it first occurs, how often, and with which ids. Read around it with rlm_slice.
Give a timeline with line numbers, and keep what the log shows apart from what you infer.""",  # noqa: E501
    ),
}


@hookimpl
def rlm_guidance() -> Guidance:
    """Tell agents how to use the tools."""
    advice = "rlm_digest finds what went wrong in logs, and what came just before it."
    return Guidance({30: advice}, _WORKFLOWS, tool_for={"log": "rlm_digest"})
