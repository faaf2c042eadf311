import base64
import hashlib
import json
import os
import re
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from support.fakes import HANG, Raw, filler, finder
from support.interfaces import until

from rlm_core import AccessError, InputError, NotFoundError, StoreError, Workspace
from rlm_core.store.calls import CallRecord
from rlm_plugin_trace.ranges import union, without

TIMES = "\N{MULTIPLICATION SIGN}"
SUMS = "calls", "cached", "failed", "input_tokens", "output_tokens", "cost"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.source = Path(path).read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += f"{data}\n"

    def all(self, tag, name=None):
        return [a for t, a in self.elements if t == tag and name in (None, a.get("class"))]

    def marks(self, name):
        """Where the strip has that colour, in percent."""
        found = [mark for mark in self.all("rect", name) if "y" not in mark]
        return [(float(m["x"][:-1]), float(m["x"][:-1]) + float(m["width"][:-1])) for m in found]


def page_of(ws):
    return Page(ws.trace(html="trace.html")["html"])


def cell(code):
    return f"```python\n{code}\n```"


def shape(nodes, parent=0):
    """The tree by names: a leaf is its name, and a branch is {name: children}."""
    named = [(n.get("step", n["kind"]), n) for n in nodes if n["parent"] == parent]
    return [
        "reply" if n["kind"] == "call" and name == "turn" else {name: below} if below else name
        for name, n in named
        for below in [shape(nodes, n["id"])]
    ]


@pytest.fixture
def text(ws):
    ws.load("t", filler(40))
    ws.chunk("t", size=1)


@pytest.fixture
def deep_loop(ollama, text):
    ollama.script(
        cell("print(totl)"),
        cell("print(llm_query(context[:400]), rlm_query('Who?'))"),
        "A summary.",
        cell("submit(rlm_query('When?'))"),
        cell("submit('March')"),
        cell("submit('In March.', quotes=['Entry 7: nothing'])"),
    )
    with Workspace(prices={"gemma3:4b": {"input": 1, "output": 1000}}) as paid:
        return paid.ask("What happened?", "t", strategy="repl", budget={"depth": 2, "cost": 5})


def test_a_loop_is_a_tree_whose_branches_add_up(ws, rlm, deep_loop):
    nodes = [json.loads(line) for line in rlm("trace", "--jsonl").stdout.splitlines()]
    assert nodes == ws.trace(deep_loop["job_id"])["nodes"]
    deepest = {"loop": [{"turn": ["reply", "code"]}]}
    child = {"loop": [{"turn": ["reply", {"code": [deepest]}]}]}
    assert shape(nodes) == [
        {"turn": ["reply", "code"]},
        {"turn": ["reply", {"code": ["llm_query", child]}]},
        {"turn": ["reply", "code"]},
    ]
    for key in ("calls", "input_tokens", "output_tokens", "cost"):
        assert nodes[0][key] == pytest.approx(deep_loop["usage"][key]) != 0
    for node in nodes:
        below = [other for other in nodes if other["parent"] == node["id"]]
        for key in SUMS if below else ():
            assert node[key] == pytest.approx(sum(other[key] for other in below))
        for other in below:
            assert node["id"] < other["id"]
            assert node["start"] <= other["start"] <= other["end"] <= node["end"]


def test_a_loop_in_the_terminal_and_on_a_page(ws, rlm, deep_loop):
    shown, page = rlm("trace").stdout, page_of(ws)
    assert re.search(r"\n├─ turn 2 · 4 calls · [\d,]+ in, 20 out · \$0\.02\d · ", shown)
    assert re.search(r"code · .* · failed\n.*> print\(totl\)\n.*→ NameError", shown)
    for words in (
        "What happened?",
        "In March.",
        "completed",
        "child loop 2 (depth 2)",
        "A summary.",
    ):
        assert words in shown
        assert words in page.text
    assert "depth 2 turns" in page.text
    links = {link["href"][1:] for link in page.all("a")}
    assert links
    assert links <= {element.get("id") for element in page.all("div")}
    assert page.marks("read") == [(0, pytest.approx(40_000 / len(filler(40)), abs=0.3))]


