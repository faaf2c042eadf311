import asyncio
import json
from dataclasses import replace

import pytest

from rlm_core import Answer, InputError, Prompt, ProviderError, render
from rlm_core.testing import Scripted
from rlm_plugin_bench.questions.grading import agrees

FACTS = {"Ada": "Oslo", "Bob": "Lima", "Cyd": "Rome", "Dee": "Bern"}


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def line(name, **changes):
    evidence = [f"{name.upper()}  lives\nin {FACTS[name]}"]
    asked = {"question": f"Where does {name} live?", "answer": FACTS[name], "evidence": evidence}
    return asked | {"corpus": "people.txt"} | changes


async def two_lines(question, /):
    """Read only the first two lines."""
    spans = list(question.corpus.whole.lines())[:2]
    request = Prompt(question.text, 50).about(render(spans))
    return Answer((await question.run.complete(request, "read", spans)).text)


def add_strategy(ws, function):
    direct = ws.runtime.registry.get("strategies", "direct")
    ws.runtime.registry.add(replace(direct, name=function.__name__, function=function))


@pytest.fixture(autouse=True)
def qa(project):
    (folder := project / "qa").mkdir()
    (folder / "people.txt").write_text("".join(f"{n} lives in {c}.\n" for n, c in FACTS.items()))
    write(folder / "first.jsonl", [line("Ada"), line("Bob")])
    write(folder / "second.jsonl", [line("Cyd"), line("Dee")])
    return folder


@pytest.fixture
def bench(ws):
    add_strategy(ws, two_lines)
    how = {"strategy": "two_lines", "out": "rows.jsonl"}
    return lambda model, **more: model.attach(ws).bench_questions("qa", **how | more)


def test_the_report_and_a_correction(bench, project, ws):
    model = Scripted(["In Oslo.", "Quito", "Rome", ProviderError("Down."), "Bern"])
    reply = bench(model)
    keys = "set", "questions", "right", "evidence_shown", "completed", "completed_but_wrong"
    assert [[entry[key] for key in keys] for entry in reply["summary"]] == [
        ["first", 2, 0.5, 1, 1, 0.5],
        ["second", 2, 0.5, 0, 0.5, 0],
        ["all", 4, 0.5, 0.5, 0.75, 0.25],
    ]
    assert reply["summary"][-1]["median_input_tokens"] > 0
    assert (reply["status"], ws.list()["total"]) == ("partial", 0)
    assert "failed (1): " in ws.operations["bench_questions"].show(reply)
    rows = read(project / "rows.jsonl")
    write(project / "rows.jsonl", [rows[0], rows[2], rows[3], rows[1] | {"right": True}])
    reply = bench(model)
    assert (reply["summary"][-1]["right"], len(model.requests)) == (1, 5)
    assert (reply["status"], reply["graded_by"]) == ("completed", {"rule": 3, "correction": 1})


def test_a_judge_that_fails_is_asked_again(bench):
    model = Scripted(["Norway's capital", ProviderError("Down."), '{"agrees": true}'])
    how = {"sets": "first", "count": 1, "judge": "scripted"}
    assert bench(model, **how)["graded_by"] == {"nobody": 1}
    reply = bench(model, **how)
    assert (reply["graded_by"], reply["rows"][0]["right"]) == ({"judge scripted scripted": 1}, True)
    assert "Gold answer: Oslo" in model.prompts[-1]


def test_one_budget_and_an_estimate(bench, project):
    model = Scripted(lambda _: "Oslo")
    assert bench(model, dry_run=True)["usage"]["calls"] == 4
    assert (model.requests, (project / "rows.jsonl").exists()) == ([], False)
    assert bench(model, budget={"calls": 3})["statuses"] == {"completed": 3, "over_budget": 1}
    assert (bench(model)["statuses"], len(model.requests)) == ({"completed": 4}, 4)


