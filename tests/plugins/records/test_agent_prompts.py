import json
import re
from collections import Counter

import pytest
from support.tickets import ASK, LABELS, tickets, truth

from rlm_core import BudgetError, Workspace

FACT = "The vault code is 7391."
QUESTION = "What is the vault code?"
PROSE = "".join(f"Paragraph {n} is about the weather, and nothing else.\n\n" for n in range(1500))
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def answer_all(call, job_id, respond):
    """Gives the last reply, and the text of each item that was claimed."""
    batch, seen = call("map_claim", job_id=job_id), []
    while batch.get("items"):
        seen += [item["text"] for item in batch["items"]]
        assert len(seen) < 400
        results = {item["id"]: respond(item["text"]) for item in batch["items"]}
        given = {"batch_id": batch["batch_id"], "results": results}
        batch = call("map_complete", job_id=job_id, claim_next=True, **given)
    return batch, seen


@pytest.fixture
def call(ws):
    return lambda name, **arguments: ws.call(name, arguments)


@pytest.fixture
def chunked(ws):
    ws.load("t", "one\ntwo\nthree\n")
    ws.chunk("t", "lines", 1)


def outcomes(ws, job_id):
    return Counter(row["outcome"] for row in ws.job(job_id, "trace")["calls"])


def test_a_question_about_a_path_is_answered_from_separate_processes(rlm, ws, project):
    (project / "a.txt").write_text(f"Some words.\n{FACT}\n")
    job = rlm.json("ask", QUESTION, "a.txt", "--strategy", "direct", "--provider", "agent")
    assert (job["status"], job["remaining"], "rlm_map_claim" in job["next"]) == ("running", 1, True)
    (project / "a.txt").unlink()
    batch = rlm.json("map-claim", job["job_id"])
    ((name, text),) = (item.values() for item in batch["items"])
    assert FACT in text
    assert QUESTION in text
    reply = json.dumps({name: f'7391. "{FACT}"'})
    done = rlm.json("map-complete", job["job_id"], batch["batch_id"], reply)
    assert (done["status"], "7391" in done["answer"]) == ("completed", True)
    assert done["citations"][0]["line"] == 2
    assert (done["usage"]["calls"], done["usage"]["cache_hits"]) == (1, 0)
    assert outcomes(ws, job["job_id"]) == {"ok": 1}


def test_a_scan_offers_every_chunk_at_once_and_counts_each_call_once(mcp, ws):
    mcp("load_context", name="t", content=PROSE)
    asked = {"question": "Summarize it.", "context_name": "t", "strategy": "scan"}
    estimate = mcp("ask", provider="agent", dry_run=True, **asked)
    job = mcp("ask", provider="agent", **asked)
    assert 3 < job["remaining"] <= estimate["calls"]
    done, seen = answer_all(mcp, job["job_id"], lambda text: f"Weather, {len(text)}.")
    assert len(re.findall(r"Paragraph \d+", "".join(seen[: job["remaining"]]))) == 1500
    assert (done["status"], done["usage"]["cache_hits"]) == ("completed", 0)
    assert outcomes(ws, job["job_id"]) == {"ok": len(seen)} == {"ok": done["usage"]["calls"]}
    again = mcp("ask", provider="agent", **asked)
    assert (again["answer"], again["usage"]["cache_hits"]) == (done["answer"], len(seen))
    assert mcp("ask", provider="agent", refresh=True, **asked)["remaining"] == job["remaining"]


def test_analysis_and_synthesis_wait_too(ws, call):
    job = ws.auto_analyze("t", PROSE, provider="agent")
    done, _ = answer_all(call, job["job_id"], lambda _: "Weather.")
    assert (done["status"], done["answer"]) == ("completed", "Weather.")
    ws.store_result("found", "A leak.")
    job = ws.reduce("found", instruction="Sum up.", provider="agent")
    assert answer_all(call, job["job_id"], lambda _: "One leak.")[0]["answer"] == "One leak."


def test_a_cached_reply_is_one_hit_however_often_the_job_runs(ws, call, chunked):
    job = ws.sub_query("Say.", "t", 0, provider="agent")
    assert answer_all(call, job["job_id"], lambda _: "first")[0]["response"] == "first"
    job_id = ws.sub_query_batch("Say.", "t", provider="agent")["job_id"]
    assert ws.job(job_id, "cancel")["status"] == "cancelled"
    assert ws.map_claim(job_id)["items"] == []
    assert ws.job(job_id, "resume")["remaining"] == 2
    done, _ = answer_all(call, job_id, lambda _: "later")
    assert [row["response"] for row in done["results"]] == ["first", "later", "later"]
    assert (done["usage"]["calls"], done["usage"]["cache_hits"]) == (2, 1)
    assert outcomes(ws, job_id) == {"ok": 2, "cached": 1}


def test_a_rejected_reply_is_offered_again_with_the_reason_and_then_fails(ws, call, chunked):
    job_id = ws.sub_query_batch("Say.", "t", provider="agent")["job_id"]
    done, seen = answer_all(call, job_id, lambda text: " " if "\ntwo\n" in text else "fine")
    assert ["was empty" in text for text in seen] == [False] * 3 + [True] * 4
    assert (done["status"], done["results"][1]["error"]) == ("partial", "bad_reply")
    assert outcomes(ws, job_id) == {"ok": 2, "bad_reply": 5}
    job_id = ws.sub_query("Say.", "t", 1, provider="agent")["job_id"]
    done, _ = answer_all(call, job_id, lambda _: None)
    assert (done["status"], done["failure"]["error"]) == ("failed", "bad_reply")


