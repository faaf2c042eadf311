"""Rows that are no records, and tables that run over several documents."""

import pytest
from support.fakes import text_of

from rlm_core import InputError

HEAD = "name,qty,amount\n"
ROWS = "Ann,1,10.50\nBo,2,20\nCy,4,30\nDi,8,40\n"
SUMS = "SELECT count(*) n, sum(amount) s FROM results"


@pytest.fixture
def mapped(ws, ollama):
    ollama.respond = lambda p: "\n".join(f"{line[:3]} a" for line in text_of(p).split("\n"))
    return lambda name: ws.map("Which?", name, "out", ["a", "b"])


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (f"{HEAD}{ROWS}Total,15,100.50\n", "line 6: totals"),
        (f"{HEAD}{ROWS}\nGRAND TOTAL:,,$100.50", "line 7: totals"),
        (f"{HEAD}{ROWS},15,100.5\n", "line 6: totals"),
        (f"{HEAD}{ROWS}Total,3.75,100.5\nAverage,3.75,25.13\n", "line 6, 7: totals"),
        (f"{HEAD}{ROWS}Total,,=SUM(C2:C5)\n", "line 6: totals"),
        (f"{HEAD}Total,15,100.5\n{ROWS}", "line 2: totals"),
        (f"{HEAD}{ROWS}Summe,15,100.50\n".replace(",", ";").replace(".", ","), "line 6: totals"),
        (HEAD + ROWS.replace("Cy", "East total,3,30.5\nCy") + "Subtotal,12,70\n", "4, 7: totals"),
        (HEAD + ROWS.replace("Cy", f"{HEAD}Cy"), "line 4: the header again"),
        (f"{HEAD},pcs,(EUR)\n{ROWS}", "line 2: a second header"),
        (f"{HEAD},,USD\n{ROWS}", "line 2: a second header"),
        (f"name,qty,amount,,x\n,net,net,gross\n{ROWS}", "line 2: a second header"),
        (f"{HEAD}Kunde,Menge,Betrag\n{ROWS}", "line 2: a second header"),
    ],
)
def test_rows_that_are_no_records_change_nothing_and_are_named(ws, project, mapped, text, note):
    (project / "t.csv").write_text(text)
    ws.load("t", path="t.csv")
    assert note in mapped("t")["table_notes"][0]
    reply = ws.reduce("out", sql=SUMS)
    assert (reply["rows"], note in reply["table_notes"][0]) == ([{"n": 4, "s": 100.5}], True)
    for step, options in [("sort", {"key": "name"}), ("dedupe", {"count": True})]:
        ws.transform("t", "u", step, options)
        mapped("u")
        assert ws.reduce("out", sql=SUMS)["rows"] == [{"n": 4, "s": 100.5}]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}Total,1,5\n{ROWS}",
        f"{HEAD}Ed,,unknown\n{ROWS}",
        f"{HEAD}Ed,sick,sick\n{ROWS}",
        f"{HEAD}Ed,,\n{ROWS}",
        f"{HEAD}{ROWS}Ed,,\n",
        f"{HEAD}{ROWS}Total Wine,3,55\n",
    ],
)
def test_a_real_record_is_never_dropped(ws, project, mapped, text):
    (project / "t.csv").write_text(text)
    ws.load("t", path="t.csv")
    reply = mapped("t")
    assert (reply["counts"]["a"], "table_notes" in reply) == (5, False)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}{ROWS}Total,3,55\n",
        f"{HEAD}{ROWS}Total,15,55\n",
        f"{HEAD}{ROWS}Ed,15,100.5\n",
        f"{HEAD}{ROWS}Yhteensä,,250\n",
        HEAD + ROWS.replace("Bo", "Total,1,10.50\nBo"),
    ],
)
def test_every_operation_stops_at_a_doubtful_row_until_it_is_settled(ws, project, ollama, text):
    ollama.respond = lambda p: "\n".join(f"{line[:3]} a" for line in text_of(p).split("\n"))
    (project / "t.csv").write_text(text, encoding="utf-8")
    ws.load("t", path="t.csv")

    def rows_of(made):
        return ws.inspect(made["name"])["lines"] - 1

    counts = [
        lambda **how: ws.map("Which?", "t", "out", ["a", "b"], **how)["counts"]["a"],
        lambda **how: ws.sql("SELECT name FROM t", **how)["total"],
        lambda **how: ws.reduce("t", **how)["total"],
        lambda **how: rows_of(ws.transform("t", "u", "dedupe", **how)),
        lambda **how: rows_of(ws.transform("t", "u", "sort", {"key": "name"}, **how)),
        lambda **how: rows_of(ws.filter("t", "u", "Di", "remove", **how)) + 1,
    ]
    for count in counts:
        with pytest.raises(InputError, match=r"line \d, may be a record or totals: .*summary_rows"):
            count()
        assert [count(summary_rows=how) for how in ("keep", "drop")] == [5, 4]
    assert ws.reduce("t", where={"name": "Cy"}, sum="amount")["rows"] == [{"count": 1, "sum": 30}]


