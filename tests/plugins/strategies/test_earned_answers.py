"""What it takes for an answer to be `completed`, with a model that reads perfectly what it is shown."""

import json
import re

import pytest
from support.fakes import HANG, asker, filler, finder, text_of

from rlm_core import InputError

STATUS = "What is the current status of the Acme contract?"


def last_line_with(word):
    return lambda prompt: [*re.findall(rf"(?m)^.*{word}.*$", text_of(prompt)), "NOT IN TEXT"][-2:][
        0
    ]


def labelling(judge):
    def respond(prompt):
        lines = (line.split(" ", 1) for line in text_of(prompt).split("\n"))
        return "\n".join(f"{name} {judge(line)}" for name, line in lines)

    return respond


def test_a_table_gets_sql_even_for_one_fact(ws, ollama):
    rows = (f"{n},{'Initech' if n % 300 == 0 else f'cust{n}'},100\n" for n in range(9000))
    ws.load("t", "id,customer,amount\n" + "".join(rows))
    sql = "SELECT sum(amount) AS owed FROM context WHERE customer = 'Initech'"
    ollama.respond = asker(None, sql=sql)
    reply = ws.ask("What amount does customer Initech owe?", "t")
    assert (reply["status"], reply["sql"], reply["answer"]) == (
        "completed",
        sql,
        'The rows: {"owed":3000}',
    )
    assert '"customer":"text"' in ollama.prompts[1]


def test_a_long_list_comes_from_the_query_and_not_from_the_model(ws, ollama):
    lines = (
        f"ERROR timeout for user{n}" if n % 50 == 0 else f"INFO ok req {n}" for n in range(9000)
    )
    ws.load("t", "".join(f"2024-03-01 10:00:00 {line}\n" for line in lines))
    sql = r"SELECT regexp_extract(text, 'user\d+'), source, line FROM context WHERE text LIKE '%ERROR%'"
    ollama.respond = asker(None, "every", sql=sql)
    reply = ws.ask("Name all users that had problems", "t")
    assert reply["status"] == "completed"
    assert reply["answer"].split("\n")[-180:] == [f"user{n}" for n in range(0, 9000, 50)]
    assert all("ERROR" in citation["quote"] for citation in reply["citations"] or [{}])


def test_a_judgement_is_asked_of_the_records_that_meet_the_conditions(ws, ollama):
    ws.load(
        "t",
        "".join(
            f"User {n % 40} {'wants money back' if n % 120 == 7 else 'says hello'} ({n}).\n"
            for n in range(1200)
        ),
    )
    sql = (
        "SELECT count(*) AS n FROM context WHERE ai_if(text, 'A refund?') AND text LIKE 'User 7 %'"
    )
    judge = labelling(lambda line: "yes" if "money" in line else "no")
    ollama.respond = asker(judge, "computation", sql=sql)
    reply = ws.ask("Only consider user 7. How often was a refund asked for?", "t")
    assert (reply["answer"], reply["sql"], reply["coverage"]["read"]) == (
        'The rows: {"n":10}',
        sql,
        30,
    )
    assert set(re.findall(r"(?m)^\w{3} User (\d+)", "\n".join(ollama.prompts))) == {"7"}


def test_a_wrong_query_is_mended_but_only_the_user_settles_a_doubt(ws, ollama):
    ws.load("t", "item,amount\n" + "".join(f"x{n},{n}\n" for n in range(1, 100)) + "All,4950\n")
    right = asker(None, sql="SELECT sum(amount) AS s FROM context")
    wrong = asker(None, sql="SELECT sum(price) FROM context")
    ollama.respond = lambda prompt: (right if "price" in prompt else wrong)(prompt)
    with pytest.raises(InputError, match="summary_rows"):
        ws.ask("The sum?", "t")
    assert "4950" in ws.ask("The sum?", "t", options={"summary_rows": "drop"})["answer"]


@pytest.mark.parametrize("decoys", [0, 20])
def test_a_later_line_overturns_an_earlier_one(ws, ollama, decoys):
    others = "".join(
        f"{filler(30)}The current status of the contract with Acme's rival is active.\n"
        for _ in range(decoys)
    )
    first = "The current status of the Acme contract is active.\n"
    ws.load(
        "t",
        f"{first}{others}{filler(3000)}Acme contract terminated, effective today.\n{filler(99)}",
    )
    ollama.respond = asker(last_line_with("Acme contract"), subject="Acme contract")
    reply = ws.ask(STATUS, "t")
    assert (reply["status"], reply["answer"]) == (
        "completed",
        "Acme contract terminated, effective today.",
    )


