"""The tiers flex and batch, against stand-ins for the vendors' servers."""

import json
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.fakes import DROP, Raw, asker, filler, finder, text_of
from support.interfaces import until
from support.tickets import ASK, LABELS, labeller, tickets, truth
from support.vendor_batches import EXPIRE, batching
from support.vendors import KEY

from rlm_core import (
    BadReplyError,
    BudgetError,
    InputError,
    NotFoundError,
    ProviderError,
    StoppedError,
    Workspace,
)
from rlm_core.jobs import batch_polling
from rlm_core.kit import batch_lifecycle
from rlm_core.store.spending import today

LINES = [f"Line {n}" for n in range(6)]
SCHEMA = {"type": "array", "items": {"type": "integer"}}


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(batch_polling, "_FIRST_PAUSE", 0.01)


@pytest.fixture(params=["claude", "openai"])
def vendor(request, monkeypatch):
    with batching(request.param, monkeypatch) as server:
        server.respond = text_of
        yield server


def only(provider):
    return pytest.mark.parametrize("vendor", [provider], indirect=True)


@pytest.fixture
def ws(vendor):
    with Workspace() as workspace:
        workspace.load("t", "\n".join(LINES))
        workspace.chunk("t", "lines", size=1)
        yield workspace


def query(ws, tier="batch", **how):
    return ws.sub_query_batch("Which line?", "t", tier=tier, **how)


def line_of(prompt):
    return text_of(prompt).strip()


def responses(reply):
    return [row.get("response") for row in reply["results"]]


def sizes(vendor):
    return [len(batch.requests) for batch in vendor.submitted]


def spent_today(ws):
    return pytest.approx(ws.runtime.spending.spent(today())[0], abs=1e-9)


def mapped(ws, records, **how):
    ws.load("r", "\n".join(records))
    return ws.map(ASK, "r", "out", LABELS, unit="lines", tier=how.pop("tier", "batch"), **how)


def counts(records):
    return dict.fromkeys(LABELS, 0) | Counter(map(truth, records))


def once(step, instead):
    """An interception of the first request for one step."""
    left = [instead]
    return lambda name, act: left.pop()(act) if name == step and left else act()


# Prices and choices


def test_a_map_of_2000_calls_costs_half_in_each_tier(vendor, ws, monkeypatch):
    monkeypatch.setenv(f"RLM_{vendor.provider.upper()}_WINDOW", "300")
    vendor.respond, records = labeller(), [f"{'word ' * 60}{line}" for line in tickets(2000)]
    with Workspace() as small:
        quoted = mapped(small, records, tier="standard", dry_run=True)["cost_by_tier"]
        replies = {tier: mapped(small, records, tier=tier, refresh=True) for tier in quoted}
    full = replies.pop("standard")["usage"]
    assert list(replies) == {"claude": ["batch"], "openai": ["flex", "batch"]}[vendor.provider]
    assert (full["calls"], sizes(vendor), vendor.kept) == (2000, [2000], [])
    assert len(vendor.prompts) == 2000 * len(quoted)
    for tier, reply in replies.items():
        assert (reply["status"], reply["tier"], reply["counts"]) == (
            "completed",
            tier,
            counts(records),
        )
        assert reply["usage"] == full | {"cost": pytest.approx(full["cost"] / 2)}
        assert quoted[tier] == pytest.approx(quoted["standard"] / 2, abs=1e-6)
    assert spent_today(ws) == full["cost"] * (1 + len(replies) / 2) > 0


def test_a_dry_run_quotes_the_same_prices_from_any_tier_and_sends_nothing(vendor, ws):
    """Long instructions are read from the prompt cache, but not in a batch."""
    ws.load("r", "\n".join(tickets(1000)))
    standard, batch = (
        ws.map(f"{ASK} {'Mind the rules. ' * 300}", "r", "out", LABELS, tier=tier, dry_run=True)
        for tier in ("standard", "batch")
    )
    assert batch["cost_by_tier"] == pytest.approx(standard["cost_by_tier"], abs=2e-6)
    assert [standard["cost"], batch["cost"]] == [
        batch["cost_by_tier"][t] for t in ("standard", "batch")
    ]
    assert (batch["seconds"], vendor.prompts, vendor.steps) == (86_400, [], [])


