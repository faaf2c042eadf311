import csv
import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from hypothesis import given, strategies as st
from support.fakes import Raw, text_of

from rlm_core import BudgetError, InputError, LimitError, NotFoundError, TimeLimitError
from rlm_plugin_records.reduction import query, sql

TICKETS = [("billing", "$1,200.10", "007"), ("bug", "$5", "12"), ("billing", "$0.20", "13")]
PARTIAL = {"status": "partial", "coverage": {"total": 3, "read": 2, "failed": 1, "skipped": 0}}


def column(*cells):
    return [{"result": "x", "metadata": {"fields": {"n": cell}}} for cell in cells]


def store(ws, values, fields=None, **about):
    rows = [
        (
            value,
            {"source": "t.csv", "line": n, "page": None, "text": f"row {n}", "by": "model"}
            | ({"fields": fields[n - 1]} if fields else {}),
        )
        for n, value in enumerate(values, 1)
    ]
    ws.runtime.store.results.replace("t", rows, {"status": "completed"} | about)


@pytest.fixture
def tickets(ws):
    store(ws, [t[0] for t in TICKETS], [{"amount": t[1], "id": t[2]} for t in TICKETS])


@pytest.mark.parametrize(
    ("cells", "total", "largest"),
    [
        (["9", "10", "", None], 19, 10),
        (["1,234", "2.5"], 1236.5, 1234),
        (["1.234", "2,5"], 1236.5, 1234),
        (["1.234,50 €", "\u22124,50 €"], 1230, 1234.5),
        (["$1,234", "($34)", "-$100"], 1100, 1234),
        (["1\u00a0234", "1,23,456", 10], 124_700, 123_456),
        ([0.1, "0.2"], 0.3, 0.2),
    ],
)
def test_written_numbers_are_numbers(cells, total, largest):
    rows = column(*cells)
    assert query(rows, "SELECT sum(n) s, max(n) m FROM results") == [{"s": total, "m": largest}]
    assert query(rows, "SELECT n FROM results ORDER BY n DESC")[0] == {"n": largest}


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.booleans())
def test_money_sums_exactly_in_either_notation(cents, commas):
    cells = [f"{Decimal(c) / 100:,.2f}" for c in cents]
    cells = [c.translate(str.maketrans(".,", ",.")) for c in cells] if commas else cells
    assert query(column(*cells), "SELECT sum(n) s FROM results") == [{"s": sum(cents) / 100}]


@pytest.mark.parametrize("cells", [["1,234", "5"], ["12", "abc"], ["$1", "€2"], ["a", "b"]])
@pytest.mark.parametrize(
    "text",
    [
        "SELECT sum(n) FROM results",
        "SELECT avg(n) OVER () FROM results",
        "SELECT sum(2 * r.n) FROM results r",
        'SELECT total(coalesce("n", 0) * 2) FROM results',
        "SELECT sum(CAST(n AS REAL)) FROM results",
        "SELECT sum(a + 1) FROM (SELECT n AS a FROM results)",
        "SELECT count(*) FROM results WHERE n > 3",
        "SELECT sum(a * 2) FROM (SELECT n a FROM results)",
        "WITH t(a) AS (SELECT n FROM results) SELECT sum(a * 2) FROM t",
        "SELECT a - 1 FROM (SELECT 0 a UNION ALL SELECT n FROM results)",
        "WITH t(a) AS (SELECT n FROM results) SELECT sum(a) OVER (ORDER BY 1) FROM t",
        "SELECT round(n || ''), -n FROM results",
        "SELECT json_array(n) ->> 0 * 2 FROM results",
        "SELECT count(*) FROM results WHERE n NOT BETWEEN 1 AND 9",
        "SELECT count(*) FROM results WHERE (SELECT 1 + 2) < n",
        "SELECT count(*) FROM results WHERE value = 'x' AND n",
        "SELECT sum(CASE WHEN 1 THEN n ELSE 0 END * 2) FROM results",
    ],
)
def test_doubtful_numbers_are_refused_with_the_fix(cells, text):
    with pytest.raises(InputError, match=r"number\(column"):
        query(column(*cells), text)


