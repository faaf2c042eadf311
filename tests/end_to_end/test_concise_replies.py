"""Replies say what the next step needs, and little else."""

import json

import pytest

from rlm_core import Corpus, outline

BOOK = (
    "Foreword by Ann\nBOOK ONE\nCHAPTER I\nAnn\nBob\nAnn\nCHAPTER II\nBob\nBOOK TWO\nCHAPTER I\nAnn"
)


def test_matches_are_counted_by_section_and_by_source(ws, rlm, project):
    (project / "a.txt").write_text(BOOK)
    (project / "b.md").write_text("# Ann\n## One\nAnn\n## Two\n### Deep\nAnn\n# Other\nAnn\n")
    (project / "c.csv").write_text("id,name\n1,Ann\n")
    ws.load("t", path=".")
    reply = ws.search("t", "Ann", count_by="section")
    assert [(c["source"], c["lines"], c["section"], c["count"]) for c in reply["counts"]] == [
        ("a.txt", [1, 1], "", 1),
        ("a.txt", [4, 6], "BOOK ONE > CHAPTER I", 2),
        ("a.txt", [11, 11], "BOOK TWO > CHAPTER I", 1),
        ("b.md", [1, 1], "Ann", 1),
        ("b.md", [3, 3], "Ann > One", 1),
        ("b.md", [6, 6], "Ann > Two > Deep", 1),
        ("b.md", [8, 8], "Other", 1),
        ("c.csv", [2, 2], "", 1),
    ]
    parts = ws.search("t", "Ann", count_by="part", glob="*.md", limit=1)
    assert parts["counts"] == [{"source": "b.md", "section": "Ann", "count": 3, "lines": [1, 6]}]
    assert (parts["total"], "cursor" in parts) == (4, True)
    assert ws.search("t", "Ann", limit=0) == {"total": reply["total"], "matches": []}
    shown = rlm("search", "t", "Ann", "--count-by", "source").stdout
    assert shown.split() == "4 a.txt:1-11 4 b.md:1-8 1 c.csv:2-2 9 matching lines".split()


def test_no_match_for_plain_words_points_to_the_filter_that_ignores_accents(ws):
    ws.load("t", "Dólokhov")
    assert "bm25" in ws.search("t", "Dolokhov")["note"]
    assert "bm25" in ws.search("t", "Dolokhov", count_by="part")["note"]
    assert ws.search("t", "Dolokhov", filter="bm25")["total"] == 1
    assert ws.search("t", r"\d+") == {"total": 0, "matches": []}


def test_a_slice_can_show_the_sources_numbers(ws):
    ws.load("t", BOOK)
    ws.filter("t", "ann", "^Ann")
    assert ws.slice("ann", numbers=True)["text"] == "4: Ann\n6: Ann\n11: Ann\n"


def test_a_load_names_a_few_skipped_files_for_each_reason(mcp, rlm, project):
    for name in ("a.txt", ".env", *(f"{n}.pyc" for n in range(500))):
        (project / name).write_text("text")
    reply = mcp("load_context", name="t", path=".")
    assert reply["skipped_by_reason"] == {"binary": 500, "likely a secret": 1}
    assert [row["source"] for row in reply["skipped"]] == [".env", "0.pyc", "1.pyc", "10.pyc"]
    assert len(rlm("load", "t", ".").stdout) < 600
    assert len(rlm.json("load", "t", ".")["skipped"]) == 501


def test_a_folders_outline_names_the_files_that_are_few(ws, project):
    for name in ("review.txt", "deals/a.txt", *(f"notes/{n}.md" for n in range(40))):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("text")
    ws.load("t", path=".")
    files = ws.inspect("t")["outline"]["files"]
    assert files["in_small_folders"] == {"total": 2, "first": ["deals/a.txt", "review.txt"]}
    assert len(files["largest"]) == 2


@pytest.mark.parametrize(("rows", "known"), [(300, True), (30_000, False)])
def test_the_period_of_an_unsorted_table_is_true_or_left_out(rows, known):
    days = [5, *([1, 28, 12] * (rows // 3)), 9]
    text = "date,amount\n" + "".join(f"2026-03-{day:02},10\n" for day in days)
    period = outline(Corpus.of(text, "a.csv"))["outline"].get("time_span")
    assert period == (["2026-03-01 00:00:00", "2026-03-28 00:00:00"] if known else None)


def test_code_gets_a_tables_rows_and_may_come_from_standard_input(ws, rlm, project):
    (project / "a.csv").write_text('Sales\n\nwho;sum;sum\nAnn;"1;5";2\nBob;3;4\n')
    (project / "b.txt").write_text("Some words.")
    ws.load("t", path=".")
    rows = [
        {"who": "Ann", "sum": "1;5", "column3": "2"},
        {"who": "Bob", "sum": "3", "column3": "4"},
    ]
    assert json.loads(rlm("exec", "-", "t", stdin="result = rows()").stdout) == rows
    assert "Tables: none" in ws.exec("rows('b.txt')", "t")["stderr"]


def test_the_command_line_speaks_of_commands(ws, rlm):
    ws.load("t", "text")
    assert "next: `rlm slice` gives all of it." in rlm("inspect", "t").stdout
    assert (
        "The order is: rlm exec CODE CONTEXT_NAME" in rlm("exec", "t", "print(1)", status=1).stderr
    )


def test_an_empty_file_has_empty_text(ws, project):
    (project / "__init__.py").touch()
    (project / "a.py").write_text("x = 1")
    ws.load("t", path=".")
    code = "result = [get_lines(source=d['source']) for d in documents()]"
    assert ws.exec(code, "t")["result"] == ["", "x = 1"]
    assert ws.slice("t", source="__init__.py")["text"] == ""
