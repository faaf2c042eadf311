"""Mixed calls to a real server, and what its process holds meanwhile. Linux only."""

import os
from pathlib import Path

from support.interfaces import Mcp
from support.stress import processes
from support.tickets import ASK, LABELS, tickets

CALLS_A_ROUND = 20


def one_round(mcp, number):
    """Under names and on text that no other round has."""
    name, kept, table = (f"{word} {number}" for word in ("context", "kept", "table"))
    padding = " " * 1200 * (number % 2)  # Only a large text is mapped.
    text = "".join(f"r{number} {line}{padding}\n" for line in tickets(60, number))
    Path("input.txt").write_text(text)
    assert mcp("load_context", name=name, path="input.txt")["lines"] == 60
    mcp("inspect_context", name=name)
    assert mcp("search", name=name, query=rf"r{number} \w+")["total"] == 60
    by_lines = {"unit": "lines"}
    assert mcp("search", name=name, query="ticket", filter="bm25", options=by_lines)["total"] == 60
    mcp("filter_context", name=name, output_name=kept, pattern="billing")
    mcp("chunk_context", name=name, size=10)
    assert mcp.text("get_chunk", name=name, chunk_index=0).startswith(text[:100])
    assert mcp("exec", context_name=name, code="result = len(context)")["result"] == len(text)
    assert mcp("exec", context_name=name, code="1 / 0")["return_code"] == 1
    assert mcp("sub_query_batch", query="q", context_name=name, provider="mock")["successful"] == 6
    job = mcp("map", instruction=ASK, context_name=name, output_name=table, labels=LABELS, wait=0)
    assert mcp("job", job_id=job["job_id"], wait=60)["status"] == "completed"
    assert mcp("get_results", name=table)["count"] == 60
    mcp.error("search", name=name, query=f"({number}")
    mcp.error("load_context", name=name, path=f"missing {number}")
    mcp.error("sub_query", query="q", context_name=name, chunk_index=99)
    mcp.error("slice", name=f"missing {number}")
    mcp("delete_context", name=table, results=True)
    mcp("delete_context", name=kept)
    mcp("delete_context", name=name)


def children(pid):
    return {child for child, parent, _ in processes() if parent == pid}


def started():
    """A server, and its process id."""
    others = children(os.getpid())
    mcp = Mcp()
    (pid,) = children(os.getpid()) - others
    return mcp, pid


def held(pid):
    """What a process has, by kind."""
    folder = Path("/proc", str(pid))
    return {
        "descriptors": len(list((folder / "fd").iterdir())),
        "threads": len(list((folder / "task").iterdir())),
        "children": sum(len(file.read_text().split()) for file in folder.glob("task/*/children")),
    }