@only("claude")
def test_a_tier_that_is_not_on_offer_is_refused_before_anything_is_sent(vendor, ws, monkeypatch):
    with pytest.raises(InputError, match=r"'claude' has no tier flex .* only standard and batch"):
        query(ws, "flex")
    with pytest.raises(InputError, match=r"'mock' has no tier batch .* only standard"):
        query(ws, provider="mock")
    assert "cost_by_tier" not in query(ws, "standard", provider="mock", dry_run=True)
    monkeypatch.setenv("RLM_CLAUDE_URL", f"{vendor.url},{vendor.url}/")
    with Workspace() as pooled, pytest.raises(InputError, match="no tier batch"):
        query(pooled)
    assert (vendor.prompts, vendor.steps, ws.job()["jobs"]) == ([], [], [])


@only("openai")
def test_replies_are_cached_whatever_the_tier(vendor, ws):
    query(ws, chunk_indices=[0, 1])
    query(ws, "flex", chunk_indices=[2, 3])
    query(ws, "standard", chunk_indices=[4, 5])
    for tier in ("standard", "flex", "batch"):
        reply = query(ws, tier)
        assert (responses(reply), reply["usage"]["calls"]) == (LINES, 0)
    assert [body.get("service_tier") for body in vendor.requests] == [
        None,
        None,
        "flex",
        "flex",
        None,
        None,
    ]


# Flex


@only("openai")
def test_flex_waits_for_capacity_without_paying_or_changing_tier(vendor, ws):
    full = vendor.error(429, "resource_unavailable", "Resource Unavailable")
    vendor.script(full, full, "Line 0")
    assert query(ws, "flex", chunk_indices=[0])["usage"]["calls"] == 1
    vendor.script(vendor.error(429, "resource_unavailable", "No room", {"retry-after": 999}))
    reply = query(ws, "flex", chunk_indices=[1])
    assert "Flex may have no capacity" in reply["failure"]["message"]
    assert reply["usage"]["cost"] == 0
    assert [body["service_tier"] for body in vendor.requests] == ["flex"] * 4


@only("openai")
def test_flex_that_is_served_at_the_full_price_stops_the_run_and_loses_no_call(vendor, ws):
    full, vendor.flex_as = query(ws, "standard", chunk_indices=[0, 1])["usage"], "default"
    reply = query(ws, "flex", refresh=True, concurrency=2)
    assert (reply["status"], responses(reply), reply["usage"]) == ("partial", LINES[:2], full)
    assert "served calls at the tier standard" in reply["failure"]["message"]
    assert query(ws, "standard")["usage"]["calls"] == 4
    last = query(ws, "flex", refresh=True, chunk_indices=[0])
    assert (last["status"], "at the tier standard" in last["warning"]) == ("completed", True)


@only("openai")
def test_flex_has_a_longer_time_limit(vendor, ws):
    vendor.respond = lambda _: vendor.closing.wait(30) and DROP
    with Workspace(timeout=0.1) as hasty:
        assert "within 0.15 s" in query(hasty, "flex", chunk_indices=[0])["failure"]["message"]


# A batch's way


def test_a_later_process_carries_the_job_on_and_settles_its_cost(vendor, ws):
    vendor.slow = True
    with Workspace() as first:
        sent = query(first, wait=0)
    assert (sent["status"], sent["remaining"], sent["round"]) == ("running", 6, 1)
    assert list(sent["batches"].values()) == [vendor.submitted[0].id]
    assert sent["usage"]["calls"] == 6
    assert spent_today(ws) == sent["usage"]["cost"]
    assert ws.job()["jobs"][0]["status"] == "waiting"
    for action in ("status", "resume"):
        assert ws.job(sent["job_id"], action, wait=0.05)["status"] == "running"
    vendor.work()
    done = ws.job(sent["job_id"])
    assert (done["status"], responses(done), sizes(vendor)) == ("completed", LINES, [6])
    assert spent_today(ws) == done["usage"]["cost"] < sent["usage"]["cost"] / 10
    assert (done["usage"]["cache_hits"], vendor.kept, ws.store.batches.all()) == (0, [], [])
    assert [call["outcome"] for call in ws.job(sent["job_id"], "trace")["calls"]] == ["ok"] * 6