def test_a_request_for_more_is_followed_even_beside_an_answer(ws, ollama):
    ws.load("t", f"Acme signed on the day of the fair.\n{filler(2000)}The fair opened on 3 May.\n")

    def reader(prompt):
        if "3 May" in text_of(prompt):
            return '3 May. "The fair opened on 3 May"'
        return 'On the day of the fair. "Acme signed"\nLOOK UP: fair opened'

    ollama.respond = asker(reader, subject="Acme")
    reply = ws.ask("When did Acme sign?", "t", options=None)
    assert (reply["status"], reply["answer"][:5]) == ("completed", "3 May")
    ws.load("t", f"Acme signed on the day of the fair.\n{filler(2000)}")
    reply = ws.ask("When did Acme sign?", "t")
    assert (reply["status"], "would take about" in reply["note"]) == ("partial", True)


def test_an_answer_that_is_not_quoted_is_partial_and_its_citation_is_marked(ws, ollama, rlm):
    ws.load("t", f"{filler(2000)}The Acme contract ends in 2031.\n")
    plan = asker(None, subject="Acme")
    reading = json.dumps({"quotes": [], "answer": "2031", "enough": True, "look_for": []})
    ollama.respond = lambda prompt: reading if "look_for:" in prompt else plan(prompt)
    reply = ws.ask("When does the Acme contract end?", "t")
    assert (reply["status"], [(c["line"], c["inferred"]) for c in reply["citations"]]) == (
        "partial",
        [(2001, True)],
    )


@pytest.mark.parametrize(("lines", "status"), [(2000, "completed"), (30_000, "partial")])
def test_not_in_the_text_takes_a_full_reading(ws, ollama, lines, status):
    ws.load("t", filler(lines))
    ollama.respond = asker(finder("parrot"))
    reply = ws.ask("What did the parrot say today?", "t")
    assert (reply["answer"], reply["status"], reply["coverage"]["skipped"] == 0) == (
        None,
        status,
        status == "completed",
    )


def test_without_a_plan_it_searches_and_then_reads_everything(ws, ollama):
    ws.load("t", f"{filler(2000)}The key is under the anchor.\n")
    honest = asker(finder("anchor"))
    ollama.respond = lambda prompt: "Gladly!" if "Plan how" in prompt else honest(prompt)
    reply = ws.ask("Where is the key?", "t")
    assert (reply["status"], reply["strategy"], "made no plan" in reply["note"]) == (
        "completed",
        "scan",
        True,
    )


@pytest.mark.parametrize(
    ("kind", "budget"),
    [
        ("fact", {"calls": 0}),
        ("fact", {"calls": 1}),
        ("fact", {"seconds": 3}),
        ("every", {"calls": 3}),
    ],
)
def test_a_budget_that_runs_out_leaves_the_evidence(ws, ollama, kind, budget):
    ws.load("t", f"{filler(2000)}The key is under the anchor.\n")
    ollama.respond = asker((lambda _: HANG) if "seconds" in budget else finder("anchor"), kind)
    reply = ws.ask("Where is the key?", "t", budget=budget)
    assert (reply["status"], reply["failure"]["error"]) == ("partial", "budget_exceeded")
    assert reply["citations"][0]["line"] == 2001


def test_a_loop_that_only_glanced_at_the_text_settles_nothing(ws, ollama):
    ws.load("t", filler(2000))
    ollama.script("```python\nsearch('parrot')\nsubmit('The text does not say.')\n```")
    assert ws.ask("What did the parrot say?", "t", strategy="repl")["status"] == "partial"


def test_passages_are_shown_with_their_headings(ws, ollama, project):
    (project / "talk.md").write_text(
        f"# 4 May 2022\n\n{filler(200)}Jo: I joined a choir yesterday.\n{filler(200)}"
    )
    ollama.respond = asker(finder("choir"), subject="choir")
    reply = ws.ask("When did Jo join a choir?", path="talk.md")
    assert ("[4 May 2022]" in ollama.prompts[1], reply["citations"][0]["section"]) == (
        True,
        "4 May 2022",
    )


def test_a_follow_up_knows_the_earlier_questions_and_their_text(ws, ollama, project):
    (project / "t.txt").write_text("Ann keeps the key.\nAnn lives in Oslo.\n")
    ollama.script("Ann.", "In Oslo.", "No.")
    first = ws.ask("Who keeps the key?", path="t.txt")
    second = ws.ask("Where does she live?", follow_up=first["job_id"])
    ws.ask("Alone?", follow_up=second["job_id"])
    assert re.search(
        r"lives in Oslo.*the key\?\nIts answer: Ann.*In Oslo.\nQuestion: Alone",
        ollama.prompts[2],
        re.S,
    )


def test_time_that_runs_out_during_the_plan_leaves_the_evidence(ws, ollama):
    ws.load("t", f"{filler(2000)}The key is under the anchor.\n")
    ollama.script(HANG)
    reply = ws.ask("Where is the key?", "t", budget={"seconds": 3})
    assert (reply["status"], reply["citations"][0]["line"]) == ("partial", 2001)
