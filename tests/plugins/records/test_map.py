import json
import random
import re
import subprocess
import sys
from collections import Counter

import pytest
from support.fakes import DROP, Raw, asker, chat, text_of
from support.tickets import ASK, LABELS, labeller, tickets, truth

from rlm_core import BadReplyError, BudgetError, InputError, NotFoundError, count_tokens


@pytest.fixture
def loaded(ws, ollama):
    ollama.window, ollama.respond = 32_768, labeller()
    ws.load("t", "\n".join(lines := tickets(1500)))
    return Counter(map(truth, lines))


def test_counts_are_exact_in_few_calls_and_each_value_has_its_line(ws, ollama, loaded, rlm):
    quote = ws.map(ASK, "t", "out", LABELS, dry_run=True)
    reply = rlm.json("map", ASK, "t", "out", "--labels", ",".join(LABELS))
    assert (reply["status"], reply["counts"], "estimated" in reply) == ("completed", loaded, False)
    assert reply["coverage"] == {
        "total": 1500,
        "read": 1500,
        "failed": 0,
        "skipped": 0,
        "unit": "records",
    }
    assert quote["calls"] == reply["usage"]["calls"] == 15
    assert reply["usage"]["input_tokens"] < 1.5 * count_tokens("\n".join(tickets(1500)))
    rows = ws.get_results("out")["results"]
    assert [(row["result"], row["metadata"]["line"]) for row in rows] == [
        (truth(text), n) for n, text in enumerate(tickets(1500), 1)
    ]


def test_counts_stay_exact_with_a_careless_model_and_failing_calls(ws, ollama, loaded):
    careless, dice = labeller(damage=0.1), random.Random(2)
    faults = [Raw(500), Raw(429), DROP, chat(""), chat("Sorry, no.")]
    ollama.respond = lambda prompt: dice.choice(faults) if dice.random() < 0.1 else careless(prompt)
    reply = ws.map(ASK, "t", "out", LABELS)
    assert (reply["status"], reply["counts"]) == ("completed", loaded)


def test_a_cut_reply_cannot_pass_for_a_shorter_label(ws, ollama):
    ws.load("t", "a <login>\nb <billing error>")
    honest = labeller()
    ollama.respond = lambda p: (
        chat(honest(p).removesuffix(" error"), done_reason="length")
        if len(ollama.prompts) == 1
        else honest(p)
    )
    assert ws.map(ASK, "t", "out", LABELS)["counts"] == {
        "login": 1,
        "billing error": 1,
        "billing": 0,
        "other": 0,
    }


def test_duplicates_are_asked_once_and_records_are_cached(ws, ollama, loaded):
    ws.map(ASK, "t", "out", LABELS)
    ws.load("t", "\n\n".join(["New <login>"] * 50 + tickets(1500)[::-1]))
    assert ws.map(ASK, "t", "out", LABELS)["counts"] == loaded + Counter(login=50)
    assert (len(ollama.prompts), text_of(ollama.prompts[-1])[4:]) == (16, "New <login>")
    assert ws.map(f"{ASK} Think.", "t", "out", LABELS)["usage"]["calls"] == 16


def test_a_record_that_fails_is_counted_and_never_guessed(ws, ollama):
    honest = labeller(lambda text: "no idea" if "poison" in text else truth(text))
    ollama.respond = honest
    ws.load("t", "\n".join([*tickets(30), "poison", "far too long " * 3000]))
    reply = ws.map(ASK, "t", "out", LABELS)
    assert (reply["status"], sum(reply["counts"].values()), reply["coverage"]["failed"]) == (
        "partial",
        30,
        2,
    )
    assert [row["result"] for row in ws.get_results("out")["results"][-2:]] == [None, None]


def test_a_model_that_cannot_do_it_is_found_out_cheaply(ws, ollama, loaded):
    ollama.script("I like trains.")
    with pytest.raises(BadReplyError, match="no valid value"):
        ws.map(ASK, "t", "out", LABELS)
    assert len(ollama.prompts) < 80


