import json
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from support.fakes import Raw, filler, finder, text_of

from rlm_core import (
    ConsentError,
    InputError,
    NoModelError,
    NotFoundError,
    Workspace,
    count_tokens,
)
from rlm_plugin_bench import scoring
from rlm_plugin_bench.tasks import FAMILIES

SIMULATED = {"provider": "simulated", "window": 4096, "seeds": 1}


def written(task, folder, size=6000, seed=0):
    case = FAMILIES[task]().write(folder, size, seed)
    return case, {p.relative_to(folder): p.read_text() for p in sorted(folder.rglob("*.*"))}


def column(reply, key, strategy):
    return [row.get(key) for row in reply["rows"] if row["strategy"] == strategy]


@pytest.mark.parametrize("task", FAMILIES)
def test_cases_follow_the_seed_and_the_size(tmp_path, task):
    (case, files), (again, same), (_, other) = (
        written(task, tmp_path / name, 20_000, seed)
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert (case.question, case.truth, files) == (again.question, again.truth, same)
    assert files != other
    assert count_tokens("".join(files.values())) == pytest.approx(20_000, rel=0.05)
    assert (case.score(case.truth), case.score(""), case.score(case.question)) == (1, 0, 0)


def test_later_hops_share_no_word_with_the_question(tmp_path):
    case, files = written("hops", tmp_path)
    (last,) = (line for text in files.values() for line in text.split("\n") if case.truth in line)
    assert set(re.findall(r"\w+", last)) & set(re.findall(r"\w+", case.question)) == {"the", "of"}
    assert sum("both banks" in text for text in files.values()) >= 3


def test_no_letter_or_number_is_a_good_guess(tmp_path):
    cases = [written("code", tmp_path, 1000, seed)[0] for seed in range(200)]
    for guess in [*"ABCD", *"1234"]:
        assert 30 <= sum(case.score(guess) for case in cases) <= 70


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("1234", 1),
        ("**1,234** instances.", 1),
        ("1,234 of 6,720 records.", 1),
        ('User 5555 has 1234. "Date: 2024-01-02 || User: 7777"', 1),
        ("I saw 600, then 634.\nAnswer: 1234", 1),
        ("About 1236.", 0.5625),
        ("1233 or 1234", 0),
        ("1233-1235", 0),
        ("Answer: 1234. Or maybe 1235.", 0),
        ("Answer:\n1234\n1235\n1236", 0),
        (" ".join(map(str, range(2000))), 0),
        ("I cannot tell.", 0),
    ],
)
def test_counts(answer, score):
    assert scoring.count_score(answer, 1234, "5555") == score


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("Card arrival", 1),
        ('It is "card_arrival".', 1),
        ("card_arrival is more common than 'card'.", 1),
        ("card_arrival (7 of 12 records). All counts: card_arrival 7, card 5.", 1),
        ("card is more common than card_arrival", 0),
        ("card_arrival or card", 0),
        ("card_arrival and card (6 of 12 records).", 0),
        ("All counts: card_arrival 7, card 5.", 0),
    ],
)
def test_labels(answer, score):
    assert scoring.label_score(answer, "card_arrival", ["card", "card_arrival"]) == score


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("B", 1),
        ("b)", 1),
        ("(B) 4", 1),
        ("A function like that has four parameters.", 1),
        ("A and C are wrong. The answer is **B**.", 1),
        ("A", 0),
        ("A or B", 0),
        ("B, C", 0),
        ("(A) 2 (B) 4 (C) 1 (D) 3", 0),
        ("3 or 4", 0),
        ("The answer is B. It could be C as well.", 0),
    ],
)
def test_choices(answer, score):
    assert scoring.choice_score(answer, "B", [2, 4, 1, 3]) == score


def test_codes_names_and_pairs():
    assert scoring.code_score('Line 12 has it: "The access code is 1,234,567."', "1234567") == 1
    assert scoring.code_score("1234567, 7654321", "1234567") == 0
    assert scoring.code_score("12345678", "1234567") == 0
    assert scoring.name_score("the AVON, at Bath", "Avon", {"avon", "tay"}) == 1
    assert scoring.name_score("Avon\nTay", "Avon", {"avon", "tay"}) == 0
    users = [str(n) for n in range(3000, 3040)]
    truth = {frozenset(users[:2]), frozenset(users[2:4])}
    assert scoring.pairs_score('[["3001", "3000"]]\n- user 3002 and user 3003', truth, users) == 1
    assert scoring.pairs_score("(3000, 3001) (3001, 3000) (3004, 3005)", truth, users) == 0.5
    assert scoring.pairs_score(str(list(combinations(users, 2))), truth, users) == 0