@only("openai")
def test_the_command_line_and_mcp(vendor, ws, rlm, mcp):
    vendor.slow = True
    job_id = rlm.json("sub-query-batch", "Which?", "t", "--tier", "batch", "--wait", 0)["job_id"]
    vendor.work(2)
    assert mcp("job", job_id=job_id)["done"] == 2
    vendor.slow = False
    assert responses(rlm.json("job", job_id)) == LINES
    assert responses(mcp("sub_query_batch", query="What?", context_name="t", tier="batch")) == LINES


def test_only_what_expired_or_failed_is_asked_again(vendor, ws):
    faults = {"Line 1": [EXPIRE], "Line 2": [vendor.busy(), ""], "Line 3": [vendor.refusal("No.")]}
    faults["Line 4"] = [EXPIRE] * 3
    vendor.respond = lambda prompt: (faults.get(text := line_of(prompt)) or [text]).pop(0)
    reply = query(ws)
    assert responses(reply) == [*LINES[:3], None, None, LINES[5]]
    assert [row["error"] for row in reply["results"][3:5]] == ["refusal", "provider_unavailable"]
    assert (reply["status"], sizes(vendor), reply["usage"]["calls"]) == ("partial", [6, 3, 2], 6)
    assert responses(ws.job(reply["job_id"], "resume")) == LINES
    assert (sizes(vendor), vendor.kept) == ([6, 3, 2, 2], [])


def test_a_bad_reply_is_amended_and_a_refused_schema_is_left_out(vendor, ws):
    refused = vendor.error(400, "invalid_request_error", "The schema is not supported.")
    vendor.script("Line 3", refused, '["three"]', "[3]")
    reply = ws.ask("Which?", "t", strategy="direct", schema=SCHEMA, tier="batch")
    assert (reply["answer"], sizes(vendor)) == ([3], [1] * 4)
    enforced = ["json_schema" in json.dumps(body) for body in vendor.requests]
    assert enforced == [False, True, False, False]
    assert "only the corrected JSON" in vendor.prompts[-1]


def test_a_piece_that_is_too_long_is_read_in_parts(vendor, ws):
    ws.load("long", filler(100))
    vendor.respond = lambda prompt: vendor.too_long() if len(prompt) > 4000 else "Nothing"
    assert ws.sub_query("Anything?", "long", tier="batch")["parts"] == 2
    assert sizes(vendor) == [1, 2]


def test_replies_keep_their_text_and_lose_the_key(vendor, ws, store):
    odd = 'Grüße\u2028\x85 "x"\nend'
    vendor.script(odd, f"It is {KEY}", vendor.fatal(f"Bad key {KEY}"))
    reply = query(ws, chunk_indices=[0, 1, 2])
    assert responses(reply) == [odd, "It is [key]", None]
    assert not any(KEY.encode() in path.read_bytes() for path in store.glob("catalog.sqlite*"))


@pytest.mark.parametrize("limit", [{"most_requests": 4}, {"most_bytes": 1500}])
def test_a_round_is_split_at_the_vendors_limits(vendor, ws, monkeypatch, limit):
    provider = ws.runtime.registry.get("providers", vendor.provider).call()
    for name, value in limit.items():
        monkeypatch.setattr(type(provider.batches().api), name, value)
    vendor.slow = True
    job_id = query(ws, wait=0)["job_id"]
    lengths = [len(json.dumps([*batch.requests.items()])) for batch in vendor.submitted]
    assert (
        sizes(vendor) == [4, 2] if "most_requests" in limit else max(lengths) < 1500 < sum(lengths)
    )
    vendor.work()
    assert (responses(ws.job(job_id)), sum(sizes(vendor))) == (LINES, 6)


@only("openai")
def test_a_batch_that_passes_the_limit_on_queued_tokens_is_sent_in_smaller_ones(vendor, ws):
    vendor.most_queued = 4
    assert (responses(query(ws)), sizes(vendor), vendor.kept) == (LINES, [6, 3, 3], [])


def test_a_submission_that_is_refused_leaves_nothing_behind(vendor, ws):
    vendor.intercept = once("create", lambda _: vendor.fatal("No batches for you"))
    with pytest.raises(ProviderError, match="No batches for you"):
        query(ws)
    assert (vendor.kept, ws.store.batches.all(), spent_today(ws)) == ([], [], 0)
    limited = vendor.error(429, "rate_limit_error", "Later", {"retry-after-ms": 1})
    vendor.intercept = once("create", lambda _: limited)
    assert (responses(query(ws)), sizes(vendor), vendor.kept) == (LINES, [6], [])