def test_a_schema_is_extracted_beside_the_records_own_columns(ws, ollama, project):
    (project / "a.csv").write_text('id;Note;secret\n1;"owes 12\nxqz 99";s1\n2;owes 30;s2\n')
    ollama.respond = labeller(lambda text: json.dumps({"owed": int(re.search(r"\d+", text)[0])}))
    ws.load("t", path="a.csv")
    schema = {"type": "object", "properties": {"owed": {"type": "integer"}}, "required": ["owed"]}
    assert ws.map("How much?", "t", "out", schema=schema, columns=["note"])["counts"] == {
        "extracted": 2
    }
    assert "s1" not in ollama.prompts[0]
    (_, second) = ws.get_results("out")["results"]
    assert (second["result"], second["metadata"]["line"], second["metadata"]["fields"]["id"]) == (
        {"owed": 30},
        4,
        "2",
    )
    assert "42" in json.dumps(ws.reduce("out", sql="select sum(owed) from results"))


@pytest.mark.parametrize(("unit", "total"), [("lines", 4), ("documents", 2), ("chunks", 2)])
def test_other_units(ws, ollama, project, unit, total):
    for name in "ab":
        (project / name).write_text(f"{name} <login>\n{name} more <login>\n")
    ollama.respond = labeller(lambda _: "login")
    ws.load("t", path=".")
    ws.chunk("t")
    assert ws.map(ASK, "t", "out", LABELS, unit=unit)["counts"]["login"] == total


def test_a_margin_samples_and_its_intervals_hold(ws, ollama, loaded):
    replies = [ws.map(ASK, "t", "out", LABELS, margin=0.06, seed=seed) for seed in range(40)]
    assert all(reply["estimated"] and reply["coverage"]["read"] < 270 for reply in replies)
    held = [
        low <= loaded[label] <= high
        for reply in replies
        for label, (low, high) in reply["intervals"].items()
    ]
    assert 0.9 <= sum(held) / len(held) < 1
    assert sum(replies[0]["counts"].values()) == pytest.approx(1500, abs=3)


def test_accuracy_asks_about_fewer_and_says_who_gave_each_value(ws, ollama, loaded):
    reply = ws.map(ASK, "t", "out", LABELS, accuracy=0.95)
    rows = ws.get_results("out")["results"]
    assert Counter(row["metadata"]["by"] for row in rows) == {
        "model": reply["coverage"]["read"],
        "classifier": reply["coverage"]["skipped"],
    }
    assert reply["estimated"]
    assert reply["coverage"]["read"] < 750
    assert sum(row["result"] == truth(row["metadata"]["text"]) for row in rows) >= 0.95 * 1500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"labels": ["a", "a"]}, "two different"),
        ({"schema": {}, "margin": 0.1}, "go with `labels`"),
        ({"labels": LABELS, "margin": 3}, "margin"),
        ({"labels": LABELS, "columns": ["x"]}, "tables and JSON"),
        ({"labels": LABELS, "output_name": "mine"}, "stored one by one"),
    ],
)
def test_bad_arguments_cost_nothing(ws, ollama, loaded, arguments, message):
    ws.store_result("mine", "precious")
    with pytest.raises(InputError, match=message):
        ws.map(ASK, "t", **{"output_name": "out"} | arguments)
    assert ollama.prompts == []


def test_the_loop_and_exec_can_map_and_reduce(ws, ollama, loaded):
    code = f"rlm_map('About?', {LABELS})\nn = rlm_reduce(\"select count(*) n from results where value = 'login'\")[0]['n']"
    honest = labeller()
    ollama.respond = lambda p: (
        f"```python\n{code}\nsubmit(n)\n```" if "briefing" in p else honest(p)
    )
    assert ws.ask("How many are about login?", "t", strategy="repl")["answer"] == loaded["login"]
    assert "rlm_map(" in ollama.requests[0]["messages"][0]["content"]
    assert ws.exec(f"{code}\nn", "t")["result"] == loaded["login"]


