"""`rlm trace`: what a job did, as a tree, as JSON Lines or as a page."""

import json
from typing import Annotated, Any

from rlm_core import Call, CommandLine, Components, about, hookimpl, operation


def _show(reply: dict[str, Any]) -> str:
    from .terminal import show_tree  # noqa: PLC0415

    if reply.get("jsonl"):
        return "\n".join(map(json.dumps, reply["nodes"]))
    return f"Wrote {reply['html']}" if "html" in reply else show_tree(reply["nodes"])


@operation(effect="add", local=True, show=_show)
def trace(
    call: Call,
    /,
    job_id: Annotated[
        str | None, about("The job to show; the latest by default"), CommandLine(positional=True)
    ] = None,
    jsonl: Annotated[bool, about("Print each node as a line of JSON")] = False,
    html: Annotated[str | None, about("Write a standalone HTML page to this file")] = None,
) -> dict[str, Any]:
    """Show a job as a tree of turns, code and model calls, with their tokens, cost and time."""
    from .job import nodes_of  # noqa: PLC0415

    nodes = nodes_of(call.runtime, job_id)
    reply = {"job_id": nodes[0]["job_id"], "nodes": nodes} | ({"jsonl": True} if jsonl else {})
    if html is not None:
        from .page import render  # noqa: PLC0415
        from .page_file import save  # noqa: PLC0415

        access = call.runtime.access
        target = access.check(access.absolute(html))
        save(render(nodes), target)
        reply["html"] = str(target)
    return reply


@hookimpl
def rlm_operations() -> Components:
    """Declare `trace`."""
    return {"trace": trace}
