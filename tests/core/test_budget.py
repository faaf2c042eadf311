import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fakes import DROP, HANG, chat, filler

from rlm_core import Answer, BudgetError, InputError, Prompt, Workspace
from rlm_core.components import Component

# A token of output costs a cent, and a reply may have 64 of them.
PRICES = {"gemma3:4b": {"input": 0, "output": 10_000}}


@pytest.fixture
def paid(ollama):
    ollama.window = 256
    with Workspace(prices=PRICES) as ws:
        ws.load("t", filler(20))
        ws.chunk("t", size=1)
        ws.sub_query("Teach the quote that a reply has five tokens.", "t", 0)
        ollama.prompts.clear()
        yield ws


def test_a_quote_is_exact_for_a_batch_and_sends_nothing(ws, ollama):
    ws.load("t", filler(3000) + filler(10) * 4)
    ws.chunk("t", "regex", options={"pattern": "^Entry (0|50|100):"})
    quote = ws.sub_query_batch("q", "t", dry_run=True)
    assert (ollama.prompts, ws.job()["jobs"], quote["cost"]) == ([], [], 0)
    assert quote["seconds"] > 0
    usage = ws.sub_query_batch("q", "t")["usage"]
    assert quote["calls"] == usage["calls"] == len(ollama.prompts) > 10
    assert quote["input_tokens"] == pytest.approx(usage["input_tokens"], rel=0.05)
    assert ws.sub_query_batch("q", "t", dry_run=True)["calls"] == 0


def test_a_dry_run_of_ask_counts_the_combining_and_keeps_no_job(ws, ollama, project):
    (project / "f").write_text(filler(2000))
    ollama.respond = lambda prompt: prompt[-400:-200] + prompt[:99]
    quote = ws.ask("Summarize.", path="f", dry_run=True)
    assert [row["kind"] for row in ws.prune()["stores"][0]["kept"]] == ["cache"]
    assert quote["calls"] == pytest.approx(
        ws.ask("Summarize.", path="f", strategy="scan")["usage"]["calls"], abs=2
    )


def test_a_run_over_its_budget_is_refused_with_the_quote_and_the_flag(paid, ollama):
    paid.load("t", filler(30))
    paid.chunk("t", size=1)
    with pytest.raises(BudgetError, match=r"30 calls.*\$1\.50.*\$1\.00.*--budget cost="):
        paid.sub_query_batch("q", "t")
    assert ollama.prompts == []
    assert paid.sub_query_batch("q", "t", dry_run=True)["within_budget"] is False
    assert paid.sub_query_batch("q", "t", budget=3)["usage"]["cost"] == pytest.approx(1.5)


@pytest.mark.parametrize("budget", [{"calls": 19}, {"tokens": 500}, {"cost": 0}])
def test_each_limit_refuses(paid, ollama, budget):
    with pytest.raises(BudgetError, match=f"--budget {next(iter(budget))}="):
        paid.sub_query_batch("q", "t", budget=budget)
    assert ollama.prompts == []


def test_a_run_that_meets_its_budget_stops_and_can_be_resumed_with_more(paid, ollama):
    ollama.respond = lambda prompt: chat("long", read=9, eval_count=60)
    reply = paid.sub_query_batch("q", "t", budget=5, concurrency=16)
    assert (reply["status"], reply["failure"]["error"]) == ("partial", "budget_exceeded")
    assert (reply["successful"], reply["coverage"]["skipped"]) == (8, 12)
    assert len(ollama.prompts) * 0.6 == pytest.approx(reply["usage"]["cost"])
    with pytest.raises(BudgetError):
        paid.job(reply["job_id"], "resume")
    assert paid.job(reply["job_id"])["successful"] == 8
    with Workspace(prices=PRICES, daily_cost=20) as richer:
        done = richer.job(reply["job_id"], "resume", budget=13)
    assert (done["status"], done["usage"]["calls"], len(ollama.prompts)) == ("completed", 20, 20)