def test_the_strategy_tally_labels_with_the_given_labels(ws, ollama, loaded):
    sql = "SELECT count(*) AS n FROM context WHERE ai_label(text, 'About?', {}) = 'login'"
    right, wrong = (asker(labeller(), sql=sql.format(own)) for own in (LABELS, ["login", "other"]))
    ollama.respond = lambda prompt: (right if "exactly these labels" in prompt else wrong)(prompt)
    reply = ws.ask("How many are about login?", "t", strategy="tally", options={"labels": LABELS})
    assert reply["answer"] == f'The rows: {{"n":{loaded["login"]}}}'
    ollama.respond = asker(None, sql="SELECT count(*) FROM context WHERE text LIKE '%login%'")
    assert ws.ask("How many mention login?", "t", strategy="tally")["answer"] is None


def work_through(call, job_id):
    while (batch := call("map_claim", job_id=job_id))["items"]:
        results = [{"id": item["id"], "value": truth(item["text"])} for item in batch["items"]]
        call("map_complete", job_id=job_id, batch_id=batch["batch_id"], results=results)
    return call("job", job_id=job_id)


def test_agents_values_are_validated_and_completing_twice_is_harmless(mcp, rlm):
    mcp("load_context", name="t", content="\n".join(tickets(150)))
    job = mcp(
        "map", instruction=ASK, context_name="t", output_name="out", labels=LABELS, provider="agent"
    )
    assert (job["status"], job["remaining_batches"]) == ("running", 2)
    batch = mcp("map_claim", job_id=job["job_id"])
    assert "billing error" in batch["instruction"]
    first, second = batch["items"][:2]
    results = [
        {"id": first["id"], "value": truth(first["text"]).upper()},
        {"id": second["id"], "value": "?"},
        {"id": "x", "value": "login"},
    ]
    done = rlm.json("map-complete", job["job_id"], batch["batch_id"], json.dumps(results))
    assert (done["accepted"], len(done["rejected"]), done["remaining"]) == (1, 2, 149)
    again = mcp(
        "map_complete",
        job_id=job["job_id"],
        batch_id=batch["batch_id"],
        results=[{"id": first["id"], "value": truth(first["text"])}],
    )
    assert (again["accepted"], again["remaining"]) == (0, 149)
    result = work_through(mcp, job["job_id"])
    assert (result["status"], result["counts"]) == ("completed", Counter(map(truth, tickets(150))))
    assert (
        mcp("map_complete", job_id=job["job_id"], batch_id=batch["batch_id"], results=results)[
            "accepted"
        ]
        == 0
    )


@pytest.mark.parametrize("option", [{"margin": 0.1}, {"accuracy": 0.9}])
def test_agents_work_with_both_options(ws, loaded, option):
    job = ws.map(ASK, "t", "out", LABELS, provider="agent", **option)
    result = work_through(lambda name, **arguments: ws.call(name, arguments), job["job_id"])
    assert (result["status"], result["estimated"]) == ("completed", True)
    assert result["coverage"]["read"] < 750


def test_agents_have_a_budget_and_can_be_cancelled(ws, loaded):
    with pytest.raises(BudgetError):
        ws.map(ASK, "t", "out", LABELS, provider="agent", budget={"calls": 3})
    job_id = ws.map(ASK, "t", "out", LABELS, provider="agent")["job_id"]
    assert ws.job(job_id, "cancel")["status"] == "cancelled"
    assert ws.map_claim(job_id)["items"] == []
    assert ws.job(job_id, "resume")["remaining_batches"] == 15


