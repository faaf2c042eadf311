import re
from itertools import permutations

import pytest
from support.fakes import Raw, asker, chat, filler, finder, text_of

from rlm_core import InputError, TooLongError, count_tokens

FACT = "The harbour master keeps the spare key under the blue anchor."
WHERE = "Where does the harbour master keep the spare key?"


@pytest.fixture
def book(project):
    (project / "book.txt").write_text(f"{filler(1200)}{FACT}\n{filler(800)}")
    return "book.txt"


def cited(reply):
    return [(c["source"], c["line"], c["quote"]) for c in reply["citations"]]


def test_a_fact_takes_two_short_calls_and_is_cited(ws, ollama, book, store):
    ollama.respond = asker(finder("anchor"), subject="spare key")
    reply = ws.ask(WHERE, path=book)
    assert (reply["status"], reply["strategy"], reply["answer"]) == ("completed", "search", FACT)
    assert cited(reply) == [("book.txt", 1201, FACT.rstrip("."))]
    assert (reply["usage"]["calls"], reply["usage"]["input_tokens"] < 2000) == (2, True)
    covered = reply["coverage"]
    assert 0 < covered["read"] == covered["total"] - covered["skipped"] < 5000
    assert "Every place that names 'spare key' was read" in reply["note"]
    assert len(list((store / "texts").iterdir())) == 1  # The cached copy, and none of the job's.


def test_a_small_text_is_read_at_once(rlm, ollama):
    ollama.script("Under the blue anchor.")
    done = rlm("ask", WHERE, stdin=f"Hello.\n{FACT}\n")
    assert f"stdin:2: {FACT}" in done.stdout
    assert "completed · direct" in done.stdout


@pytest.mark.parametrize("strategy", ["auto", "scan"])
def test_a_word_on_line_one_of_five_windows_is_found(ws, ollama, strategy):
    ollama.respond = asker(finder("OTTER"))
    ws.load("t", "Say OTTER-7 to get in.\n" + filler(1500))
    reply = ws.ask("What is the password?", "t", strategy=strategy)
    assert cited(reply) == [("t", 1, "Say OTTER-7 to get in.")]
    assert reply["coverage"]["read"] == reply["coverage"]["total"]
    assert max(map(count_tokens, ollama.prompts)) < ollama.window


def test_direct_refuses_what_does_not_fit(ws, ollama, book):
    with pytest.raises(TooLongError, match="4,096"):
        ws.ask(WHERE, path=book, strategy="direct")


@pytest.mark.parametrize(
    ("kind", "strategy"),
    [("fact", "search"), ("chain", "search"), ("every", "scan"), ("whole", "scan")],
)
@pytest.mark.parametrize(
    "question",
    [WHERE, "Count the main keys of the county.", "Wo liegt der spare key?", "备用 key 在哪里"],
)
def test_the_plan_and_not_the_wording_decides_the_route(ws, ollama, book, question, kind, strategy):
    ollama.respond = asker(finder("anchor"), kind, "anchor", ["spare key"])
    reply = ws.ask(question, path=book)
    assert (reply["status"], reply["strategy"]) == ("completed", strategy)
    assert (reply["coverage"]["skipped"] == 0) == (strategy == "scan")


def test_a_search_that_was_asked_for_does_not_pass_off_a_count(ws, ollama, book):
    ollama.respond = asker(finder("anchor"), "computation")
    assert ws.ask("How many anchors?", path=book, strategy="search")["status"] == "partial"


def test_notes_are_reduced_as_a_tree_that_loses_none(ws, ollama):
    def count(prompt):
        text = text_of(prompt)
        total = sum(map(int, re.findall(r"total (\d+)", text))) or text.count("Entry")
        return f"total {total}" + " and so on" * 60

    ollama.respond = count
    ws.load("t", filler(3000))
    reply = ws.ask("How many entries?", "t", strategy="scan", options={"chunk_tokens": 400})
    assert reply["answer"].startswith("total 3000 ")
    assert sum("Note 1:" in prompt for prompt in ollama.prompts) > 2


def test_a_failed_chunk_makes_the_answer_partial(rlm, ollama, book):
    ollama.respond = lambda prompt: (
        chat("")
        if "Entry 900:" in prompt and "Entry 1:" not in prompt
        else finder("anchor")(prompt)
    )
    reply = rlm.json("ask", WHERE, "--strategy", "scan", book, status=3)
    covered = reply["coverage"]
    assert (reply["status"], reply["answer"]) == ("partial", FACT)
    assert 0 < covered["failed"] == covered["total"] - covered["read"]


def test_notes_survive_a_failure_to_combine_them(ws, ollama, book):
    ollama.respond = lambda prompt: Raw(403) if "Note 1:" in prompt else text_of(prompt)[:12]
    reply = ws.ask("Summarize.", path=book, strategy="scan")
    assert reply["status"] == "partial"
    reads = [text_of(prompt)[:12] for prompt in ollama.prompts if "Note 1:" not in prompt]
    assert set(reply["answer"].split("\n\n")) == {text.strip() for text in reads}