def test_the_plain_prompt_stops_working_and_auto_does_not(ws, store):
    reply = ws.bench("all", "2k,24k", **SIMULATED)
    assert column(reply, "score", "auto") == [1] * 10
    assert column(reply, "score", "plain")[:5] == column(reply, "seen", "plain")[:5] == [1] * 5
    assert max(column(reply, "score", "plain")[5:]) < 0.3
    assert all(0.1 < seen < 0.12 for seen in column(reply, "seen", "plain")[5:])
    assert column(reply, "calls", "plain") == [1] * 10
    assert all(row["simulated"] for row in reply["rows"])
    assert (ws.list()["contexts"], ws.job()["jobs"]) == ([], [])


def test_every_kind_of_count_is_tallied(ws):
    reply = ws.bench("oolong", "6k", **SIMULATED | {"seeds": 4})
    assert column(reply, "answered_by", "auto") == ["sql"] * 4
    assert column(reply, "score", "auto") == [1] * 4


def test_the_table_and_the_plot_show_what_has_no_score(rlm, project):
    words = "--provider simulated --window 4096 --sizes 2k,8k --strategies direct,repl --plot p.svg"
    table = rlm("bench", *words.split()).stdout
    assert "S-NIAH-style (simulated)" in table
    assert re.search(r"8k +direct +- .* refused\n +8k +repl +- .* not simulated", table)
    drawn = " ".join(ElementTree.parse(project / "p.svg").getroot().itertext())
    for label in ("Simulated reader", "direct: refused", "repl: not simulated", "the window"):
        assert label in drawn


def test_the_reader_is_no_provider_and_the_benchmark_no_tool(ws, mcp, project):
    ws.bench(sizes="1k", **SIMULATED)
    ws.load("t", "Text.")
    with pytest.raises(InputError, match="no provider 'simulated'"):
        ws.ask("What?", "t", provider="simulated")
    with pytest.raises(NoModelError, match="--provider simulated"):
        ws.bench()
    assert "rlm_bench" not in [tool.name for tool in mcp.tools()]


def test_a_model_is_asked_afresh_and_a_quote_asks_nothing(ws, ollama, project):
    ollama.respond = finder("access code")
    quote = ws.bench(sizes=[2000], strategies=["auto", "direct"], seeds=1, dry_run=True)
    assert (quote["status"], ollama.prompts, list(project.iterdir())) == ("dry_run", [], [])
    reply = ws.bench(sizes=[2000], strategies=["auto", "direct"], seeds=1)
    assert ollama.prompts[1] == ollama.prompts[2]
    assert [row["score"] for row in reply["rows"]] == [1, 1, 1]
    assert (reply["simulated"], reply["usage"]["calls"], quote["usage"]["calls"]) == (None, 3, 3)


def test_the_plain_prompt_shrinks_for_a_server_that_counts_more(ws, ollama):
    too_long = Raw(400, {"error": "the input length exceeds the context length"})
    ollama.script(too_long, "None.")
    seen = ws.bench(sizes="8k", strategies="plain", seeds=1)["rows"][0]["seen"]
    assert len(text_of(ollama.prompts[1])) < len(text_of(ollama.prompts[0]))
    assert 0.2 < seen < 0.3


def test_one_budget_covers_it_all_and_a_second_run_carries_on(ws, ollama, project):
    how = {"sizes": "2k", "seeds": 3, "out": "rows.jsonl"}
    assert not ws.bench(**how, budget={"calls": 4}, dry_run=True)["within_budget"]
    reply = ws.bench(**how, budget={"calls": 4})
    assert (reply["status"], len(ollama.prompts)) == ("partial", 4)
    assert [(row["status"], row["score"]) for row in reply["rows"][4:]] == [
        ("over_budget", None)
    ] * 2
    assert reply["rows"][-1]["note"].endswith("the same `--out`.")
    with (project / "rows.jsonl").open("a") as file:
        file.write('{"task": "nee')
    assert (ws.bench(**how)["status"], len(ollama.prompts)) == ("completed", 6)
    assert (
        len([json.loads(line) for line in (project / "rows.jsonl").read_text().splitlines()]) == 8
    )