def test_results_that_come_damaged_or_in_part_are_fetched_again(vendor, ws):
    cuts = [lambda data: data[:-9], lambda data: data.partition(b"\n")[2]]
    vendor.intercept = lambda step, act: (
        Raw(200, cuts.pop()(act().body)) if step == "results" and cuts else act()
    )
    assert (responses(query(ws)), sizes(vendor), cuts) == (LINES, [6], [])


def test_a_failed_deletion_holds_nothing_up_and_is_made_good(vendor, ws):
    vendor.intercept = lambda step, act: vendor.fatal("No") if step == "delete" else act()
    reply = query(ws)
    assert responses(reply) == LINES
    assert "could not be deleted" in reply["at_vendor"]
    vendor.intercept = lambda _, act: act()
    assert ("at_vendor" in ws.job(), vendor.kept) == (False, [])


def test_a_batch_that_the_vendor_has_lost_is_not_sent_again_unasked(vendor, ws):
    job_id = query(ws, wait=0)["job_id"]
    vendor.batches.clear()
    with pytest.raises(NotFoundError, match=r"not been sent again.*cancel job \w+ and resume it"):
        ws.job(job_id, wait=30)
    assert ws.job(job_id, "cancel")["status"] == "cancelled"
    assert (responses(ws.job(job_id, "resume")), sizes(vendor)) == (LINES, [6, 6])


# Lost answers


@pytest.mark.parametrize("ahead", [-7200, 7200])
def test_a_batch_whose_answer_was_lost_is_found_among_others(vendor, ws, ahead):
    def among_others(act):
        act()
        ours = vendor.submitted[0]
        for number in range(3):
            vendor.create_batch(
                [(f"x{number}{n}", body) for n, body in enumerate(ours.requests.values())],
                **(ours.extra and ours.extra | {"metadata": None, "input_file_id": "theirs"}),
            )
        return DROP

    vendor.intercept, vendor.slow, vendor.ahead, vendor.page = (
        once("create", among_others),
        True,
        ahead,
        2,
    )
    job_id = query(ws, wait=0)["job_id"]
    waiting = ws.job(job_id)
    assert waiting["status"] == "running"
    assert ("can only be told" in waiting.get("problem", "")) == (vendor.provider == "claude")
    vendor.work()
    assert (responses(ws.job(job_id)), sizes(vendor)) == (LINES, [6] * 4)
    assert all(batch.id in vendor.batches and not batch.cancelled for batch in vendor.submitted[1:])


def test_a_batch_that_never_arrived_is_sent_again_only_after_a_while(vendor, ws, monkeypatch):
    vendor.intercept = once("create", lambda _: vendor.error(500, "api_error", "Oops"))
    waiting = query(ws, wait=0.2)
    assert sizes(vendor) == []
    assert "It is sent again if" in ws.job(waiting["job_id"])["problem"]
    monkeypatch.setattr(batch_lifecycle, "_SECONDS_TO_APPEAR", 0)
    with monkeypatch.context() as other, Workspace() as elsewhere:
        other.setenv(f"RLM_{vendor.provider.upper()}_API_KEY", "the-key-of-another-account")
        with pytest.raises(NotFoundError, match="cannot be told with another key"):
            elsewhere.job(waiting["job_id"])
    done = ws.job(waiting["job_id"], wait=60)
    assert (responses(done), sizes(vendor), vendor.kept) == (LINES, [6], [])
    assert spent_today(ws) == done["usage"]["cost"]


# Several callers


def test_a_job_keeps_its_model_where_the_defaults_are_others(vendor, ws, monkeypatch):
    job_id = query(ws, wait=0)["job_id"]
    with Workspace(provider="mock") as elsewhere:
        assert responses(elsewhere.job(job_id)) == LINES


def test_other_settings_stop_a_job_before_it_pays_again(vendor, ws, monkeypatch):
    job_id = query(ws, wait=0)["job_id"]
    with monkeypatch.context() as changed:
        changed.setenv(f"RLM_{vendor.provider.upper()}_WINDOW", "9000")
        assert "other settings" in ws.job(job_id)["failure"]["message"]
    assert (responses(ws.job(job_id, "resume")), sizes(vendor)) == (LINES, [6])


