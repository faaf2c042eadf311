"""What the vendors' prompt caches save, on servers that follow their rules. `-s` prints the figures."""

import json
import re
import time
from contextlib import suppress

import pytest
from support.fakes import Raw, asker, filler, text_of
from support.prompt_caches import CachingClaude, CachingOpenAI
from support.tickets import ASK, LABELS, labeller, tickets, truth

from rlm_core import BudgetError, Workspace

SERVERS = {"claude": CachingClaude, "openai": CachingOpenAI}
RULES = ASK + "".join(f"\nRule {n}: judge by what the customer wants done." for n in range(100))
DOLLARS_IN, DOLLARS_OUT = 0.1e-6, 0.5e-6  # Both default models.


@pytest.fixture(params=SERVERS)
def vendor(request, monkeypatch):
    with SERVERS[request.param]() as server:
        for name, value in (server.environment() | {"RLM_PROVIDER": request.param}).items():
            monkeypatch.setenv(name, value)
        server.name = request.param
        yield server


@pytest.fixture
def chunks(vendor, ws):
    ws.load("t", filler(1600))
    ws.chunk("t", "lines", size=200)


def label(prompt):
    return labeller()(prompt[prompt.index("<text-") :])


def share(vendor, case):
    """The input's cost, as a share of what it would be with no prompt cache."""
    print(f"\n{vendor.name}, {case}: {vendor.cost / vendor.tokens:.2f} in {len(vendor.bill)} calls")
    return vendor.cost / vendor.tokens


def input_cost(usage):
    return (usage["cost"] - usage["output_tokens"] * DOLLARS_OUT) / DOLLARS_IN


def pass_time(vendor, monkeypatch, seconds):
    vendor.now += seconds
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + seconds)


def test_a_one_off_scan_writes_nothing(vendor, ws):
    vendor.respond = asker(lambda prompt: "NOT IN TEXT")
    ws.load("t", filler(12_000))
    ws.ask("Where is the key?", "t", strategy="scan")
    assert share(vendor, "one scan") == 1
    assert len(vendor.bill) > 3


def test_scans_for_further_questions_share_their_chunks(vendor, ws):
    vendor.respond = asker(lambda prompt: "NOT IN TEXT")
    ws.load("t", filler(12_000))
    for question in ("Where is the key?", "Who came?", "What did the harbour master say of it?"):
        vendor.bill.clear()
        ws.ask(question, "t", strategy="scan")
    assert vendor.cost < vendor.tokens * 0.15


@pytest.mark.usefixtures("chunks")
def test_the_second_question_writes_and_later_ones_read(vendor):
    costs = []
    for number in range(1, 6):
        with Workspace() as ws:  # The evidence is in the store, not in the process.
            estimate = ws.sub_query_batch(f"Question {number}?", "t", dry_run=True)
            before = vendor.cost
            usage = ws.sub_query_batch(f"Question {number}?", "t")["usage"]
        costs.append(vendor.cost - before)
        assert input_cost(usage) == pytest.approx(costs[-1], rel=0.01)
        assert input_cost(estimate) == pytest.approx(costs[-1], rel=0.05)
        share(vendor, f"{number} questions")
    assert [cost / costs[0] for cost in costs] == pytest.approx([1, 1.25, 0.1, 0.1, 0.1], abs=0.01)
    assert not vendor.unread


def test_writes_stop_for_a_user_who_never_asks_a_third_question_and_then_return(vendor, ws):
    def written(number, questions):
        vendor.bill.clear()
        ws.load("t", filler(200, number * 200))
        for question in questions:
            ws.sub_query(question, "t")
        return [bool(tokens) for *_, tokens in vendor.bill]

    assert [written(n, "ab") for n in range(5)] == [[False, True]] * 3 + [[False, False]] * 2
    assert written(5, "abcd") == [False, False, True, False]
    assert written(6, "ab") == [False, True]


@pytest.mark.usefixtures("chunks")
def test_nothing_is_written_for_questions_far_apart_or_for_a_refresh(vendor, ws, monkeypatch):
    ws.sub_query_batch("One?", "t")
    ws.sub_query_batch("One?", "t", refresh=True)
    pass_time(vendor, monkeypatch, vendor.seconds + 1)
    ws.sub_query_batch("Two?", "t")
    assert (len(vendor.bill), vendor.cost) == (24, vendor.tokens)


@pytest.mark.usefixtures("chunks")
def test_a_retry_is_no_second_question(vendor, ws):
    vendor.script("", "ok")
    ws.sub_query("One?", "t", 0)
    assert (len(vendor.bill), vendor.cost) == (2, vendor.tokens)


def test_chunks_below_the_vendors_minimum_are_not_marked(vendor, ws):
    ws.load("t", filler(20))
    for question in "abc":
        ws.sub_query(question, "t")
    assert vendor.marker not in json.dumps(vendor.requests)


@pytest.mark.usefixtures("chunks")
def test_a_blank_query_makes_no_blank_block(vendor, ws):
    ws.sub_query("One?", "t", 0)
    assert ws.sub_query(" ", "t", 0)["response"] == "ok"


def test_long_instructions_are_written_once_and_read_by_every_batch(vendor, ws):
    vendor.respond = label
    ws.load("t", "\n".join(records := tickets(2000)))
    estimate = ws.map(RULES, "t", "out", LABELS, dry_run=True)
    reply = ws.map(RULES, "t", "out", LABELS)
    assert reply["counts"] == {name: list(map(truth, records)).count(name) for name in LABELS}
    assert [(bool(read), bool(written)) for _, read, written in vendor.bill] == [
        (False, True),
        *[(True, False)] * 19,
    ]
    assert share(vendor, "a map") < 0.6
    assert input_cost(estimate) == pytest.approx(vendor.cost, rel=0.05)
    assert input_cost(reply["usage"]) == pytest.approx(vendor.cost, rel=0.01)
    assert all(prompt.startswith(RULES) and prompt.count(RULES) == 1 for prompt in vendor.prompts)