@pytest.mark.parametrize("text", ["max(a) FROM t", "* FROM t WHERE a > '9'"])
def test_numbers_among_words_are_not_ranked_as_text(text):
    with pytest.raises(InputError, match="one kind"):
        query(column("9", "12", "n/a"), f"WITH t(a) AS (SELECT n FROM results) SELECT {text}")


@pytest.mark.parametrize(
    "text",
    [
        "SELECT -n * 2 + 1, n % 2, 1e2 / .5, r.*, n - -1 FROM results r ORDER BY 1 LIMIT -1;",
        "SELECT value, 100.0 * count(*) / sum(count(*)) OVER (), max(day) FROM results GROUP BY 1",
        "SELECT sum(DISTINCT n) FILTER (WHERE n > '1') * 2, count(DISTINCT n + 1) FROM results",
        "SELECT CASE WHEN n < 2 THEN -1 ELSE n END * 2, CASE n WHEN 1 THEN 'a' END FROM results",
        "SELECT n FROM results WHERE day BETWEEN '2024-02' AND '2025' AND NOT n IN (7) -- x",
        "SELECT CAST(substr(day, 1, 4) AS INT) + 1, CAST(day AS TEXT), n || 'x' FROM results",
        "SELECT n - lag(n) OVER w, avg(n) OVER (ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) "
        "FROM results WINDOW w AS (ORDER BY n DESC)",
        "SELECT end - 1, CASE WHEN end > 1 THEN end END FROM (SELECT n AS end FROM results)",
        "SELECT n FROM results a WHERE EXISTS (SELECT 1 FROM results b WHERE b.n > a.n + 1)",
        "SELECT a.n FROM results a JOIN results b ON a.n < b.n AND a.day IS NOT NULL "
        "LEFT JOIN results c USING (value) WHERE a.value > 'W' COLLATE NOCASE OR a.n ISNULL",
        "SELECT n FROM results WHERE n > 0 AND value NOT LIKE 'y%' AND (n = 1 OR n NOT NULL)",
        "SELECT julianday(max(day)) - julianday(min(day)), max(1, 2) FROM results HAVING count(*)",
    ],
)
def test_sound_sql_gives_what_sqlite_gives(text):
    cells = [(1, "2024-01-05"), (2, "2024-02-05"), (5, "2024-03-05")]
    rows = [{"result": "x", "metadata": {"n": n, "day": day}} for n, day in cells]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE results (value TEXT, n INTEGER, day TEXT)")
        db.executemany("INSERT INTO results VALUES ('x', ?, ?)", cells)
        cursor = db.execute(text)
        names = [name for name, *_ in cursor.description]
        assert query(rows, text) == [dict(zip(names, row, strict=True)) for row in cursor]


def test_doubtful_columns_can_be_counted_and_converted():
    rows = column("1,234", "5", "n/a")
    assert query(rows, "SELECT sum(number(n, '.')) s FROM results") == [{"s": 1239}]
    shares = "SELECT n, 100 * count(n) / 4 p FROM results WHERE n = '5' GROUP BY n"
    assert query(rows, shares) == [{"n": "5", "p": 25}]


@pytest.mark.parametrize("cells", [["007", "12"], ["12345678901234567890", "1"]])
def test_ids_keep_their_spelling(cells):
    assert query(column(*cells), "SELECT n FROM results") == [{"n": cell} for cell in cells]


def test_windows_with_an_empty_frame():
    text = "SELECT sum(n) OVER (ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) s FROM results"
    assert [row["s"] for row in query(column("$1", "$2", "$4"), text)] == [None, 1, 3]