def test_callers_that_poll_at_once_double_nothing(vendor, ws):
    vendor.script(EXPIRE, EXPIRE, EXPIRE, *LINES[3:], *LINES[:3])
    job_id, start = query(ws, wait=0)["job_id"], threading.Barrier(4)

    def poll(_):
        with Workspace() as own:
            start.wait()
            return own.job(job_id, wait=120)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(poll, range(4)))
    assert [responses(reply) for reply in replies] == [LINES] * 4
    assert (sizes(vendor), vendor.kept, replies[0]["usage"]["calls"]) == ([6, 3], [], 6)
    assert spent_today(ws) == replies[0]["usage"]["cost"]


def test_the_same_call_again_shares_the_batch(vendor, ws):
    vendor.slow = True
    first, second = query(ws, chunk_indices=[0, 1, 2, 3], wait=0), query(ws, wait=0)
    assert sizes(vendor) == [4, 2]
    vendor.work()
    assert responses(ws.job(second["job_id"])) == LINES
    assert (responses(ws.job(first["job_id"])), sizes(vendor)) == (LINES[:4], [4, 2])


# Cancelling and deleting


def test_cancelling_keeps_what_was_paid_for(vendor, ws):
    vendor.slow = True
    job_id = query(ws, wait=0)["job_id"]
    vendor.work(2)
    stopping = ws.job(job_id, "cancel", wait=0)
    assert (stopping["status"], vendor.submitted[0].cancelled) == ("cancelled", True)
    assert "still holds 1" in stopping["at_vendor"]
    vendor.slow = False
    ended = ws.job(job_id)
    assert (ended["status"], responses(ended), vendor.kept) == ("cancelled", LINES[:2], [])
    assert (ended["usage"]["calls"], ended["usage"]["cost"]) == (2, spent_today(ws))
    assert (responses(ws.job(job_id, "resume")), sizes(vendor)) == (LINES, [6, 4])


def test_a_cancel_during_the_submission_is_not_lost(vendor, ws):
    def cancelling(act):
        ws.store.jobs.cancel(ws.store.jobs.list()[0]["job_id"])
        return act()

    vendor.intercept = once("create", cancelling)
    with suppress(StoppedError):
        query(ws, wait=0)
    assert ws.job()["jobs"][0]["status"] == "cancelled"
    assert sizes(vendor) == [6]
    assert (vendor.kept, ws.store.batches.any_open(ws.job()["jobs"][0]["job_id"])) == ([], False)


def test_a_batch_that_is_cancelled_at_the_vendor_is_not_sent_again(vendor, ws):
    job_id = query(ws, wait=0)["job_id"]
    vendor.work(2)
    vendor.submitted[0].cancelled = True
    reply = ws.job(job_id, wait=60)
    assert (reply["status"], reply["successful"], sizes(vendor)) == ("partial", 2, [6])


@pytest.mark.parametrize("what", ["job", "context", "prune"])
def test_deleting_cancels_the_batch_and_deletes_it(vendor, ws, what):
    vendor.slow = True
    job_id = query(ws, wait=0)["job_id"]
    vendor.work(2)
    deletions = {"job": lambda: ws.job(job_id, "delete"), "context": lambda: ws.delete("t")}
    assert "at_vendor" in deletions.get(what, lambda: ws.prune("0s"))()
    assert vendor.submitted[0].cancelled
    assert ws.store.batches.calls(*ws.store.batches.all()) == {}
    vendor.slow = False
    assert (ws.job(), vendor.kept, ws.store.batches.all()) == ({"total": 0, "jobs": []}, [], [])
    booked = spent_today(ws)
    ws.load("t", "\n".join(LINES))
    ws.chunk("t", "lines", size=1)
    assert booked == query(ws, chunk_indices=[0, 1])["usage"]["cost"] > 0


# Budgets


