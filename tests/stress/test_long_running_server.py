"""Many mixed calls to one real server."""

import gc
import sys
from pathlib import Path

import pytest
from support.fakes import filler
from support.interfaces import until
from support.server_workload import CALLS_A_ROUND, children, held, one_round, started
from support.stress import debris, processes, times
from support.tickets import labeller

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="counts in /proc")


def test_a_server_holds_no_more_after_many_calls_than_after_a_few(ollama, store):
    ollama.window, ollama.respond = 32_768, labeller()
    mcp, pid = started()
    with mcp:
        for number in range(2):
            one_round(mcp, number)
        early = held(pid)
        for number in range(2, times(10, 10_000 // CALLS_A_ROUND)):
            one_round(mcp, number)
        workers = children(pid)
        # A job's threads end soon after it, and pools may gain a few. A leak grows with the rounds.
        until(lambda: all(count <= early[kind] + 3 for kind, count in held(pid).items()))
        assert mcp("job")["total"] == 0
        assert debris(store, ()) == []
    until(lambda: not {pid, *workers} & {alive for alive, _, _ in processes()})


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("search", {"name": "t", "query": "Entry 7:"}),
        ("search", {"name": "t", "query": "("}),
        ("exec", {"context_name": "t", "code": "result = search('Entry 7:')"}),
        ("sub_query", {"context_name": "t", "query": "q", "chunk_index": 0, "provider": "mock"}),
        ("sub_query", {"context_name": "t", "query": "too long", "provider": "mock"}),
    ],
)
def test_deleting_gives_the_space_back_while_the_server_lives(mcp, store, tool, arguments):
    """A file's blocks are not free while it is mapped, if only by garbage that awaits collection."""
    mcp("load_context", name="t", content=filler(30_000))
    mcp("chunk_context", name="t")
    gc.disable()
    try:
        mcp.start(tool, **arguments).result(120)
        mcp("delete_context", name="t")
        assert str(store / "texts") not in Path("/proc/self/maps").read_text()
    finally:
        gc.enable()