def test_the_budget_holds_for_offers_and_for_further_tries(ws, call, chunked):
    with pytest.raises(BudgetError):
        ws.sub_query_batch("Say.", "t", provider="agent", budget={"calls": 2})
    job_id = ws.sub_query_batch("Say.", "t", provider="agent", budget={"calls": 4})["job_id"]
    done, seen = answer_all(call, job_id, lambda text: "" if "\none\n" in text else "fine")
    assert (done["status"], done["successful"], len(seen)) == ("partial", 2, 4)
    assert (done["failure"]["error"], done["usage"]["calls"]) == ("budget_exceeded", 4)


def test_a_claim_and_the_last_reply_fit_a_page(mcp):
    mcp("load_context", name="t", content="".join(f"{n}{' ' * 200}x\n" for n in range(300)))
    job = mcp("sub_query", query="Say.", context_name="t", provider="agent")
    done, seen = answer_all(mcp, job["job_id"], lambda _: "word " * 3000)
    assert (len(seen) > 2, done["status"], "response" in done) == (True, "completed", False)
    assert re.match("rlm_job .* response", done["next"])


def test_the_loop_is_replayed_although_a_cell_prints_something_new_each_time(ws, call):
    ws.load("t", "\n".join(lines := tickets(120)))
    cells = [
        "import random\nprint(random.random(), len(context))",
        f"counts = rlm_map({ASK!r}, {LABELS})['counts']\nword = llm_query('Say a word.')",
        "submit(f\"{counts['login']} {word}\")",
    ]

    def respond(text):
        if text.startswith("Ticket"):
            return truth(text)
        return "logins" if text.startswith("[user]\nSay") else f"```python\n{cells.pop(0)}\n```"

    job_id = ws.ask("How many?", "t", strategy="repl", provider="agent")["job_id"]
    done, _ = answer_all(call, job_id, respond)
    assert done["answer"] == f"{Counter(map(truth, lines))['login']} logins"
    assert (done["usage"]["calls"], done["usage"]["cache_hits"]) == (6, 0)
    assert outcomes(ws, job_id)["ok"] == 6


def test_a_cell_waits_in_place_and_takes_json_or_its_text(mcp):
    mcp("load_context", name="t", content="\n".join(tickets(3)))
    mcp("exec", code="runs = 0", context_name="t")
    code = (
        f"runs += 1\nnumbers = llm_query_batched(['a', 'b'], {NUMBER})\n"
        "word = llm_query('c', {'type': 'string'})\n"
        f"result = [runs, numbers, word, sum(rlm_map({ASK!r}, {LABELS})['counts'].values())]"
    )
    job = mcp("exec", code=code, context_name="t", provider="agent")
    assert (job["status"], job["remaining"], "rlm_map_claim" in job["next"]) == ("running", 2, True)
    batch = mcp("map_claim", job_id=job["job_id"])
    one, two = (item["id"] for item in batch["items"])
    assert batch["schema"] == NUMBER

    def give(results):
        return mcp(
            "map_complete", job_id=job["job_id"], batch_id=batch["batch_id"], results=results
        )

    (refused,) = give({one: {"n": 1}, two: {"n": "x"}})["rejected"]
    assert (refused["id"], "$.n" in refused["reason"]) == (two, True)
    assert give({one: {"n": 1}, two: '```json\n{"n": 2}\n```'})["rejected"] == []
    done, _ = answer_all(mcp, job["job_id"], lambda text: truth(text) if "<" in text else "yes")
    assert (done["status"], done["result"]) == ("completed", [1, [{"n": 1}, {"n": 2}], "yes", 3])
    assert (done["usage"]["calls"], done["usage"]["cache_hits"]) == (5, 0)


def test_the_exec_command_stays_until_its_replies_come(rlm, ws, call, chunked):
    with rlm.start("exec", "result = llm_query('a')", "t", "--provider", "agent", "--json") as cell:
        try:
            job = json.loads(cell.stdout.readline())
            assert answer_all(call, job["job_id"], lambda _: "b")[0]["result"] == "b"
            assert (json.loads(cell.stdout.readline())["result"], cell.wait(60)) == ("b", 0)
        finally:
            cell.kill()


def test_a_waiting_cell_can_be_cancelled(ws, chunked):
    job_id = ws.exec("llm_query('a')", "t", provider="agent")["job_id"]
    ws.job(job_id, "cancel")
    assert (ws.map_claim(job_id)["status"], ws.exec("result = 1", "t")["result"]) == (
        "cancelled",
        1,
    )


PLUGIN = """
import asyncio
from rlm_core import Prompt, hookimpl, operation

@operation(effect="read")
async def both(run, /):
    await run.connect()
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(run.complete(Prompt("Say.", 9).about(t))) for t in "ab"]
    except Exception:
        return {"said": "swallowed"}
    return {"said": [task.result().text for task in tasks]}

@hookimpl
def rlm_operations():
    return {"both": both}
"""


def test_another_plugins_operation_needs_no_code_for_it(install):
    install("both", PLUGIN)
    with Workspace() as ws:
        job_id = ws.both(provider="agent")["job_id"]
        done, _ = answer_all(lambda name, **given: ws.call(name, given), job_id, lambda _: "hi")
    assert done["said"] == ["hi", "hi"]