def test_booleans():
    rows = column(True, False, True)
    assert query(rows, "SELECT count(*) c FROM results WHERE n = true") == [{"c": 2}]
    with pytest.raises(InputError, match="without quotes"):
        query(rows, "SELECT count(*) FROM results WHERE n = 'true'")


def test_clashing_names_and_lists():
    metadata = {"line": 3, "fields": {"LINE": 4, "field_line": 5, 'a "b`': 6}}
    rows = [{"result": {"Value": 1, "line": 2, "tags": ["a", "b"]}, "metadata": metadata}]
    (row,) = query(rows, "SELECT * FROM results")
    names = ["result_Value", "line", "meta_line", "field_LINE_2", "field_line", 'a "b`']
    assert [row[name] for name in names] == [1, 2, 3, 4, 5, 6]
    assert query(rows, 'SELECT "a ""b`" x, 7 x FROM results') == [{"x": 6, "x_2": 7}]
    tags = query(rows, "SELECT t.value FROM results, json_each(tags) t")
    assert tags == [{"value": "a"}, {"value": "b"}]


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM results",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA table_info(results)",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('made')",
        "SELECT 1; DROP TABLE results",
        "-- nothing",
        "SELECT '\0'",
    ],
)
def test_sql_only_reads(text, project):
    with pytest.raises(InputError):
        query(column("1"), text)
    assert not list(project.iterdir())


def test_an_unknown_name_lists_the_columns():
    with pytest.raises(InputError, match=r"no such column: nope.*value, n"):
        query(column("1"), 'SELECT count(*) FROM results WHERE "nope" = 1')


def test_limits(monkeypatch):
    endless = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT {} FROM c) SELECT {} FROM c"
    for step in ("x + 1", "x || x"):
        with pytest.raises(LimitError):
            query([], endless.format(step, "x"))
    monkeypatch.setattr(sql, "_SECONDS", 0)
    with pytest.raises(TimeLimitError):
        query([], endless.format("x + 1", "count(*)"))


def test_counts_filters_and_sums_need_no_job(ws, tickets):
    reply = ws.reduce("t")
    assert reply["rows"] == [{"value": "billing", "count": 2}, {"value": "bug", "count": 1}]
    assert not {"job_id", "caveat"} & reply.keys()
    top = ws.reduce("t", group_by="value", sum="Amount", limit=1)
    assert top["rows"] == [{"value": "billing", "count": 2, "sum": 1200.3}]
    assert (top["total"], top["omitted"]) == (2, 1)
    assert ws.reduce("t", where={"value": "Billing", "amount": ">=5"})["matched"] == 1
    assert ws.reduce("t", where={"id": ["007", 12]}, sum="amount")["rows"][0]["sum"] == 1205.1
    assert "there are: billing" in ws.reduce("t", where={"value": "biling"})["note"]


def test_bad_calls_name_the_cause(ws, tickets):
    with pytest.raises(NotFoundError):
        ws.reduce("nope")
    for arguments, cause in [
        ({"sum": "value"}, "holds words"),
        ({"group_by": "amonut"}, "Columns: amount"),
        ({"sql": "SELECT 1", "merge": True}, "either"),
        ({"export": "a.xlsx"}, "jsonl"),
    ]:
        with pytest.raises(InputError, match=cause):
            ws.reduce("t", **arguments)


@pytest.mark.parametrize(
    ("about", "word"),
    [
        (PARTIAL, "partial"),
        ({"estimated": True, "coverage": {"total": 900}}, "3 of 900"),
        ({"estimated": True, "coverage": {"total": 3}}, "guesses"),
    ],
)
def test_every_reply_says_what_the_table_lacks(ws, ollama, about, word):
    store(ws, ["a", "b", None], **about)
    for how in [
        {},
        {"sql": "SELECT 1"},
        {"merge": True},
        {"export": "a.csv"},
        {"instruction": "Sum up"},
    ]:
        reply = ws.reduce("t", **how)
        assert word in reply["caveat"]
        assert reply["status"] == about.get("status", "completed")