def test_invented_quotes_are_never_citations(ws, ollama):
    ws.load("t", "It’s on port 8080, said\nthe   admin.\nThe end.\n")
    ollama.script(
        'See "It\'s on port 8080, said the admin" and "It’s on port 80" and "the moon is cheese".'
    )
    reply = ws.ask("Which port?", "t")
    assert cited(reply) == [("t", 1, "It’s on port 8080, said\nthe   admin")]
    assert reply["unverified_quotes"] == ["It’s on port 80", "the moon is cheese"]


def test_an_invented_answer_has_no_citation_and_says_so(ws, ollama):
    ws.load("t", FACT)
    ollama.script("The harbour master keeps the spare key in Paris.")
    reply = ws.ask(WHERE, "t")
    assert reply["citations"] == []
    assert "No supporting citation" in reply["note"]


def test_citations_resolve_through_a_filter(ws, ollama, book, project):
    (project / "other.txt").write_text("A spare tyre.")
    ollama.respond = asker(finder("anchor"))
    ws.load("t", path=["other.txt", book])
    ws.filter("t", "few", "spare|Entry 7:")
    assert cited(ws.ask(WHERE, "few")) == [("book.txt", 1201, FACT)]
    assert "[other.txt]\nA spare tyre.\n[book.txt]\nEntry 7" in ollama.prompts[0]


SCHEMA = {"type": "object", "properties": {"place": {"type": "string"}}, "required": ["place"]}


@pytest.mark.parametrize(
    ("replies", "answer"),
    [
        (['```json\n{"place": "anchor"}\n```'], {"place": "anchor"}),
        (['{"place": 1}', '{"place": "anchor"}'], {"place": "anchor"}),
        ([chat('{"place": "anchor"} and so', done_reason="length")], {"place": "anchor"}),
        ([chat('{"place": "anch', done_reason="length")], None),
    ],
)
def test_a_schema_is_enforced_with_repair(ws, ollama, replies, answer):
    ws.load("t", FACT)
    ollama.script(FACT, *replies)
    reply = ws.ask(WHERE, "t", schema=SCHEMA)
    assert (reply["answer"], reply["status"]) == (answer, "completed" if answer else "partial")


def test_without_a_model_it_shows_evidence(rlm, book):
    done = rlm("ask", WHERE, book)
    assert f"book.txt:1201: {FACT}" in done.stdout
    assert "not an answer" in done.stdout
    assert "ollama pull" in done.stdout
    reply = rlm.json("ask", WHERE, book)
    assert (reply["status"], reply["answer"], reply["coverage"]["read"]) == ("evidence", None, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"path": "book.txt", "context_name": "t"}, "exactly one"),
        ({"path": "book.txt", "strategy": "nope"}, "direct"),
        ({"path": "book.txt", "schema": {"type": "thing"}}, "JSON Schema"),
        ({"context_name": "t"}, "empty"),
    ],
)
def test_bad_questions_leave_nothing_behind(ws, book, store, arguments, message):
    ws.load("t", " \n")
    with pytest.raises(InputError, match=message):
        ws.ask(WHERE, **arguments)
    assert ws.job()["jobs"] == []
    assert len(list((store / "texts").iterdir())) == 1


@pytest.mark.parametrize(
    "reply",
    [
        "The text does not give a date. The meeting is in Oslo.",
        'The log does not contain errors, only this: "The meeting is in Oslo."',
    ],
)
def test_a_finding_after_a_denial_is_kept(ws, ollama, reply):
    ws.load("t", "The meeting is in Oslo.")
    ollama.script(reply, "It has no parrot. NOT IN TEXT")
    assert ws.ask("Where?", "t")["answer"] == reply
    assert ws.ask("Which parrot?", "t")["answer"] is None


def test_a_search_among_equals_settles_nothing(ws, ollama):
    ws.load("t", "".join(f"The crossing took {100 + n % 50} minutes.\n" for n in range(3000)))
    ollama.respond = asker(finder("149"), subject="crossing")
    reply = ws.ask("What was the time of the crossing?", "t", strategy="search")
    assert reply["status"] == ws.job()["jobs"][0]["status"] == "partial"
    assert "other places name 'crossing'" in reply["note"]


@pytest.mark.parametrize(
    ("text", "question", "reply", "lines", "unverified"),
    [
        (
            "An old footman and two boys.\nHi.\nHo.\nHa.\nNatasha ran.",
            "How old is Natasha?",
            "Natasha is two.",
            [],
            None,
        ),
        (
            "Alice Smith was paid 500 on Monday.",
            "Pay?",
            "Alice Smith was paid 900 on Monday.",
            [],
            None,
        ),
        ("name,salary\nAlice,100\nBob,200\nCy,300", "Alice's salary?", "200", [], None),
        ("name,salary\nAlice,100\nBob,200\nCy,300", "Alice's salary?", "100", [2], None),
        ("The build uses clang.", "Does the build use clang?", "Yes, it uses clang.", [1], None),
        (
            "[dev]\ntimeout = thirty\n\n\n\n[prod]\ntimeout = thirty",
            "In prod?",
            '"timeout = thirty"',
            [7],
            None,
        ),
        ("The price of tea is 12.50", "Tea?", '"price of tea is 12"', [], ["price of tea is 12"]),
        (
            "So the build uses clang.",
            "gcc or clang for the build to use?",
            "The build uses clang.",
            [1],
            None,
        ),
        ("so the moon is full", "Moon?", '"The moon is full"', [1], None),
        ("host db1, port 5432", "Where?", 'It is "db1" and then it comes to "5432".', None, None),
    ],
)
def test_citations_bear_out_the_claim(ws, ollama, text, question, reply, lines, unverified):
    ws.load("t", text)
    ollama.script(reply)
    result = ws.ask(question, "t")
    assert lines in (None, [citation["line"] for citation in result["citations"]])
    assert result.get("unverified_quotes") == unverified


