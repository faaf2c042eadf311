import os
import signal
import sqlite3
import threading
from contextlib import closing

import pytest
from support.fakes import HANG, filler, text_of
from support.interfaces import Mcp, until

from rlm_core import InputError, NotFoundError

BATCH = ("sub-query-batch", "q", "t", "--concurrency", 4)


@pytest.fixture
def stalled(ws, ollama):
    """A context of 40 chunks, and a model that stops answering after 20."""
    ws.load("t", filler(40))
    ws.chunk("t", size=1)
    turns = iter(range(10**6))
    ollama.respond = lambda prompt: text_of(prompt) if next(turns) < 20 else HANG


def the_job(ws, ollama):
    until(lambda: len(ollama.prompts) == 24)
    (job,) = ws.job()["jobs"]
    return job["job_id"]


def assert_resumes(ws, ollama, job_id):
    ollama.respond = text_of
    done = ws.job(job_id, "resume")
    assert [row["response"] for row in done["results"]] == filler(40).splitlines()
    assert (done["status"], len(ollama.prompts)) == ("completed", 44)


def test_after_a_kill_only_the_calls_in_flight_are_repeated(ws, rlm, ollama, stalled, store):
    with rlm.start(*BATCH) as process:
        job_id = the_job(ws, ollama)
        with pytest.raises(InputError, match="running already"):
            ws.job(job_id, "resume")
        process.kill()
        process.communicate()
    died = ws.job(job_id)
    assert (died["status"], died["results_total"]) == ("died", 20)
    assert all(
        row["response"].startswith(f"Entry {row['chunk_index']}:") for row in died["results"]
    )
    assert_resumes(ws, ollama, job_id)
    assert ws.job(job_id)["usage"]["calls"] == 44  # Those that died with it may have been billed.
    assert list((store / "running").iterdir()) == []


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
def test_ctrl_c_says_how_to_resume(ws, rlm, ollama, stalled):
    with rlm.start(*BATCH) as process:
        job_id = the_job(ws, ollama)
        process.send_signal(signal.SIGINT)
        assert f"rlm job {job_id} --action resume" in process.communicate()[1].decode()
    assert process.returncode == 130
    assert ws.job()["jobs"][0]["status"] == "interrupted"
    assert_resumes(ws, ollama, job_id)


def test_a_closed_client_leaves_a_job_that_resumes(ws, ollama, stalled):
    with Mcp() as mcp:
        mcp("sub_query_batch", query="q", context_name="t", concurrency=4, wait=0)
        job_id = the_job(ws, ollama)
        assert sum(len(page["results"]) for page in mcp.pages("job", job_id=job_id)) == 20
    assert_resumes(ws, ollama, job_id)


def test_another_process_can_cancel(ws, rlm, ollama, stalled):
    with rlm.start(*BATCH) as process:
        cancelled = ws.job(the_job(ws, ollama), "cancel", wait=30)
        process.communicate()
    assert (cancelled["status"], cancelled["stopped"], cancelled["successful"]) == (
        "partial",
        "cancelled",
        20,
    )
    assert process.returncode == 3
    assert_resumes(ws, ollama, cancelled["job_id"])


def test_a_job_resumes_only_on_the_text_and_model_that_it_began_with(ws, ollama, stalled):
    job_id = ws.sub_query_batch("q", "t", concurrency=4, wait=0)["job_id"]
    ws.job(the_job(ws, ollama), "cancel", wait=30)
    ollama.models[0]["name"] = "other"
    with pytest.raises(InputError, match="began with ollama gemma3:4b"):
        ws.job(job_id, "resume")
    ws.chunk("t", size=2)
    with pytest.raises(InputError, match="other text or chunks"):
        ws.job(job_id, "resume")
    ws.delete("t")
    with pytest.raises(NotFoundError):
        ws.job(job_id)


def test_piped_input_is_kept_until_its_job_completes(ws, rlm, ollama, store, project):
    ollama.script(HANG)
    (project / "f").write_text("The word is OTTER.")
    with (project / "f").open() as piped, rlm.start("ask", "Word?", stdin=piped) as process:
        until(lambda: ollama.prompts)
        process.kill()
        process.communicate()
    ws.load("other", "sweeps the store")
    ollama.respond = text_of
    assert ws.job(ws.job()["jobs"][0]["job_id"], "resume")["citations"][0]["source"] == "stdin"
    assert len(list((store / "texts").iterdir())) == 1


def test_progress_is_notified_and_the_trace_has_every_call(mcp, ollama, stalled):
    seen = threading.Event()

    async def progress(done, total, message):
        if (done, total) == (39, 40):
            seen.set()

    ollama.respond = lambda prompt: "ok" if "Entry 39" not in prompt or seen.wait(30) else ""
    reply = mcp("sub_query_batch", query="q", context_name="t", progress=progress)
    assert seen.is_set()
    trace = mcp("job", job_id=reply["job_id"], action="trace")
    assert sorted(call["chunk_index"] for call in trace["calls"]) == list(range(40))
    assert sum(call["input_tokens"] for call in trace["calls"]) == reply["usage"]["input_tokens"]


def test_a_job_is_never_listed_before_it_runs(ws, ollama, store):
    ws.load("t", "text")
    with closing(sqlite3.connect(store / "catalog.sqlite")) as db, db:
        db.execute(
            "CREATE TRIGGER running BEFORE INSERT ON jobs WHEN NEW.status != 'running' "
            "BEGIN SELECT RAISE(ABORT, 'a reader would take this job for one that has ended'); END"
        )
    assert ws.sub_query("q", "t")["status"] == "completed"
