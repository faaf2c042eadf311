"""`rlm serve --replies text`, through a real session."""

import re

import pytest
from support.interfaces import Mcp


@pytest.fixture
def mcp(project):
    with Mcp(flags=["--replies", "text"]) as session:
        yield session


def test_each_file_section_and_line_stands_once(mcp, project):
    (project / "a.py").write_text(
        "class A:\n    def f(self):\n        hit()\n        hit()\n\n\nhit()\n"
    )
    (project / "b.txt").write_text("one\nhit\ntwo\nhit\nthree\nfour\n")
    assert mcp.text("search", path=".", query="hit") == (
        "total: 5\nmatches:\n== a.py\n[A.f]\n3:hit()\n4:hit()\n[top level]\n7:hit()\n== b.txt\n2:hit\n4:hit"
    )
    assert mcp.text("search", path="b.txt", query="hit", around=2) == (
        "total: 2\nmatches:\n== b.txt\n one\n2:hit\n two\n4:hit\n three\n four"
    )
    assert mcp.text("search", path="b.txt", query="two", after=1).endswith("b.txt\n3:two\n hit")
    assert mcp.text("search", path=".", query="absent_") == "total: 0"


def test_rows_keep_every_value_apart(mcp):
    query = """SELECT * FROM (VALUES ('a' || chr(9) || 'b', 0, false, 1), ('', NULL, true, 2),
        ('"x"' || chr(10), 2, NULL, 3)) t(text, score, cut, line)"""
    assert mcp.text("sql", query=query).split("\n") == [
        "total: 3",
        "rows:",
        "text\tscore\tcut\tline",
        '"a\\tb"\t0\tfalse\t1',
        '""\t\ttrue\t2',
        '"\\"x\\"\\n"\t2\t\t3',
    ]


def test_what_limits_a_result_is_never_left_out(mcp, project):
    (file := project / "a.txt").write_text("hit\n" * 30)
    mcp.text("load_context", name="a", path="a.txt")
    file.write_text("changed\n")
    first = mcp.text("search", name="a", query="hit")
    assert "stale: true" in first
    cursor = re.search(r"cursor: (\S+)", first)[1]
    assert mcp.text("search", name="a", query="hit", cursor=cursor).endswith("29:hit\n30:hit")
    assert mcp.text("search", is_error=True, name="b", query="x").startswith("error: not_found\n")


def test_code_says_only_what_is_unusual(mcp, project):
    (project / "a.txt").write_text("abc\n")
    mcp.text("exec", path="a.txt", code="n = len(context)")
    assert mcp.text("exec", path="a.txt", code="print(n)") == "stdout:\n4"
    assert mcp.text("exec", path="a.txt", code="result = False") == "result: false"
    assert "return_code: 1" in mcp.text("exec", path="a.txt", code="1 / 0")
    (project / "a.txt").write_text("longer\n")
    assert mcp.text("exec", path="a.txt", code="print(len(context))").endswith("stdout:\n7")


def test_the_instructions_lead_to_six_tools(mcp):
    named = set(re.findall(r"rlm_(\w+)", mcp.client.instructions)) - {"job"}
    assert named == {"search", "slice", "digest", "sql", "inspect_context", "ask"}


def test_a_folder_is_described_once(mcp, project):
    (project / "a.csv").write_text("shop,amount\nx,1\n")
    (project / "b.csv").write_text("town,size\ny,2\n")
    text = mcp.text("inspect_context", path=".")
    assert (text.count("amount"), text.count("size")) == (1, 1)


def test_what_every_row_shares_stands_once(mcp):
    query = "SELECT 'a/rather/long/path.log' AS file, n, 0 AS few FROM range(3) t(n)"
    assert mcp.text("sql", query=query).split("\n")[2:5] == [
        "in every row: {file:a/rather/long/path.log}",
        "n\tfew",
        "0\t0",
    ]
    alone = mcp.text("sql", query="SELECT 'a/rather/long/path.log' AS file FROM range(3)")
    assert alone.count("path.log") == 3


def test_shared_headings_stand_once(mcp, project):
    (project / "a.md").write_text("# Top\n## A\nhit\n## B\nhit\n### C\nhit\n# End\nhit\n")
    found = mcp.text("search", path="a.md", query="hit")
    assert re.findall(r"\[(.*)\]", found) == ["Top > A", "… > B", "… > C", "End"]


def test_a_column_is_kept_whatever_its_name(mcp):
    text = mcp.text("sql", query="SELECT 'completed' AS status, 1 AS sources")
    assert text.endswith("status\tsources\ncompleted\t1")