WORKER = """
import os, re, sys, time
from rlm_core import Workspace
job, dies = sys.argv[1], sys.argv[2] == "0"
with Workspace() as ws:
    while (batch := ws.map_claim(job, lease=1)).get("status", "running") == "running":
        if dies:
            os._exit(9)
        results = [{"id": i["id"], "value": re.search("<(.+)>", i["text"])[1]} for i in batch["items"]]
        ws.map_complete(job, batch["batch_id"], results) if results else time.sleep(0.05)
"""


def test_eight_workers_of_which_one_dies_holding_a_batch(ws, loaded):
    job_id = ws.map(ASK, "t", "out", LABELS, provider="agent")["job_id"]

    def start(number):
        return subprocess.Popen([sys.executable, "-c", WORKER, job_id, str(number)])

    assert start(0).wait(60) == 9
    assert [worker.wait(60) for worker in list(map(start, range(1, 8)))] == [0] * 7
    assert ws.job(job_id)["counts"] == loaded
    assert ws.get_results("out")["count"] == 1500


@pytest.mark.parametrize(
    "form",
    [
        "{} - {}",
        "{} -> {}",
        "| {} | {} |",
        "{}={}",
        "{} [{}]",
        "1. **{}**: {}.",
        '"{}": "{}",',
        "\n" * 2000 + "{} {}",
    ],
    ids=range(8),
)
def test_the_ways_in_which_models_write_a_pair(ws, ollama, form):
    ws.load("t", "a <-1>\nb <C++>\nc <login>")
    ollama.respond = lambda p: "\n".join(
        form.format(x[:3], truth(x)) for x in text_of(p).split("\n")
    )
    reply = ws.map(ASK, "t", "out", [-1, 1, "C++", "login"])
    assert (reply["counts"], reply["usage"]["calls"]) == (
        {"-1": 1, "C++": 1, "login": 1, "1": 0},
        1,
    )


def test_a_few_bad_replies_do_not_multiply_the_calls(ws, ollama, loaded):
    honest, turns = labeller(), iter(range(10**6))
    ollama.respond = lambda prompt: "Sorry, no." if 1 <= next(turns) <= 3 else honest(prompt)
    assert ws.map(ASK, "t", "out", LABELS)["usage"]["calls"] < 35


def test_json_columns_are_blind_to_case_and_may_be_sparse(ws, ollama):
    ws.load("t", '{"subject": "<login>", "body": "b", "x": 1}\n{"subject": "<other>", "x": 2}\n')
    ollama.respond = labeller()
    assert ws.map(ASK, "t", "out", LABELS, columns=["subject,Body"])["coverage"]["read"] == 2
    assert '"body": "b"}' in ollama.prompts[0]
    with pytest.raises(InputError, match="bodie"):
        ws.map(ASK, "t", "out", LABELS, columns=["subject", "bodie"])


def test_labels_stay_apart_in_reduce(ws, ollama):
    ws.load("t", "a <1.10>\nb <1.1>\nc <1.1>")
    ollama.respond = labeller()
    ws.map(ASK, "t", "out", ["1.10", "1.1", ">1"])
    assert ws.reduce("out", sql="select value from results group by value")["total"] == 2
    assert [ws.reduce("out", where={"value": x})["matched"] for x in ("1.10", ">1")] == [1, 0]


def test_a_partial_map_spares_a_complete_table(ws, ollama, loaded):
    ws.map(ASK, "t", "out", LABELS)
    honest = labeller()
    ollama.respond = lambda prompt: honest(prompt) if len(ollama.prompts) == 16 else Raw(403)
    assert ws.map(ASK, "t", "out", LABELS, refresh=True)["name"] == "out.partial"
    assert all(row["result"] for row in ws.get_results("out")["results"])


def test_sql_is_refused_on_a_sample(ws, loaded):
    code = f"rlm_map('About?', {LABELS}, margin=0.2)\nrlm_reduce('select count(*) from results')"
    assert "only a sample" in ws.exec(code, "t")["stderr"]