def test_merge(ws):
    ws.store_result("f", ["Disk full!", ["C++", "C", "1.5 GB", "15 GB", "-15 GB"]], {"chunk": 0})
    ws.store_result("f", '["disk  FULL", ""]')
    rows = ws.reduce("f", merge=True)["rows"]
    assert rows[0] == {"value": "Disk full!", "count": 2, "places": [{"chunk": 0}, {"row": 2}]}
    assert len(rows) == 6


def test_export(ws, project):
    values = ["=1+1", " @x", "-2+3", "-4.5", -7, "Grüße,\n世界"]
    store(ws, values, [{"=head": "a"}] * 6)
    assert ws.reduce("t", export="a.csv")["exported"] == 6
    assert (project / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (project / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[1] == "'=head"
    assert [row[0] for row in rows] == ["'=1+1", "' @x", "'-2+3", "-4.5", "-7", values[-1]]
    ws.reduce("t", export="a.jsonl")
    lines = (project / "a.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["value"] for line in lines] == values
    with pytest.raises(InputError, match="never overwritten"):
        ws.reduce("t", export="a.csv")


def test_pages_and_confinement(ws, mcp):
    store(ws, [f"finding number {n}" for n in range(2000)], **PARTIAL)
    assert mcp("reduce", name="t")["omitted"] == 1800
    pages = mcp.pages("reduce", name="t", limit=5000)
    assert len(pages) > 1
    assert len({row["value"] for page in pages for row in page["rows"]}) == 2000
    assert all(page["total"] == 2000 and page["caveat"] for page in pages)
    assert mcp.error("reduce", name="t", export="../a.csv")["error"] == "path_not_allowed"


def test_command_line(rlm, tickets):
    shown = rlm("reduce", "t", "--where", "value=bug", "--group-by", "value", "--sum", "amount")
    assert shown.stdout.split() == ["value", "count", "sum", "bug", "1", "5"]


def counter(prompt):
    text = text_of(prompt)
    noted = sum(map(int, re.findall(r"(\d+) found", text)))
    return f"{text.count('apple') + noted} found"


def test_synthesis_reads_everything_after_a_quote(ws, ollama):
    store(ws, ["apple"] * 500 + ["apple " * 9000])
    ollama.respond = counter
    assert ws.reduce("t", instruction="Count {it}", dry_run=True)["calls"] > 5
    with pytest.raises(BudgetError):
        ws.reduce("t", instruction="Count {it}", budget={"calls": 2})
    assert not ollama.prompts
    reply = ws.reduce("t", instruction="Count {it}")
    assert (reply["status"], reply["answer"]) == ("completed", "9500 found")
    assert reply["coverage"]["read"] == 501


@pytest.mark.parametrize("poison", ['"row 7"', "Note 1:"])
def test_a_failure_keeps_what_was_done(ws, ollama, poison):
    store(ws, ["apple"] * 500)
    failure = Raw(500, {"error": "bad"}, {"x-should-retry": "false"})
    ollama.respond = lambda p: failure if poison in p else counter(p)
    reply = ws.reduce("t", instruction="Count")
    coverage = reply["coverage"]
    assert reply["status"] == "partial"
    assert sum(map(int, re.findall(r"\d+", reply["answer"]))) == coverage["read"] > 0
    assert coverage["read"] + coverage["failed"] + coverage["skipped"] == 500


def test_a_dry_run_exports_nothing(ws, project):
    ws.store_result("r", "x")
    assert ws.reduce("r", export="r.csv", dry_run=True)["calls"] == 0
    assert list(project.iterdir()) == []


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("n", ["-3", "9", "12", "1,000.5", "n/a", "tbd"]),
        ("1 DESC LIMIT 5", ["1,000.5", "12", "9", "-3", "tbd"]),
        ("value, r.n DESC NULLS LAST LIMIT 1, 2", ["12", "9"]),
        ("n COLLATE binary LIMIT 3", ["-3", "1,000.5", "12"]),
    ],
)
def test_numbers_among_words_sort_by_value_and_first(order, expected):
    rows = column("12", "n/a", "9", "1,000.5", "tbd", "-3")
    found = query(rows, f"SELECT n FROM results r ORDER BY {order}")
    assert [row["n"] for row in found] == expected


@pytest.mark.parametrize(
    "text",
    [
        "SELECT n a FROM results UNION SELECT n FROM results ORDER BY a",
        "WITH t(b) AS (SELECT coalesce(n, '') FROM results) SELECT b a FROM t ORDER BY b",
        "SELECT n a FROM results ORDER BY rank() OVER (ORDER BY n ROWS 1 PRECEDING)",
    ],
)
def test_such_a_column_is_sorted_or_refused_under_any_name(text):
    assert [row["a"] for row in query(column("12", "-", "9"), text)] == ["9", "12", "-"]
    with pytest.raises(InputError, match="one kind"):
        query(column("$12", "€9"), text)


@pytest.mark.parametrize(
    "test",
    [
        "CASE WHEN n THEN 1 END",
        "CASE WHEN 0 THEN 1 WHEN NOT n THEN 2 END",
        "CASE WHEN (n OR 0) THEN 1 END",
        "CASE WHEN 1 AND n THEN 1 END",
        "iif(n, 1, 0)",
        "NOT n",
        "n AND 1",
    ],
)
def test_text_is_no_condition(test):
    with pytest.raises(InputError, match="neither true nor false"):
        query(column("yes", "no"), f"SELECT {test} FROM results")
    assert len(query(column(True, False), f"SELECT {test} FROM results")) == 2


def test_text_never_equals_a_boolean():
    with pytest.raises(InputError, match="quotes"):
        query(column("true", "false"), "SELECT count(*) FROM results WHERE n = true")


def test_label_is_the_value_unless_the_name_is_in_use(ws, tickets):
    assert ws.reduce("t", where={"label": "bug"}, group_by="Label")["rows"] == [
        {"label": "bug", "count": 1}
    ]
    assert ws.reduce("t", sql="SELECT r.label FROM results r WHERE id = '12'")["rows"] == [
        {"label": "bug"}
    ]
    assert ws.reduce("t", sql="SELECT 'x' AS label FROM results GROUP BY label")["total"] == 1
    store(ws, ["a"], [{"label": "own"}])
    assert ws.reduce("t", group_by="label")["rows"] == [{"label": "own", "count": 1}]


def test_where_with_a_limit_lists_the_records(ws, tickets):
    reply = ws.reduce("t", where={"value": "billing"}, limit=1)
    assert [(row["id"], row["line"]) for row in reply["rows"]] == [("007", 1)]
    assert (reply["total"], reply["total_of"], reply["omitted"]) == (2, "records", 1)
    reply = ws.reduce("t", where={"value": "billing"})
    assert (reply["total"], reply["total_of"], "`limit`" in reply["next"]) == (1, "groups", True)


def test_two_way_counts_come_together(ws, rlm):
    pairs = ["ax"] * 5 + ["bx"] * 4 + ["ay"] * 3 + ["by"] * 2 + ["az"]
    store(ws, [pair[0] for pair in pairs], [{"to": pair[1], "a,b": 1} for pair in pairs])
    rows = rlm.json("reduce", "t", "--group-by", "value, to")["rows"]
    assert [row["value"] + row["to"] for row in rows] == ["ax", "ay", "az", "bx", "by"]
    rows = ws.reduce("t", group_by=["value", "to"], limit=3)["rows"]
    assert [row["count"] for row in rows] == [5, 3, 4]
    assert ws.reduce("t", group_by="a,b")["rows"] == [{"a,b": 1, "count": 15}]


@pytest.mark.parametrize("name", ["reduce", "map", "map_claim", "map_complete"])
def test_every_argument_has_help(ws, name):
    arguments = ws.operations[name].arguments
    assert [key for key in arguments.parameters if not arguments.description(key)] == []


INVOICES = 'Invoices\n\nsupplier,amount,paid\nA,"1,000.10",no\n"B\nC",5,no\nA,7,yes\nA,0.20,no\n'


def test_a_loaded_table_needs_no_map(ws, mcp, project):
    (project / "a.csv").write_text(f"{INVOICES}Total,1012.30,\n")
    (project / "notes.md").write_text("# Notes\n")
    ws.load("c", path=".")
    reply = mcp("reduce", name="c", where={"paid": "no"}, group_by="supplier", sum="amount")
    assert [tuple(row.values()) for row in reply["rows"]] == [("A", 2, 1000.3), ("B\nC", 1, 5)]
    assert (reply["sources"], reply["coverage"]["total"]) == (["a.csv"], 4)
    assert "line 9: totals" in reply["table_notes"][0]
    assert [row["line"] for row in ws.reduce("c")["rows"]] == [4, 5, 7, 8]
    ws.filter("c", "few", "yes")
    assert ws.reduce("few", sql="SELECT line, amount FROM results")["rows"] == [
        {"line": 7, "amount": 7}
    ]
    (project / "a.csv").write_text("other")
    assert ws.reduce("c")["stale"] is True


def test_several_tables_are_taken_together_only_on_request(ws, project):
    (project / "a.csv").write_text(INVOICES)
    (project / "b.csv").write_text("Amount,source\n1,web\n2,shop\n")
    (project / "c.jsonl").write_text('{"amount": 30}\n{"x": 1}\n{"amount": 40}\n')
    ws.load("c", path=".")
    with pytest.raises(InputError, match=r"several tables.*b\.csv"):
        ws.reduce("c", sum="amount")
    with pytest.raises(NotFoundError, match=r"a\.csv"):
        ws.reduce("c", source="d.csv")
    for source, total in [("b.csv", 3), ("c.jsonl", 70), ("*.csv", 1015.3), ("*", 1085.3)]:
        assert ws.reduce("c", sum="amount", source=source)["rows"][0]["sum"] == total
    reply = ws.reduce("c", source="b.csv", group_by="source")
    assert (reply["rows"][0]["source"], reply["renamed"]) == ("web", {"meta_source": "source"})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "Only words.\n", "no table"),
        ("a.csv", "a,b\n" + "x,1\n" * 300 + "y,z,2\n", "line 302, has more cells"),
        ("a.jsonl", '{"b": 1}\n{"b": 2}\n{"b"\n', "line 3, is no JSON object"),
    ],
)
def test_what_is_no_table_is_refused(ws, project, name, text, message):
    (project / name).write_text(text)
    ws.load("c", path=name)
    with pytest.raises(InputError, match=message):
        ws.reduce("c", sum="b")


def test_a_grouped_sum_has_the_total_of_all_groups(ws, rlm, tickets):
    assert ws.reduce("t", group_by="value", sum="amount", limit=1)["grand_total"] == 1205.3
    assert "groups: 1205.3" in rlm("reduce", "t", "--group-by", "value", "--sum", "amount").stdout


def test_a_printed_table_is_aligned_and_has_no_empty_page_column(ws, rlm):
    store(ws, ["a", "b" * 70, "c" * 500])
    head, *rows = rlm("reduce", "t", "--sql", "SELECT * FROM results").stdout.splitlines()
    assert "page" not in head
    assert [row.index("t.csv") for row in rows] == [head.index("source")] * 3


@pytest.mark.parametrize(("head", "row"), [("n,word\n", "1,a\n"), ("", '{"n": 1}\n')])
def test_inspecting_a_table_points_to_reduce(ws, head, row):
    ws.load("t", head + row * 20_000)
    assert ws.inspect("t")["next"].startswith("rlm_reduce")
