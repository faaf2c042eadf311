"""A cancelled call stops, and changes nothing."""

import asyncio
import re
import threading
import time

import pytest
from support.interfaces import Mcp, until

from rlm_core import (
    BudgetError,
    Extracted,
    StoppedError,
    check_cancelled,
    loads,
    numbered,
)
from rlm_core.components import Component
from rlm_core.testing import Scripted

ENDLESS_SQL = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


class Gate:
    """Holds a component in the middle of its work until the test has cancelled the call."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def wait(self):
        self.reached.set()
        assert self.opened.wait(60)


@pytest.fixture
def gate(ws):
    """Components that know nothing of cancellation."""
    gate = Gate()

    @loads(".slow")
    def loader(file, /):
        gate.wait()
        yield Extracted(["new"])

    def chunker(document, /):
        yield document.whole
        gate.wait()

    def filter(corpus, query, /):
        yield corpus.whole
        gate.wait()

    def transform(corpus, /):
        yield from numbered(corpus)
        gate.wait()

    kinds = {"loaders": loader, "chunkers": chunker, "filters": filter, "transforms": transform}
    ws.runtime.registry.add(*(Component(kind, "slow", "test", f) for kind, f in kinds.items()))
    return gate


def cancel(ws, name, arguments, once, then=lambda: None):
    """Cancel a call once something holds, and give what its thread raised in the end."""
    outcome, call = [], ws.call

    def recording(*given, **how):
        try:
            outcome.append(call(*given, **how))
        except BaseException as error:
            outcome.append(error)

    async def main():
        task = asyncio.create_task(view.acall(name, arguments))
        await asyncio.to_thread(until, once)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    view = ws.given()
    view.call = recording
    asyncio.run(main())
    then()
    return until(lambda: outcome)[0]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("load", {"path": "a.slow"}),
        ("chunk", {"strategy": "slow"}),
        ("filter", {"output_name": "t", "pattern": "x", "filter": "slow"}),
        ("transform", {"output_name": "t", "transform": "slow"}),
    ],
)
def test_a_cancelled_call_changes_nothing(ws, gate, project, store, name, arguments):
    (project / "a.slow").write_text("x")
    ws.load("t", "old\ntext\n")
    ws.chunk("t", size=1)
    before = ws.inspect("t")
    ended = cancel(ws, name, {"name": "t"} | arguments, gate.reached.is_set, gate.opened.set)
    assert isinstance(ended, StoppedError)
    assert ws.inspect("t") == before
    assert len(list((store / "texts").iterdir())) == 1


def test_a_load_that_the_mcp_client_cancels_keeps_the_old_text(install, project, store):
    source = """
import pathlib, time
from rlm_core import *
@loads(".slow")
def endless(file, /):
    pathlib.Path("started").touch()
    while True:
        time.sleep(0.01)
        yield Extracted(["new"])
@hookimpl
def rlm_loaders():
    return {"slow": endless}
"""
    install("slow", source)
    (project / "a.slow").write_text("x")
    with Mcp() as mcp:
        mcp("load_context", name="t", content="old")
        loading = mcp.start("load_context", name="t", path="a.slow")
        until((project / "started").exists)
        loading.cancel()
        until(lambda: not list(store.glob("texts/draft-*")))
        assert mcp("slice", name="t")["text"] == "old"


def test_reduce_goes_on_as_a_job_after_wait_and_can_be_cancelled(ws, project):
    ws.load("t", "a,b\n1,2\n3,4\n")
    reply = ws.reduce("t", sql=ENDLESS_SQL, export="out.csv", wait=0.1)
    assert reply["status"] == "running"
    assert ws.job(reply["job_id"], "cancel", wait=5)["status"] == "cancelled"
    assert list(project.iterdir()) == []


def test_a_quick_call_leaves_no_job(ws):
    ws.load("t", "a,b\n1,2\n3,4\n")
    assert ws.reduce("t", sum="a", wait=30)["rows"] == [{"count": 2, "sum": 4}]
    assert ws.exec("result = 1", "t", wait=30)["result"] == 1
    assert ws.job()["jobs"] == []


def test_cancelling_code_frees_its_context(ws):
    ws.load("t", "x")
    started = threading.Event()
    ws.runtime.registry.add(Component("filters", "tell", "test", lambda *_: started.set() or []))
    code = "search('x', filter='tell')\nwhile True: pass"
    ended = cancel(ws, "exec", {"code": code, "context_name": "t", "timeout": 600}, started.is_set)
    assert isinstance(ended, StoppedError)
    assert ws.exec("result = context", "t")["result"] == "x"


def test_a_cancelled_map_keeps_its_replies_but_writes_no_table(ws):
    gate = Gate()

    def reply(request):
        if model.requests[1:]:
            gate.wait()
        ids = re.findall(r"(?m)^(\w{3}) row", request.messages[0].content)
        return "\n".join(f"{name} yes" for name in ids)

    model = Scripted(reply)
    view = model.attach(ws)
    ws.load("t", "".join(f"row {n}\n" for n in range(250)))
    job_id = view.map("Is it?", "t", "out", labels=["yes", "no"], wait=0)["job_id"]
    assert gate.reached.wait(60)
    ws.job(job_id, "cancel", wait=0)
    until(lambda: any(job.cancellation.reason for job in ws._call.jobs._running))
    gate.opened.set()
    assert ws.job(job_id, wait=30)["status"] == "cancelled"
    assert ws.get_results("out")["count"] == 0
    assert view.job(job_id, "resume")["counts"] == {"yes": 250, "no": 0}
    assert len(model.requests) <= 4


@pytest.mark.parametrize("strategy", ["search", "repl"])
def test_the_time_budget_holds_while_an_index_is_built(ws, strategy):
    threads = []

    def endless(corpus, query, /, *, unit="lines", all_words=False):
        threads.append(asyncio._get_running_loop())
        while True:
            time.sleep(0.01)
            check_cancelled()

    ws.runtime.registry.add(Component("filters", "bm25", "test", endless))
    ws.load("t", "some words\n")
    with pytest.raises(BudgetError, match="seconds"):
        Scripted([]).attach(ws).ask("Which words?", "t", strategy=strategy, budget={"seconds": 3})
    assert threads == [None]
