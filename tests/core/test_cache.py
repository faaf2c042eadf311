import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fakes import DROP, Raw, chat, filler, text_of
from support.interfaces import until

from rlm_core import BadReplyError, Workspace


@pytest.fixture
def chunked(ws):
    ws.load("t", filler(10))
    ws.chunk("t", size=1)
    return ws


def test_asked_again_it_makes_no_call(chunked, ollama, rlm):
    ollama.respond = text_of
    first = chunked.sub_query_batch("q", "t")
    again = rlm.json("sub-query-batch", "q", "t")
    assert again["results"] == first["results"]
    assert (len(ollama.prompts), again["usage"]["calls"], again["usage"]["cache_hits"]) == (
        10,
        0,
        10,
    )


def test_whatever_shapes_a_reply_is_in_the_key(chunked, ollama):
    def calls(query="q", **arguments):
        return chunked.sub_query(query, "t", 0, **arguments)["usage"]["calls"]

    assert [calls(), calls(), calls("other"), calls(refresh=True)] == [1, 0, 1, 1]
    ollama.models[0]["digest"] = "pulled again"
    assert calls() == 1
    ollama.models[0]["name"] = "gemma3:12b"
    assert calls() == 1


def test_a_failure_is_not_cached(chunked, ollama):
    ollama.script(chat(""))
    with pytest.raises(BadReplyError):
        chunked.sub_query("q", "t", 0)
    ollama.script("now it works")
    assert chunked.sub_query("q", "t", 0)["response"] == "now it works"


def test_identical_requests_in_flight_are_sent_once(ws, ollama):
    go = threading.Event()
    ollama.respond = lambda prompt: go.wait(30) and "ok"
    ws.load("t", "same\n" * 20)
    ws.chunk("t", size=1)
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(ws.sub_query_batch, "q", "t", concurrency=8) for _ in range(2)]
        until(lambda: [ws.job(job["job_id"]).get("total") for job in ws.job()["jobs"]] == [20, 20])
        go.set()
    assert [future.result()["successful"] for future in both] == [20, 20]
    assert len(ollama.prompts) == 1


def test_replacing_keeps_replies_and_deleting_leaves_no_trace_of_them(chunked, ollama, store):
    ollama.script("a-confidential-reply")
    chunked.sub_query_batch("a-confidential-query", "t")
    chunked.load("t", filler(11))
    chunked.chunk("t", size=1)
    assert chunked.sub_query_batch("a-confidential-query", "t")["usage"]["calls"] == 1
    chunked.delete("t")
    files = [path for path in store.rglob("*") if path.is_file()]
    assert [path for path in files if b"confidential" in path.read_bytes()] == []


def test_deleting_a_job_frees_what_only_it_has(ws, ollama, project):
    (project / "f").write_text("Some text.")
    jobs = [ws.ask("Summarize.", path="f")["job_id"] for _ in range(2)]
    ws.job(jobs[0], "delete")
    assert ws.ask("Summarize.", path="f", dry_run=True)["calls"] == 0
    ws.job(jobs[1], "delete")
    assert ws.ask("Summarize.", path="f", dry_run=True)["calls"] == 1


def test_one_call_in_ten_failing_still_ends_complete(ws, ollama):
    faults = [Raw(429, {"error": "slow down"}), Raw(500), chat(""), DROP]
    dice = random.Random(1)
    ollama.respond = lambda prompt: dice.choice(faults) if dice.random() < 0.1 else text_of(prompt)
    ws.load("t", filler(500))
    ws.chunk("t", size=1)
    reply = ws.sub_query_batch("q", "t", concurrency=16)
    assert reply["status"] == "completed"
    assert [row["response"] for row in reply["results"]] == filler(500).splitlines()
    assert len(ollama.prompts) > 530


def test_concurrency_backs_off_when_the_provider_refuses(ollama):
    pause = threading.Event()
    ollama.respond = lambda prompt: Raw(429) if ollama.running > 4 else pause.wait(0.01) or "ok"
    with Workspace() as ws:
        ws.load("t", filler(200))
        ws.chunk("t", size=1)
        assert ws.sub_query_batch("q", "t", concurrency=32)["successful"] == 200
    assert len(ollama.prompts) < 300
