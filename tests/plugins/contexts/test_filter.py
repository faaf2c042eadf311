import re

import pytest
from hypothesis import given, strategies as st


@given(st.lists(st.text("ab é", max_size=3), max_size=12), st.booleans())
def test_keep_and_remove_divide_the_lines(ws, lines, last_line_feed):
    text = "\n".join(lines) + "\n" * last_line_feed
    ws.load("t", text)
    for mode in ("Keep", "remove"):
        ws.filter("t", "out", "a|^$", mode=mode)
        expected = [
            (n, line)
            for n, line in enumerate(text.splitlines(), 1)
            if bool(re.search("a|^$", line)) == (mode == "Keep")
        ]
        assert [(m["line"], m["text"]) for m in ws.search("out", "")["matches"]] == expected


def test_neighbours_in_a_filtered_context_have_their_numbers(ws, mcp):
    ws.load("t", "b\na\nc\nERROR\nd")
    ws.filter("t", "few", "b|ERROR")
    assert ws.search("few", "ERROR", around=1)["matches"][0]["before_lines"] == [1]
    ws.load("t", ("x" * 600 + "\n") * 200)
    assert len(mcp.pages("search", name="t", query="x", around=50)) > 1


@given(
    st.lists(st.text("ab\n", max_size=8), min_size=1, max_size=6),
    st.sampled_from(["keep", "remove"]),
)
def test_a_filter_keeps_each_lines_file_and_number(ws, tmp_path_factory, texts, mode):
    folder = tmp_path_factory.mktemp("files")
    for number, text in enumerate(texts):
        (folder / str(number)).write_bytes(text.encode())
    ws.load("t", path=folder)
    ws.filter("t", "once", "a", mode)
    ws.filter("once", "twice", "bb", "remove")
    expected = [
        (str(number), n, line)
        for number, text in enumerate(texts)
        for n, line in enumerate(text.splitlines(), 1)
        if ("a" in line) == (mode == "keep") and "bb" not in line
    ]
    matches = ws.search("twice", "", limit=100)["matches"]
    assert [(m["source"][-1], m["line"], m["text"]) for m in matches] == expected


TABLE = (
    'Tickets\n\nid,text\n1,"lost\nmy card\ntoday"\n2,plain card\n3,"a ""text""\nmore"\n4,5" disk'
)


@pytest.mark.parametrize(
    ("pattern", "mode", "body"),
    [
        ("card", "keep", '1,"lost\nmy card\ntoday"\n2,plain card\n'),
        ("lost|today|disk", "keep", '1,"lost\nmy card\ntoday"\n4,5" disk'),
        ("text|^my", "remove", '2,plain card\n4,5" disk'),
    ],
)
def test_a_filtered_table_keeps_its_header_and_whole_rows(ws, project, pattern, mode, body):
    for name in ("a.csv", "b.csv"):
        (project / name).write_text(TABLE)
    ws.load("t", path=".")
    reply = ws.filter("t", "kept", pattern, mode)
    assert ws.slice("kept", source="b.csv")["text"] == "Tickets\n\nid,text\n" + body
    assert reply["filtered_lines"] == 2 * (len(body.splitlines()) + 3 * (mode == "remove"))
    assert ws.filter("t", "none", "absent")["filtered_lines"] == 0


def test_rows_stay_whole_across_blocks(ws, project):
    rows = [f'{n},"first {n % 7}\n{"x" * 300}\nlast {n % 5}"\n' for n in range(12_000)]
    (project / "a.csv").write_text("".join(["id,text\n", *rows]))
    ws.load("t", path="a.csv")
    ws.filter("t", "kept", "first [0-3]|last [12]")
    kept = [row for n, row in enumerate(rows) if n % 7 < 4 or n % 5 in (1, 2)]
    assert ws.slice("kept")["text"] == "".join(["id,text\n", *kept])


@pytest.mark.parametrize(("pattern", "mode"), [("bob", "keep"), ("user|Logins|ann", "remove")])
def test_a_filtered_markdown_table_keeps_the_header_that_redaction_needs(
    ws, project, pattern, mode
):
    head = "| user | password | team |\n| --- | --- | --- |\n"
    (project / "a.md").write_text(f"# Logins\n{head}| ann | Xk29fjq1 | a |\n| bob | Zq81mwp4 | b |")
    ws.load("t", path="a.md")
    ws.filter("t", "kept", pattern, mode)
    assert ws.slice("kept")["text"] == f"{head}| bob | Zq81mwp4 | b |"
    ws.transform("kept", "safe", "redact")
    assert "Zq81mwp4" not in ws.slice("safe")["text"]