@pytest.mark.parametrize(("budget", "calls"), [({"calls": 10, "cost": 9}, 10), ({"cost": 1.0}, 8)])
def test_concurrent_children_share_one_budget(paid, ollama, budget, calls):
    async def work(run, child):
        for step in range(4):
            await run.complete(Prompt(f"{child} {step}", 64).about("x"))

    async def family(question, /):
        children = [question.run.child() for _ in range(5)]
        with pytest.raises(BudgetError, match="depth"):
            children[0].child()
        for outcome in await asyncio.gather(*map(work, children, range(5)), return_exceptions=True):
            if outcome:
                question.run.mark_partial(outcome)
        return Answer("what there is")

    paid.runtime.registry.all("strategies")["family"] = Component(
        "strategies", "family", "test", family
    )
    reply = paid.ask("q", "t", strategy="family", budget=budget, concurrency=5)
    assert (reply["status"], reply["answer"]) == ("partial", "what there is")
    assert reply["usage"]["calls"] == len(ollama.prompts) == calls


def test_a_soft_limit_only_warns(paid):
    reply = paid.sub_query_batch("q", "t", budget={"soft": 0.1, "cost": 2})
    assert (reply["status"], "soft limit" in reply["warning"]) == ("completed", True)


def test_seconds_run_out(paid, ollama):
    ollama.respond = lambda prompt: HANG if "Entry 3:" in prompt else "ok"
    reply = paid.sub_query_batch("q", "t", budget={"seconds": 2, "cost": 9})
    assert (reply["status"], reply["successful"]) == ("partial", 19)


def test_no_argument_lifts_the_daily_ceiling(paid, ollama):
    def spend(number):
        with Workspace(prices=PRICES, daily_cost=2) as ws:
            try:
                return ws.sub_query_batch(f"q{number}", "t", budget=1000)["failure"]["message"]
            except BudgetError as error:
                return str(error)
            except KeyError:
                return ""

    with ThreadPoolExecutor() as pool:
        messages = list(pool.map(spend, range(4)))
    assert 0 < len(ollama.prompts) * 0.05 <= 2
    assert sum("RLM_DAILY_COST" in message for message in messages) >= 3


def test_an_unknown_remote_price_is_limited_in_tokens(ollama):
    ollama.models = [{"name": "mystery:cloud", "remote_host": "cloud"}]
    with Workspace(provider="ollama", model="mystery:cloud", max_tokens=3000) as ws:
        ws.load("t", filler(90))
        ws.chunk("t", size=1)
        assert ws.sub_query("q", "t", 0)["usage"]["cost"] is None
        with pytest.raises(BudgetError, match=r"price is unknown.*--budget tokens="):
            ws.sub_query_batch("q", "t")
        assert ws.sub_query_batch("q", "t", budget={"tokens": 50_000})["successful"] == 90


@pytest.mark.parametrize("budget", [-1, "lots", {"dollars": 1}, {"calls": 1.5}, float("inf")])
def test_a_bad_budget_is_refused(paid, budget):
    with pytest.raises(InputError, match="budget"):
        paid.sub_query("q", "t", 0, budget=budget)


def test_the_command_line_takes_dollars_or_limits(rlm, paid):
    assert rlm.json("sub-query", "q", "t", "--budget", 2.5, "--chunk-index", 0)["budget"] == {
        "cost": 2.5
    }
    assert (
        "--budget calls="
        in rlm("sub-query-batch", "new", "t", "--budget", "calls=3", status=1).stderr
    )
    assert "calls: 20" in rlm("sub-query-batch", "new", "t", "--dry-run").stdout


def test_a_call_whose_answer_was_lost_counts_against_the_budget(ws, ollama):
    ollama.script(DROP, "ok")
    ws.load("t", "text")
    assert ws.sub_query("q", "t")["usage"]["calls"] == len(ollama.prompts) == 2
