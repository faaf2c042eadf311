"""What the server tells an agent about these tools, and contexts as MCP resources."""

from collections.abc import Iterator
from urllib.parse import quote

from rlm_core import Guidance, Resource, Result, Workflow

_ROOT, _JSON = "rlm://contexts/", "application/json"

_INSTRUCTIONS = {
    10: "Give `path` (files, folders or globs) to read files as they are now, with no load step. "
    "rlm_load_context keeps a named snapshot, which SQL, maps and code need.",
    12: "rlm_inspect_context gives the type, size and outline.",
    20: "rlm_search (regex, substring, or bm25 for ranked words) gives file, line and the true total.",
    22: "rlm_slice reads around a match.",
    24: "rlm_filter_context narrows a context.",
    80: "For your own prompt on each piece: rlm_chunk_context, then rlm_sub_query_batch.",
}
_WORKFLOWS = {
    "explore_code": Workflow(
        "Explain how something works in a large code base",
        {"path": "A file, a folder or a glob", "topic": "A feature, a name or a design question"},
        """Explain {topic} in the code at {path}.
1. rlm_inspect_context with that path gives its layout.
2. rlm_search for definitions, then for their uses; `glob` narrows it to some files. `total` counts every matching line.
3. rlm_slice with `source` reads the lines that matter.
Cite the file and line of each claim.""",  # noqa: E501
    ),
}


def _entries(reply: Result) -> Iterator[tuple[str, str, str]]:
    for row in reply["contexts"]:
        size = f"A briefing on {row['lines']:,} lines, about {row['tokens']:,} tokens"
        yield _ROOT + quote(row["name"], safe=""), row["name"], size


_RESOURCES = {
    "context": Resource(
        _ROOT + "{name}",
        "rlm_inspect_context",
        _JSON,
        "A context's size, outline and start",
        "rlm_list_contexts",
        _entries,
    ),
    "lines": Resource(
        _ROOT + "{name}/lines/{start}-{end}", "rlm_slice", _JSON, "Some lines of a context"
    ),
    "chunk": Resource(
        _ROOT + "{name}/chunks/{chunk_index}", "rlm_get_chunk", "text/plain", "One chunk, from 0"
    ),
}
GUIDANCE = Guidance(_INSTRUCTIONS, _WORKFLOWS, _RESOURCES)