def test_many_calls_take_a_line_that_shows_failures_and_cache_hits(ws, rlm, ollama, text):
    ws.sub_query_batch("q", "t", list(range(10)))
    ollama.respond = lambda prompt: "" if "Entry 30:" in prompt else "ok"
    ws.sub_query_batch("q", "t", list(range(20)) + list(range(30, 40)))
    *_, job, calls, failures = rlm("trace").stdout.splitlines()
    assert " · partial · 24 calls · " in job
    assert re.fullmatch(f"└─ read {TIMES} 34 · 24 calls · .* · 5 failed tries · 10 cached", calls)
    assert failures.strip() == "! 5 bad_reply: chunk 30"
    page = page_of(ws)
    assert [x for mark in page.marks("read") for x in mark] == pytest.approx(
        [0, 50, 77.5, 100], abs=0.6
    )
    assert page.marks("failed") == [pytest.approx((75, 77.5), abs=0.6)]


def test_text_that_was_read_at_the_second_try_is_not_marked_as_failed(ws, ollama, text):
    ollama.script(Raw(503), "ok")
    ws.sub_query("q", "t")
    job = ws.trace()["nodes"][0]
    assert (job["failed"], job["answer"], job["unanswered"]) == (1, "ok", [])
    assert job["read"] == [[0, job["size"]]]


def test_calls_at_once_share_their_time(ws, ollama, text):
    def together(prompt):
        until(lambda: len(ollama.prompts) == 4)
        return "ok"

    ollama.respond = together
    ws.sub_query_batch("q", "t", [0, 1, 2, 3], concurrency=4)
    job, *calls = ws.trace()["nodes"]
    assert max(call["seconds"] for call in calls) <= job["seconds"] + 0.001
    assert job["seconds"] == pytest.approx(job["end"] - job["start"], abs=0.005)


def test_an_unknown_price_is_not_zero(rlm, ollama, text):
    ollama.models = [{"name": "mystery:cloud", "remote_host": "cloud"}]
    rlm("sub-query", "q", "t", "--provider", "ollama", "--model", "mystery:cloud")
    assert rlm.json("trace")["nodes"][0]["cost"] is None
    assert rlm("trace").stdout.count("cost unknown") == 2


@pytest.mark.parametrize("kind", ["scan", "analysis"])
def test_the_strip_has_the_documents_of_an_input_that_is_gone(ws, ollama, project, kind):
    for name, start in ("a.txt", 1000), ("b.txt", 2000):
        (project / name).write_text(filler(400, start))
    ollama.respond = finder("Entry [12]007:")
    if kind == "scan":
        ws.ask("Which?", path="*.txt", strategy="scan")
    else:
        ws.auto_analyze("both", path="*.txt", goal="answer:Which?")
    assert set(shape(ws.trace()["nodes"])) == {"read", "combine"}
    page = page_of(ws)
    assert page.marks("read") == [(0, 100)]
    assert {edge["x1"] for edge in page.all("line", "edge")} == {"50.00%"}
    assert re.search(r"2 documents\n.*a.txt\n[\d,]+\n100%\nb.txt\n", page.text, re.DOTALL)


def test_exec_shows_its_code_and_sums_up_many_child_loops(ws, rlm, ollama, text):
    ollama.script("first", cell("submit('x')"))
    code = "result = llm_query('Hi') + ''.join(rlm_query(f'Q{n}') for n in range(7))"
    ws.exec(code, "t")
    assert shape(ws.trace()["nodes"]) == [
        "llm_query",
        *[{"loop": [{"turn": ["reply", "code"]}]}] * 7,
    ]
    shown = rlm("trace").stdout
    assert shown.startswith(f"Question: {code}\nAnswer: firstxxxxxxx\n")
    assert f"child loop {TIMES} 7 · 7 calls" in shown
    assert "6 more" in shown
    assert len(page_of(ws).all("details", "loop-row")) == 7


def test_a_loop_that_runs_dies_and_is_resumed(ws, rlm, ollama, text):
    ollama.script(cell("print(1)"), cell("print(llm_query('a'), llm_query('b'))"), "A", HANG)
    begun = [{"turn": ["reply", "code"]}, {"turn": ["reply", {"code": ["llm_query"] * 2}]}]
    with rlm.start("ask", "Q?", "-c", "t", "--strategy", "repl") as process:
        until(lambda: len(ollama.prompts) == 4)
        running = ws.trace()["nodes"]
        process.kill()
        process.communicate()
    assert (running[0]["status"], shape(running)) == ("running", begun)
    for view in (rlm("trace").stdout, page_of(ws).text):
        assert "process died" in view
        assert "unfinished" in view
    ollama.script("B", cell("submit('done')"))
    ws.job(running[0]["job_id"], "resume")
    nodes = ws.trace()["nodes"]
    again = [begun[0], {"turn": ["reply", {"code": ["llm_query"] * 2}]}, begun[0]]
    assert shape(nodes) == [{"attempt": begun}, {"attempt": again}]
    assert (nodes[0]["answer"], nodes[0]["calls"], nodes[0]["cached"]) == ("done", 6, 3)