def test_a_question_that_runs_out_of_time_is_a_result(bench, ws):
    async def slow(question, /):
        await asyncio.sleep(0.5)
        return await two_lines(question)

    add_strategy(ws, slow)
    reply = bench(Scripted([]), strategy="slow", seconds=0.05, sets="first", count=1)
    assert (reply["status"], reply["statuses"]) == ("completed", {"timed_out": 1})


def test_with_no_model_ranked_search_is_measured(qa, rlm, project):
    page = " ".join(f"word{n}" for n in range(30))
    (qa / "page.txt").write_text(f"Ada {page}\n")
    evidence = [f"{page} Page 7"], [page, "Not in the text at all."]
    write(qa / "third.jsonl", [line("Ada", corpus="page.txt", evidence=e) for e in evidence])
    assert "No model" in rlm("bench", "questions", "qa", "--out", "rows.jsonl").stdout
    rows = read(project / "rows.jsonl")
    assert [row["evidence_shown"] for row in rows] == [True] * 5 + [False]
    assert {row["right"] for row in rows} == {None}


def test_offsets_under_one_seed_share_no_question(ws, qa):
    write(qa / "many.jsonl", [line("Ada")] * 10)
    how = {"strategy": "evidence", "seed": 1, "count": 5}
    replies = [ws.bench_questions(qa / "many.jsonl", offset=n, **how) for n in (0, 5)]
    lines = [row["line"] for reply in replies for row in reply["rows"]]
    assert lines != sorted(lines) == list(range(1, 11))
    assert replies[0]["summary"][0]["right"] is None


def test_a_waiting_job_is_collected_from_the_users_store(bench, ws, project):
    model = Scripted(lambda _: "Oslo")
    ws.runtime.registry.add(
        replace(ws.runtime.registry.get("providers", "mock"), name="agent", function=lambda: model)
    )
    how = {"provider": "agent", "sets": "first", "count": 1}
    (row,) = bench(model, **how)["rows"]
    jobs, job_id = ws.store.jobs, row["job_id"]
    result = jobs.get(job_id).result
    jobs.finish(job_id, "waiting", {}, {"status": "running", "job_id": job_id})
    write(project / "rows.jsonl", [row | {"status": "waiting", "right": None}])
    assert bench(model, **how)["waiting"] == [job_id]
    assert "Oslo" not in json.dumps(read(project / "rows.jsonl")[-1])
    jobs.finish(job_id, "completed", {}, result)
    (collected,) = bench(model, **how)["rows"]
    assert (collected | {"seconds": 0}, len(model.requests)) == (row | {"seconds": 0}, 1)


@pytest.mark.parametrize(
    ("answer", "gold", "right"),
    [
        ("It was stephen KING.", "Stephen King", True),
        ("Stephen Fry", "Stephen King", False),
        ("5,466 million", "$5466.00", True),
        ("3 years", "three years", True),
        ("The US", "U.S.", True),
        ("September 3, 2022", "September 2, 2022", False),
        ("135", "35", False),
        ("**Yes**, both are.", "yes", True),
        ("Yes, there is no doubt.", "No. It fell.", False),
        ("The band No Doubt", "No Doubt", True),
        ("Oslo, " + "Lima, Rome, " * 30, "Oslo", False),
    ],
)
def test_the_rule(answer, gold, right):
    assert agrees(answer, gold) is right


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "nowhere"}, "neither"),
        ({"path": "qa/people.txt"}, "Line 1 .* not a question"),
        ({"sets": "frist"}, "first"),
        ({"offset": 2}, "has 2 questions"),
        ({"strategy": "nope"}, "direct"),
        ({"judge_model": "big"}, "needs `judge`"),
        ({"judge": "agent"}, "set `right`"),
        ({"out": "qa/people.txt"}, "other than rows"),
    ],
)
def test_bad_arguments(ws, arguments, message):
    with pytest.raises(InputError, match=message):
        ws.bench_questions(**{"path": "qa"} | arguments)


def test_bench_points_to_it(ws):
    with pytest.raises(InputError, match="rlm bench questions qa"):
        ws.bench(data="qa")