def test_a_summary_cites_all_over_the_text(ws, ollama):
    ws.load("t", filler(9000))
    ollama.respond = lambda p: (
        "Little happens." if "Note 1:" in p else f'"{text_of(p).splitlines()[0]}"'
    )
    assert (
        max(
            citation["line"] for citation in ws.ask("Summarize.", "t", strategy="scan")["citations"]
        )
        > 7000
    )


CHAIN = ["The lighthouse is kept by Ingrid Solheim.", "Ingrid Solheim drives a green Volvo."]
WHICH_CAR = "Which car belongs to the keeper of the lighthouse?"


def follower(prompt):
    known = [f'"{fact}"' for fact in CHAIN if fact in prompt]
    if CHAIN[0] not in prompt:
        return "NOT IN TEXT"
    return (
        f"A green Volvo. {' '.join(known)}" if known[1:] else f"{known[0]}\nLOOK UP: Ingrid Solheim"
    )


@pytest.mark.parametrize(("strategy", "most_calls"), [("auto", 4), ("scan", 30)])
def test_a_fact_that_leads_to_another_is_followed(ws, ollama, strategy, most_calls):
    ollama.respond = asker(follower, "chain")
    ws.load("t", f"{filler(300)}{CHAIN[1]}\n{filler(900)}{CHAIN[0]}\n{filler(300)}")
    reply = ws.ask(WHICH_CAR, "t", strategy=strategy)
    assert (reply["status"], reply["answer"][:14]) == ("completed", "A green Volvo.")
    assert {line for _, line, _ in cited(reply)} == {301, 1202}
    assert reply["usage"]["calls"] <= most_calls


@pytest.mark.parametrize("strategy", ["search", "scan"])
def test_a_step_is_not_passed_off_as_the_answer(ws, ollama, strategy):
    ollama.respond = asker(follower, "chain")
    ws.load("t", f"{filler(900)}{CHAIN[0]}\n")
    reply = ws.ask(WHICH_CAR, "t", strategy=strategy)
    assert (reply["status"], reply["answer"]) == ("partial", f'"{CHAIN[0]}"')
    assert "only a step" in reply["note"]


def test_an_identifier_is_found_among_others_of_the_same_words(ws, ollama):
    names = ["_".join(words) for words in permutations(["max", "read", "pool", "wait", "db", "io"])]
    ws.load("t", "".join(f"{name} = {1000 + n}\n" for n, name in enumerate(names)))
    ollama.respond = asker(finder(names[500]), subject=names[500])
    reply = ws.ask(f"What is the value of {names[500]}?", "t")
    assert (reply["status"], reply["usage"]["calls"]) == ("completed", 2)
    assert cited(reply) == [("t", 501, f"{names[500]} = 1500")]


@pytest.mark.parametrize("strategy", ["direct", "scan", "search"])
@pytest.mark.parametrize("reply", ["okay", "I am sorry, I cannot help.", "Which disk is full?"])
def test_a_non_answer_is_not_cited_and_settles_no_search(ws, ollama, strategy, reply):
    ws.load("t", "Checking 'hlt' instruction... OK.\n" + filler(5) + "The disk sda is full.\n")
    ollama.respond = asker(lambda _: reply)
    result = ws.ask("Which disk is full?", "t", strategy=strategy)
    assert (result["status"] == "partial", result["citations"]) == (strategy == "search", [])


def test_without_a_model_a_log_shows_what_its_digest_finds(ws):
    lines = [f"INFO served request {n}" for n in range(500)] + ["INFO config reloaded: pool=2"]
    lines += [f"ERROR no connection after {n}ms" for n in range(200)]
    ws.load("t", "".join(f"2024-03-01 10:00:00 {line}\n" for line in lines))
    reply = ws.ask("What went wrong?", "t")
    assert reply["status"] == "evidence"
    assert [line for _, line, _ in cited(reply)][:2] == [501, 502]


def test_evidence_is_the_line_with_the_rare_words_and_not_that_with_the_most(ws):
    chatter = "What is the point in that, and what is in the box?\n\n" * 300
    lines = "Nothing stands above a daily ceiling of $10.\nWhat is the rest in here for?\n\n"
    ws.load("t", chatter + lines + chatter)
    reply = ws.ask("What is the daily ceiling in dollars?", "t", strategy="evidence")
    assert reply["citations"][0]["quote"] == "Nothing stands above a daily ceiling of $10."