@pytest.mark.parametrize("limit", ["budget", "daily_cost"])
def test_no_more_is_submitted_than_the_limit_covers_at_the_worst(vendor, ws, limit):
    each = ws.sub_query("Which word?", "t", 0, tier="batch", wait=0)
    ws.job(each["job_id"], wait=60)
    most = each["usage"]["cost"] * 4.5
    with Workspace(**{"daily_cost": most} if limit != "budget" else {}) as limited:
        sent = query(limited, wait=0, budget=most if limit == "budget" else 1)
        assert (sent["usage"]["calls"], "later round" in sent["next"]) == (4, True)
        assert responses(limited.job(sent["job_id"], wait=60)) == LINES
    assert sizes(vendor) == [1, 4, 2]


@only("claude")
def test_a_spent_budget_keeps_the_replies_that_it_paid_for(vendor, ws):
    with pytest.raises(BudgetError):
        query(ws, budget={"calls": 5})
    vendor.respond = lambda prompt: "" if "Line 0" in prompt else text_of(prompt)
    reply = query(ws, budget={"calls": 6})
    assert (responses(reply), reply["failure"]["error"]) == (LINES[1:], "budget_exceeded")
    vendor.respond = text_of
    assert responses(ws.job(reply["job_id"], "resume", budget={"calls": 7})) == LINES
    assert sizes(vendor) == [6, 1]


# Operations


@only("claude")
def test_a_map_asks_again_only_about_the_records_that_got_no_value(vendor, ws):
    records, damaged, wanted = tickets(1000), labeller(damage=0.1), Counter()

    def respond(prompt):
        wanted.update(re.findall(r"Ticket \d+", prompt))
        return damaged(prompt)

    vendor.respond = respond
    assert mapped(ws, records)["counts"] == counts(records)
    assert sizes(vendor)[0] == 10
    assert 1000 < wanted.total() < 1100


@only("claude")
def test_what_another_job_labels_meanwhile_changes_no_prompt(vendor, ws):
    vendor.respond, vendor.slow, records = labeller(), True, tickets(300)
    job_id = mapped(ws, records, wait=0)["job_id"]
    ws.load("some", "\n".join(records[5:50]))
    ws.map(ASK, "some", "other", LABELS, unit="lines")
    vendor.work()
    assert (ws.job(job_id)["counts"], sizes(vendor)) == (counts(records), [3])


@only("claude")
def test_a_model_that_cannot_label_is_not_asked_about_every_record_again(vendor, ws):
    vendor.respond = lambda _: "I would rather talk about the weather."
    with pytest.raises(BadReplyError, match="even for single records"):
        mapped(ws, tickets(3000))
    assert sizes(vendor) == [30, 12, 12, 12, 12, 12]


@only("openai")
def test_ask_takes_a_round_for_each_step_and_a_batch_for_each_model(vendor, ws):
    ws.load("long", f"{filler(400)}The otter is Olga.\n{filler(400, 400)}The otter is old.\n")
    vendor.respond = asker(finder("otter"))
    how = {"strategy": "scan", "options": {"chunk_tokens": 2000}, "sub_model": "gpt-5-mini"}
    sent = ws.ask("Tell me of the otter.", "long", tier="batch", wait=0, **how)
    assert "take another round" in sent["next"]
    assert "Olga" in ws.job(sent["job_id"], wait=60)["answer"]
    models = [{body["model"] for body in batch.requests.values()} for batch in vendor.submitted]
    assert models == [{"gpt-5-mini"}, {"gpt-6-luna"}]


@only("claude")
def test_the_loop_keeps_its_turns_when_a_cell_prints_something_else_each_time(vendor, ws):
    cells = "import time\nprint(time.time())", "submit(llm_query('Say it'))"
    vendor.script(*(f"```python\n{cell}\n```" for cell in cells), "Done")
    assert ws.ask("What?", "t", strategy="repl", tier="batch")["answer"] == "Done"
    assert sizes(vendor) == [1, 1, 1]


@only("claude")
def test_a_cell_waits_where_it_is(vendor, ws):
    vendor.respond = lambda prompt: prompt.upper()
    code = "result = llm_query_batched(['a', 'b']) + [llm_query('c')]"
    assert ws.exec(code, "t", tier="batch")["result"] == ["A", "B", "C"]
    assert (sizes(vendor), vendor.kept) == ([2, 1], [])
    vendor.slow = True
    job_id = ws.exec("result = llm_query('d')", "t", tier="batch", wait=0)["job_id"]
    until(lambda: vendor.batches)
    vendor.work()
    assert ws.job(job_id, wait=60)["result"] == "D"