def test_an_interruption_keeps_the_rows(ws, project):
    def stop(progress):
        if progress["done"]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="--out rows"):
        ws.call("bench", SIMULATED | {"sizes": "1k,2k", "out": "rows"}, on_progress=stop)
    assert len((project / "rows").read_text().splitlines()) == 2


def test_a_failure_is_no_zero(ws, ollama):
    ollama.script(Raw(403))
    reply = ws.bench(sizes="2k", seeds=1)
    assert [(e["score"], e["statuses"]) for e in reply["summary"]] == [(None, {"failed": 1})] * 2


@pytest.mark.parametrize("limit", ["daily_tokens", "max_tokens"])
def test_consent_and_the_users_ceilings_hold(ollama, limit):
    ollama.models[0]["remote_host"] = "https://ollama.com"
    how = {"provider": "ollama", "model": "gemma3:4b", "sizes": "2k", "seeds": 4}
    with Workspace(allow_network=False) as ws, pytest.raises(ConsentError):
        ws.bench(**how)
    assert ollama.prompts == []
    with Workspace(prices={}, **{limit: 9000}) as ws:
        reply = ws.bench(**how)
    assert reply["rows"][-1]["status"] == "over_budget"
    assert 2000 < reply["usage"]["input_tokens"] < 9000


CODE = "".join(
    f"def inner{n}({', '.join('abcd'[: n % 4 + 1])}):\n    return a\n\n\n"
    f"def outer{n}(*rest):\n    return inner{n}(*rest)\n\n\n"
    for n in range(4)
)


@pytest.mark.parametrize(
    ("task", "name", "content", "sign"),
    [
        ("needle", "book.txt", filler(50).replace("\n", "\r\n").encode("utf-16"), "access code"),
        ("hops", "notes/a.txt", filler(50).encode(), "river"),
        (
            "pairs",
            "t.label",
            b"LOC:city Where ?\nHUM:ind Who is Zo\xeb ?\nNUM:date When ?\n",
            "person",
        ),
        (
            "oolong",
            "t.csv",
            b'\xef\xbb\xbflabel,text\r\nup,"Good,\nreally"\r\ndown,Bad\r\nFlat,So-so\r\n',
            "flat",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_real_data(ws, project, task, name, content, sign):
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_bytes(content)
    row = ws.bench(task, "6k", data=name.partition("/")[0], **SIMULATED)["rows"][1]
    assert (row["score"], sign in row["question"]) == (1, True)


def test_a_real_tree_is_not_stretched(ws, project):
    (project / "src").mkdir()
    for n in range(20):
        (project / "src" / f"m{n}.py").write_text(CODE.replace("er", f"er{n}_"))
    (project / "src" / "broken.py").write_text("def (")
    reply = ws.bench("code", "2k,1M", data="src", **SIMULATED)
    assert [(r["status"], r["score"]) for r in reply["rows"][1:3]] == [
        ("completed", 1),
        ("no_data", None),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": "nedle"}, "needle"),
        ({"strategies": "nope"}, "scan"),
        ({"sizes": "8 thousand"}, "8k"),
        ({"sizes": ""}, "at least one"),
        ({"seeds": 0}, "seeds"),
        ({"budget": {"money": 1}}, "cost"),
        ({"plot": "plot.png"}, "svg"),
        ({"provider": "mock"}, "window"),
        ({"out": "notes.txt"}, "other than rows"),
        ({"out": "no/rows"}, "Cannot write"),
        ({"tasks": "oolong", "data": "notes.txt"}, "labels"),
        ({"data": "missing.txt"}, "no file"),
    ],
)
def test_bad_arguments_change_nothing(ws, project, arguments, message):
    (project / "notes.txt").write_text("Mine.")
    with pytest.raises((InputError, NotFoundError), match=message):
        ws.bench(**SIMULATED | arguments)
    assert [(p.name, p.read_text()) for p in project.iterdir()] == [("notes.txt", "Mine.")]
