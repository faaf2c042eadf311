"""What the server tells an agent about these tools, and contexts as MCP resources."""

from collections.abc import Iterator
from urllib.parse import quote

from rlm_core import Guidance, Resource, Result, Workflow

_ROOT, _JSON = "rlm://contexts/", "application/json"

_INSTRUCTIONS = {
    10: "Give `path` (files, folders or globs; . is the project) to read files as they are now, with no "
    "load step. PDF, Office, mail and archives are read as text.",
    20: "rlm_search gives each match with its file, page and `section` (its headings, or Class.method), "
    "and the true total. Look for several things in one call, narrow it with `glob`, and add `after` or "
    '`around` only once a match proves too little. filter="symbol" lists every definition and caller of '
    'a name, and filter="bm25" ranks passages when you do not know the wording.',
    22: "rlm_slice reads one `section` or some lines, so that you need not read a whole file. In code, "
    "set `fold`.",
    45: "rlm_inspect_context lists files, tables and columns, or maps a repository.",
}
_WORKFLOWS = {
    "explore_code": Workflow(
        "Explain how something works in a large code base",
        {"path": "A file, a folder or a glob", "topic": "A feature, a name or a design question"},
        """Explain {topic} in the code at {path}.
1. rlm_inspect_context with that path gives its layout.
2. rlm_search with filter="symbol" gives a name's definitions and uses; `glob` narrows it to some files.
3. rlm_slice with a match's `section` reads that definition.
Cite the file and line of each claim.""",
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