def test_calls_wait_for_the_one_that_writes_their_prefix_even_if_it_fails(vendor, ws, monkeypatch):
    vendor.respond = label
    ws.load("t", "\n".join(tickets(100)))
    ws.map(RULES, "t", "out", LABELS)  # With some values known, the next map starts at full width.
    ws.load("t", "\n".join(tickets(900)))
    refusals = [vendor.refusal("No.")]
    vendor.respond = lambda prompt: (
        refusals.pop() if refusals else time.sleep(0.05) or label(prompt)
    )
    assert ws.map(RULES, "t", "more", LABELS)["status"] == "completed"
    assert [bool(written) for *_, written in vendor.bill].count(True) == 1


@pytest.mark.parametrize(("instruction", "records"), [(ASK, 500), (RULES, 50)])
def test_a_short_instruction_or_a_single_batch_writes_nothing(vendor, ws, instruction, records):
    vendor.respond = label
    ws.load("t", "\n".join(tickets(records)))
    ws.map(instruction, "t", "out", LABELS)
    assert vendor.cost == vendor.tokens
    assert vendor.prompts[0].startswith("<text-") == (instruction == ASK)


def test_a_local_model_keeps_even_long_instructions_after_the_text(ollama, ws):
    ollama.window, ollama.respond = 32_768, labeller()
    ws.load("t", "\n".join(tickets(300)))
    assert ws.map(RULES, "t", "out", LABELS)["status"] == "completed"
    assert all(text_of(prompt).count("Ticket") == 100 for prompt in ollama.prompts)


def test_the_option_turns_it_off_and_the_same_values_are_found_again(vendor):
    vendor.respond = label
    with Workspace(providers={vendor.name: {"prompt_cache": False}}) as ws:
        ws.load("t", "\n".join(tickets(300)))
        ws.map(RULES, "t", "out", LABELS)
    assert vendor.cost == vendor.tokens
    with Workspace() as ws:
        assert ws.map(RULES, "t", "again", LABELS)["usage"]["calls"] == 0


@pytest.mark.parametrize("turns", [8, 15])
def test_each_turn_of_the_loop_reads_the_one_before(vendor, ws, turns):
    cells = [f"print(context[{n}000:{n}900])" for n in range(1, 8)] + ["submit(len(context))"]
    vendor.script(*(f"```python\n{cell}\n```" for cell in cells))
    ws.load("t", filler(1000))
    reply = ws.ask("How long is it?", "t", strategy="repl", options={"turns": turns})
    assert reply["answer"] == len(filler(1000))
    for before, (_, read, _) in zip(vendor.bill, vendor.bill[1:], strict=False):
        assert read == (sum(before) if sum(before) >= vendor.minimum else 0)
    assert share(vendor, f"a loop that ends in turn 8 of {turns}") < 0.5
    assert len(vendor.unread) == (turns > 8)  # Only the last allowed turn is known to be the last.


@pytest.mark.usefixtures("chunks")
def test_the_budget_reserves_for_a_write(vendor, ws):
    def reserved(query):
        """About the least budget with which the call is sent."""
        low = ws.sub_query(query, "t", 0, dry_run=True)["cost"] * 1.01
        with pytest.raises(BudgetError, match="at the worst"):
            ws.sub_query(query, "t", 0, budget=low)
        while True:
            with suppress(BudgetError):
                ws.sub_query(query, "t", 0, budget=(low := low + 4e-5))
                return low

    plain, writing = reserved("One?"), reserved("Two?")
    assert writing - plain > vendor.bill[1][2] * 0.25 * DOLLARS_IN > 0


@pytest.mark.usefixtures("chunks")
def test_a_write_costs_more_at_the_users_own_price_too(vendor):
    price = {"input": 1e6, "output": 0, "cached_input": 1e5}
    prices = dict.fromkeys(["claude-haiku-5-5", "gpt-6-luna"], price)
    with Workspace(prices=prices, max_cost=1e9, daily_cost=1e9) as ws:
        spent = sum(ws.sub_query(query, "t", 0)["usage"]["cost"] for query in "abc")
    assert spent == pytest.approx(vendor.cost)


@pytest.mark.usefixtures("chunks")
def test_a_gateway_that_refuses_breakpoints_gets_none(vendor, ws):
    refused = Raw(
        400, {"error": {"message": f"messages.0.content.0.{vendor.marker}: not permitted"}}
    )
    vendor.respond = lambda _: refused if vendor.marker in json.dumps(vendor.requests[-1]) else "ok"
    assert [ws.sub_query(query, "t", 0)["response"] for query in "ab"] == ["ok", "ok"]
    assert len(vendor.requests) == 3


@pytest.mark.usefixtures("chunks")
def test_the_evidence_goes_with_its_context(vendor, ws):
    ws.sub_query("One?", "t", 0)
    kept = ws.store._catalog.query("SELECT key, reply FROM replies WHERE key LIKE 'prefix%'")
    assert len(kept) == 1
    assert not re.search("Entry|One", str(tuple(kept[0])))
    ws.delete("t")
    assert ws.store._catalog.query("SELECT * FROM replies") == []
