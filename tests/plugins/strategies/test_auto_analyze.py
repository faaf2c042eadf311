import random

import pytest
from support.fakes import Raw, asker, filler, finder, text_of

from rlm_core import BudgetError, InputError

ERROR = "2024-05-01 12:00:00 ERROR disk controller reset on node-7"


def log(count):
    return [
        f"2024-05-01 {n // 3600:02}:{n // 60 % 60:02}:{n % 60:02} INFO served request {n}"
        for n in range(count)
    ]


def test_one_error_in_fifty_thousand_lines_is_found(mcp, ollama):
    lines = log(50_000)
    lines[43_200] = ERROR
    ollama.window, ollama.respond = 32_768, finder("ERROR")
    pages = mcp.pages("auto_analyze", name="app", content="\n".join(lines), goal="find_bugs")
    reply = pages[0]
    assert (reply["status"], reply["detected_type"], reply["sampled"]) == (
        "completed",
        "log",
        False,
    )
    assert reply["chunk_count"] == reply["chunks_analyzed"] == reply["successful"] > 20
    assert (reply["answer"], reply["citations"][0]["line"]) == (ERROR, 43_201)
    (found,) = [row for page in pages for row in page["results"] if row["response"] == ERROR]
    assert ERROR in mcp.text("get_chunk", name="app", chunk_index=found["chunk_index"])


@pytest.mark.parametrize(
    ("file", "text", "goal", "kind", "asked"),
    [
        ("a.py", "def f(x):\n    return eval(x)\n", "security_audit", "code", "injection"),
        ("a.csv", "id,name\n1,x\n2,y\n", "extract_structure", "table", "fields"),
        ("a.txt", "Once upon a time.\n", "summarize", "text", "main points"),
        ("a.txt", "Once upon a time.\n", "answer: When was it?", "text", "Question: When was it?"),
    ],
)
def test_the_prompt_suits_the_goal_and_the_type(ws, ollama, project, file, text, goal, kind, asked):
    (project / file).write_text(text)
    assert ws.auto_analyze("t", path=file, goal=goal)["detected_type"] == kind
    assert asked in ollama.prompts[0]


def test_a_bad_goal_or_a_quote_leaves_the_context_alone(ws, ollama):
    ws.load("t", "old")
    for goal in ("nope", "answer:"):
        with pytest.raises(InputError, match="find_bugs"):
            ws.auto_analyze("t", "new", goal=goal)
    assert ws.auto_analyze("t", "new", dry_run=True)["calls"] == 1
    assert ws.auto_analyze("t")["status"] == "completed"
    assert list(map(text_of, ollama.prompts)) == ["old"]


def test_every_chunk_of_a_table_has_its_header(ws, ollama):
    ws.auto_analyze("t", "id;city\n" + "".join(f"{n};Zürich\n" for n in range(3000)))
    reads = [text_of(prompt) for prompt in ollama.prompts if "Note 1:" not in prompt]
    assert len(reads) > 3
    assert all(text.startswith("id;city\n") for text in reads)


def test_an_insertion_near_the_top_redoes_few_calls(ws, ollama):
    dice = random.Random(3)
    words = [f"{'abcdefghij'[n % 10] * 2}{'klmnopqrst'[n // 10]}er" for n in range(100)]
    lines = [" ".join(dice.choices(words, k=14)) + "\n" for _ in range(30_000)]
    ollama.respond = lambda prompt: text_of(prompt)[-500:]
    first = ws.auto_analyze("t", "".join(lines))["usage"]["calls"]
    lines.insert(5, "A new line.\n")
    assert 0 < ws.auto_analyze("t", "".join(lines))["usage"]["calls"] <= first * 0.05


def test_ask_reads_the_digest_of_a_log(ws, ollama):
    lines = log(20_000)
    lines[12_000] = ERROR
    ollama.respond = asker(finder("ERROR"), "whole")
    ws.load("t", "\n".join(lines))
    reply = ws.ask("What went wrong?", "t")
    assert (reply["strategy"], reply["usage"]["calls"]) == ("digest", 2)
    assert [(each["line"], each["quote"]) for each in reply["citations"]] == [(12_001, ERROR)]
    assert reply["coverage"] == {
        "total": 2,
        "read": 2,
        "failed": 0,
        "skipped": 0,
        "unit": "templates",
    }
    assert "19,999" in ollama.prompts[1]
    ws.load("t", filler(1000))
    assert ws.ask("What went wrong?", "t")["strategy"] == "scan"


def test_a_question_about_one_event_is_not_answered_from_the_digest(ws, ollama):
    ws.load(
        "t",
        "".join(
            f"2024-05-01 10:00:00 ERROR order {n} failed with code {n * 7}\n" for n in range(3000)
        ),
    )
    ollama.respond = asker(finder("order 1900 "), subject="order 1900")
    assert ws.ask("Why did order 1900 fail?", "t")["citations"][0]["line"] == 1901


def test_a_refusal_leaves_the_context_alone(ws, ollama):
    ws.load("t", "precious")
    with pytest.raises(InputError, match="empty"):
        ws.auto_analyze("t", "")
    with pytest.raises(BudgetError):
        ws.auto_analyze("t", filler(2000), budget={"calls": 1})
    assert ws.slice("t")["text"] == "precious"


def test_a_large_partial_result_is_paged_and_resumes(mcp, ollama):
    ollama.respond = lambda prompt: Raw(403) if "Note 1:" in prompt else text_of(prompt)[:1500]
    pages = mcp.pages("auto_analyze", name="t", content=filler(5000))
    assert (pages[0]["status"], pages[0]["on_later_pages"]) == ("partial", ["results"])
    assert sum(len(page.get("results", ())) for page in pages) == pages[0]["chunk_count"]
    assert len("".join(page.get("answer", "") for page in pages)) > 1400 * pages[0]["chunk_count"]
    ollama.respond = lambda prompt: "All quiet."
    assert mcp("job", job_id=pages[0]["job_id"], action="resume")["answer"] == "All quiet."