def test_redaction_passes_over_no_row(ws, project):
    rows = "".join(f"u{n},opensesame,{n},{n}\n" for n in (1, 2, 4))
    text = f"user,password,a,b\nbo,letmein,old,high\n{rows}Total,letmein,7,7\n"
    (project / "t.csv").write_text(text)
    ws.load("t", path="t.csv")
    ws.transform("t", "safe", "redact")
    assert ws.search("safe", "opensesame|letmein")["total"] == 0


def test_a_table_sorted_across_files_is_still_one_table(ws, project, mapped):
    (project / "a.csv").write_text(f'{HEAD}Ann,1,10.50\n"C\ny",4,30\n')
    (project / "b.csv").write_text(f"{HEAD}Bo,2,20\nDi,8,40\n")
    ws.load("t", path=["a.csv", "b.csv"])
    ws.transform("t", "t", "sort", {"key": "amount", "numeric": True})
    mapped("t")
    rows = ws.reduce("out", sql="SELECT source, line, amount FROM results")["rows"]
    assert [tuple(row.values()) for row in rows] == [
        ("a.csv", 2, 10.5),
        ("b.csv", 2, 20),
        ("a.csv", 3, 30),
        ("b.csv", 3, 40),
    ]
    assert ws.inspect("t")["type"] == "table"
    assert ws.chunk("t", "records")["chunk_count"] == 4
    assert ws.get_chunk("t", 3) == f"{HEAD}Di,8,40\n"
    ws.filter("t", "few", "Ann|Di")
    mapped("few")
    assert ws.reduce("out", sql=SUMS)["rows"] == [{"n": 2, "s": 50.5}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.md",
            "Hosts\n\n| host | password | port |\n|---|---|---|\n| Oslo | let me\\|in | 22 |\n",
        ),
        ("a.md", "| API key | letmein |\n| City | Oslo |\n"),
        ("a.html", "<table><tr><td>City<td>Oslo<tr><td>Password<td>letmein</table>"),
        ("a.csv", "setting,is\ncity,Oslo\ndb_password,letmein\n"),
        ("a.csv", "env,key,value\nOslo,API_TOKEN,letmein\n"),
    ],
)
def test_secrets_are_redacted_under_and_beside_their_names(ws, project, name, text):
    (project / name).write_text(text)
    ws.load("t", path=name)
    ws.transform("t", "safe", "redact")
    assert [ws.search("safe", word)["total"] for word in (r"let|in\b", "Oslo")] == [0, 1]


def test_a_long_record_is_kept_whole(ws, mapped):
    ws.load("t", "word " * 600 + "needle\n")
    mapped("t")
    assert ws.reduce("out", sql="SELECT line FROM results WHERE text LIKE '%needle'")["total"] == 1


@pytest.mark.parametrize(
    ("step", "options"),
    [("sort", {"key": "name"}), ("dedupe", {"count": True}), ("select", {"fields": "amount"})],
)
def test_a_transform_names_the_totals_that_it_drops(ws, project, step, options):
    (project / "t.csv").write_text(f"{HEAD}{ROWS}Total,15,100.50\n")
    ws.load("t", path="t.csv")
    notes = ws.transform("t", "u", step, options)["table_notes"]
    assert notes == ["t.csv, line 6: totals, left out."]
    for keeps, given in [("redact", {}), ("whitespace", {}), ("sort", {"by_line": True})]:
        assert "table_notes" not in ws.transform("t", "u", keeps, given)


@pytest.mark.parametrize("label", ["Total", ""])
@pytest.mark.parametrize(
    ("pattern", "mode", "left", "noted"),
    [
        ("Ann|Bo|100", "keep", 2, True),
        ("Ann|Bo", "remove", 2, True),
        ("Ann|Bo", "keep", 2, False),
        ("Ann|100", "remove", 3, False),
        (",", "keep", 5, False),
        ("name", "remove", 5, False),
    ],
)
def test_totals_pass_a_filter_only_with_every_record(
    ws, project, label, pattern, mode, left, noted
):
    (project / "t.csv").write_text(f"{HEAD}{ROWS}{label},15,100.50")
    ws.load("t", path="t.csv")
    reply = ws.filter("t", "u", pattern, mode)
    assert ("line 6: totals, left out" in str(reply.get("table_notes"))) == noted
    assert (ws.inspect("u")["lines"] - 1, ws.reduce("u")["total"]) == (left, min(left, 4))


@pytest.mark.parametrize(("pattern", "total"), [("Di", 40), ("Cy|Di", 70), ("Bo", 20)])
def test_a_sorted_table_keeps_its_header_whichever_stretch_is_hit(ws, project, pattern, total):
    (project / "a.csv").write_text(f"{HEAD}Ann,1,10.50\nCy,4,30\n")
    (project / "b.csv").write_text(f"{HEAD}Bo,2,20\nDi,8,40\n")
    ws.load("t", path=["a.csv", "b.csv"])
    ws.transform("t", "t", "sort", {"key": "amount", "numeric": True})
    assert ws.filter("t", "few", pattern)["header_lines"] == 1
    assert ws.reduce("few", sum="amount")["rows"][0]["sum"] == total
    assert ws.reduce("t", sum="amount", source="b.csv")["rows"][0]["sum"] == 60