def test_a_job_without_calls(ws, rlm, text):
    ws.ask("Entry 7?", "t")
    assert re.search("· evidence · .*\n└─ no calls to a model", rlm("trace").stdout)
    assert "no calls to a model" in page_of(ws).text


def test_thousands_of_calls_and_a_night_between_them(ws, rlm, ollama, text, monkeypatch):
    job_id = ws.sub_query("q", "t")["job_id"]
    calls, now = ws.runtime.store.calls, time.time()
    with monkeypatch.context() as patch:
        for n in range(4000):
            patch.setattr(time, "time", lambda n=n: now + n / 8 + 36_000 * (n >= 2000))
            outcome = "rate_limited" if n == 777 else "ok"
            calls.record(CallRecord(job_id, "", "m", {"chunk_index": n}, outcome, seconds=0.25))
    shown = rlm("trace", job_id).stdout
    assert len(shown.splitlines()) < 12
    assert "! 1 rate_limited: chunk 777" in shown
    page = page_of(ws)
    assert len(page.all("details", "call-row")) == 4001
    assert len(page.all("rect", "call")) < 1000
    assert len(page.all("rect", "failed")) == len(page.all("line", "pause")) == 1


def test_text_stays_text(ws, rlm, ollama, project):
    odd = "</pre></title><b id=x>\"'&amp; [red]\x1b[2J\u202e\x85"
    shown = odd.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e").removesuffix("\x85")
    name = "<u>a.txt" if os.name == "posix" else "a&amp;.txt"
    (project / name).write_text(f"{odd}\n", "utf-8")
    code = f"# {odd}\nprint(context, map_chunks('?'))\nsubmit(context, quotes=['[red]'])"
    ollama.script(cell(code), f"{odd}\n└─ turn 9")
    ws.ask(odd, path=name, strategy="repl")
    tree, page = rlm("trace").stdout, page_of(ws)
    for view in (tree, page.text):
        assert view.count(shown) >= 5
        assert name in view
        assert not re.search("[\x1b\u202e\x85]", view)
    assert "\n└─ turn 9" not in tree
    assert json.loads(rlm("trace", "--jsonl").stdout.splitlines()[0])["question"] == odd
    assert not page.all("u")
    assert not any(attributes.get("id") == "x" for _, attributes in page.elements)


def test_the_page_needs_and_allows_nothing_but_its_style(ws, deep_loop):
    page = page_of(ws)
    style = re.search("<style>(.*)</style>", page.source, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    (policy,) = (m["content"] for m in page.all("meta") if "http-equiv" in m)
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not re.search(r"<script|<link|url\(|@import|https?:| src=| style=", page.source)


def test_only_a_trace_page_is_overwritten(ws, rlm, ollama, text, project):
    ws.sub_query("first", "t")
    assert rlm("trace", "--html", "trace.html").stdout.startswith("Wrote ")
    ws.sub_query("second", "t")
    assert "second" in page_of(ws).text
    assert os.name != "posix" or (project / "trace.html").stat().st_mode & 0o777 == 0o600
    (project / "mine.html").write_text("<!DOCTYPE html>")
    for taken in ("mine.html", "."):
        with pytest.raises(InputError, match="not a trace page"):
            ws.trace(html=taken)
    with pytest.raises(StoreError, match="Cannot write"):
        ws.trace(html="missing/trace.html")
    with Workspace(confined=True) as confined, pytest.raises(AccessError):
        confined.trace(html="../outside.html")
    assert (project / "mine.html").read_text() == "<!DOCTYPE html>"
    assert sorted(path.name for path in project.iterdir()) == ["mine.html", "trace.html"]


def test_a_missing_job_is_named(ws):
    with pytest.raises(NotFoundError, match="no jobs yet"):
        ws.trace()
    with pytest.raises(NotFoundError, match="no job 'nope'"):
        ws.trace("nope")


RANGES = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)).map(sorted).map(tuple))


@given(RANGES, RANGES)
def test_ranges_subtract_as_sets_do(some, holes):
    def points(ranges):
        return {point for start, end in ranges for point in range(start, end)}

    assert points(without(union(some), union(holes))) == points(some) - points(holes)
