import csv
import json
import re

import pytest
from support.fakes import Raw, text_of

from rlm_core import BudgetError, InputError, NotFoundError

TICKETS = [("billing", "$1,200.10", "007"), ("bug", "$5", "12"), ("billing", "$0.20", "13")]
PARTIAL = {"status": "partial", "coverage": {"total": 3, "read": 2, "failed": 1, "skipped": 0}}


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
    assert [json.loads(line)["value"] for line in lines] == list(map(str, values))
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
        ("a.txt", "Only words.\n", "Columns: source, line, page, text"),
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


@pytest.mark.parametrize(
    ("where", "total"),
    [
        ({"day": "<=2024-03-31"}, 11),
        ({"day": "<2024-03-31"}, 1),
        ({"day": ">2024-03"}, 100),
        ({"day": "2024"}, 111),
        ({"day": "31 March 2024"}, 10),
        ({"day": ">=2024-03-31 10:01"}, 100),
        ({"price": "5"}, 11),
        ({"price": None}, 100),
        ({"age": "<18"}, 1),
        ({"tags": "B"}, 11),
    ],
)
def test_conditions_follow_the_type_of_their_column(ws, where, total):
    rows = [
        {"day": "03/30/2024 10:00", "price": "5", "age": "<18", "tags": ["a", "b"], "amount": 1},
        {"day": "3/31/2024 10:00 AM", "price": "5.00", "age": "18+", "tags": ["b"], "amount": 10},
        {"day": "04/01/2024 10:00", "price": "n/a", "age": "18+", "tags": [], "amount": 100},
    ]
    ws.load("t", "\n".join(map(json.dumps, rows)))
    assert ws.reduce("t", where=where, sum="amount")["rows"][0]["sum"] == total


def test_a_sum_takes_one_currency_at_a_time(ws):
    ws.load("t", "to,amount\nus,$1.50\nus,$7\neu,€5\n")
    with pytest.raises(InputError, match="mixes the units"):
        ws.reduce("t", sum="amount")
    assert ws.reduce("t", where={"to": "us"}, sum="amount")["rows"] == [{"count": 2, "sum": 8.5}]


def test_findings_do_not_hide_the_table_whose_name_they_have(ws):
    ws.load("t", "a,b\nx,1\ny,2\n")
    ws.store_result("t", "a finding")
    with pytest.raises(InputError, match="both"):
        ws.reduce("t", sql="SELECT count(*) FROM results")
    assert [ws.reduce("t", source=source)["matched"] for source in ("t", "results")] == [2, 1]