def test_agent_jobs_keep_their_own_values_and_show_their_progress(ws, loaded):
    one, two = (ws.map(ASK, "t", name, LABELS, provider="agent")["job_id"] for name in "ab")
    for job_id, judge in ((one, truth), (two, lambda _: "other")):
        batch = ws.map_claim(job_id)
        results = [{"id": item["id"], "value": judge(item["text"])} for item in batch["items"]]
        for part in ([{"id": results[0]["id"], "value": "?"}] * 9, [], results[:50], results[50:]):
            ws.map_complete(job_id, batch["batch_id"], part)
    assert (ws.job(one)["remaining"], ws.job(one)["usage"]["calls"]) == (1400, 1)
    assert work_through(lambda name, **arguments: ws.call(name, arguments), one)["counts"] == loaded
    ws.load("t", "other text")
    assert "other text or chunks" in ws.map_claim(two)["failure"]["message"]
    with pytest.raises(InputError, match="not started with"):
        ws.map_claim(ws.map(ASK, "t", "c", LABELS, provider="mock")["job_id"])


@pytest.mark.parametrize(("rows", "distinct"), [(30, 3), (30, 30), (3000, 300)])
def test_a_margin_is_exact_where_that_costs_no_more(ws, ollama, rows, distinct):
    ollama.respond = labeller()
    ws.load(
        "t", "".join(f"{n % distinct} <{'billing' if n % 3 else 'login'}>\n" for n in range(rows))
    )
    reply = ws.map(ASK, "t", "out", LABELS, margin=0.05)
    assert (reply["counts"]["login"], reply["coverage"]["read"]) == (rows // 3, rows)
    assert "estimated" not in reply


def values_of(batch):
    return {item["id"]: truth(item["text"]) for item in batch["items"]}


def test_an_agent_needs_one_call_a_batch_and_is_told_what_it_made(ws, mcp, project):
    rows = "".join(f'{n},"{text}"\n' for n, text in enumerate(tickets(250)))
    (project / "t.csv").write_text(f"value,text\n{rows}")
    ws.load("t", path="t.csv")
    job_id = ws.map(ASK, "t", "out", LABELS, provider="agent", columns=["text"])["job_id"]
    batch = mcp("map_claim", job_id=job_id)
    assert "{id: value}" in batch["instruction"]
    assert batch["items"][0]["text"] == tickets(250)[0]
    for _ in range(3):
        given = {"batch_id": batch["batch_id"], "results": values_of(batch)}
        batch = mcp("map_complete", job_id=job_id, claim_next=True, **given)
    assert (batch["status"], batch["counts"]) == ("completed", Counter(map(truth, tickets(250))))
    assert (batch["name"], "rlm_reduce" in batch["next"]) == ("out", True)
    assert batch["renamed"] == {"field_value": "value"}
    (row,) = ws.reduce("out", sql="SELECT * FROM results LIMIT 1")["rows"]
    assert (list(row), row["text"]) == (batch["columns"], tickets(250)[0])
    assert json.dumps(ws.get_results("out")["results"][0]).count(row["text"]) == 1


def test_completing_leases_nothing_unasked_and_names_the_shapes(ws, rlm):
    ws.load("t", "\n".join(tickets(150)))
    job_id = ws.map(ASK, "t", "out", LABELS, provider="agent")["job_id"]
    batch = ws.map_claim(job_id)
    for wrong in (["login"], [{"id": "bcd"}], "login", 5):
        with pytest.raises(InputError, match=r'results: .*\{"ID": value'):
            ws.map_complete(job_id, batch["batch_id"], wrong)
    done = rlm.json("map-complete", job_id, batch["batch_id"], json.dumps(values_of(batch)))
    assert (done["accepted"], "items" in done) == (100, False)
    assert len(ws.map_claim(job_id)["items"]) == 50


def test_a_row_can_be_searched_as_text_and_loses_no_cell(ws, ollama, project):
    ollama.respond = labeller()
    rows = "".join(f"{n},<login> x\n" for n in range(200))
    (project / "t.csv").write_text(f"n,body\n{rows}")
    (project / "u.csv").write_text(f"n,body\n{rows}7,<login> y,spare\n")
    for name, word in [("t.csv", "199%login"), ("u.csv", "spare"), ("u.csv", "199%login")]:
        ws.load("t", path=name)
        ws.map(ASK, "t", "out", LABELS)
        assert (
            ws.reduce("out", sql=f"SELECT n FROM results WHERE text LIKE '%{word}%'")["total"] == 1
        )


def test_ids_are_unique_in_a_job_and_another_batchs_results_are_refused_whole(ws, loaded):
    job_id = ws.map(ASK, "t", "out", LABELS, provider="agent")["job_id"]
    one, two, *_ = batches = [ws.map_claim(job_id) for _ in range(15)]
    assert len({item["id"] for batch in batches for item in batch["items"]}) == 1500
    for results in (values_of(one), values_of(one) | values_of(two)):
        with pytest.raises(InputError, match=r"100 of the .* belong to another batch") as refusal:
            ws.map_complete(job_id, two["batch_id"], results)
        assert len(str(refusal.value)) < 200
    with pytest.raises(InputError, match="none of these ids"):
        ws.map_complete(job_id, two["batch_id"], {"1": "login", "2": "login"})
    idle = ws.map_claim(job_id)
    assert (idle["items"], idle["remaining"]) == ([], 1500)


def test_a_corrected_value_reaches_the_table_and_the_cache_or_is_rejected(ws):
    ws.load("t", "\n".join(tickets(2)))
    job_id = ws.map(ASK, "t", "out", LABELS, provider="agent")["job_id"]
    batch = ws.map_claim(job_id)
    first, second = values_of(batch)

    def give(name, value):
        reply = ws.map_complete(job_id, batch["batch_id"], {name: value})
        return reply["accepted"], reply.get("replaced"), [r["reason"] for r in reply["rejected"]]

    assert [give(first, value) for value in ("login", "login", "other", "?")] == [
        (1, None, []),
        (0, None, []),
        (1, 1, []),
        (0, None, ["it is not one of the labels"]),
    ]
    give(second, "billing")
    assert "refresh=true" in give(first, "login")[2][0]
    assert ws.map(ASK, "t", "cached", LABELS, provider="agent")["status"] == "completed"
    for name in ("out", "cached"):
        assert [row["result"] for row in ws.get_results(name)["results"]] == ["other", "billing"]
    assert ws.map(ASK, "t", "out", LABELS, provider="agent", refresh=True)["remaining"] == 2


def test_an_unfinished_agent_job_says_how_far_it_is(ws, loaded):
    job_id = ws.map(ASK, "t", "out", LABELS, provider="agent")["job_id"]
    batch = ws.map_claim(job_id)
    ws.map_complete(job_id, batch["batch_id"], {batch["items"][0]["id"]: "login"})
    for action, how in [("status", "claim"), ("cancel", "resume"), ("resume", "claim")]:
        reply = ws.job(job_id, action)
        assert (reply["done"], reply["total"], reply["remaining"]) == (1, 1500, 1499)
        with pytest.raises(NotFoundError, match=f"Job {job_id}.* is not finished.*{how}"):
            ws.reduce("out")


def test_the_help_says_how_to_give_labels(rlm):
    assert "comma" in rlm("map", "--help").stdout.rpartition("--labels")[2].partition("--")[0]


def test_an_estimate_names_the_records_that_are_too_long(ws, ollama):
    ollama.window, ollama.respond = 4096, labeller()
    ws.load("t", "\n".join([*tickets(20), "word " * 9000, "other " * 9000]))
    assert "leaves out 2 of the records" in ws.map(ASK, "t", "out", LABELS, dry_run=True)["scope"]
