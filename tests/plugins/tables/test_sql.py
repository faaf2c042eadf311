import csv
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import openpyxl
import pytest
from support.fakes import text_of

from rlm_core import InputError, LimitError, NotFoundError, TimeLimitError
from rlm_plugin_tables import worker

ENDLESS = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT {} FROM c"


def values(reply):
    return [tuple(row.values()) for row in reply["rows"]]


def test_a_join_of_a_file_a_sheet_and_a_map_can_be_mapped_searched_and_exported(
    ws, mcp, ollama, project
):
    ollama.respond = lambda p: "\n".join(
        f"{line[:3]} {'late' if 'late' in line else 'fine'}" for line in text_of(p).split("\n")
    )
    (project / "orders.csv").write_text(
        "id;shop;amount\n1;a;10,50\n2;a;20,25\n3;b;7,00\n4;a;40,00\n"
    )
    (project / "notes.jsonl").write_text(
        "".join(
            f'{{"order": {n}, "note": "{t}"}}\n'
            for n, t in enumerate(["late", "too late", "late", "good"], 1)
        )
    )
    book = openpyxl.Workbook()
    book.active.title = "Shops"
    for row in (["shop", "region"], ["a", "East"], ["b", "West"]):
        book.active.append(row)
    book.create_sheet("Other").append(["x", "y"])
    book.save(project / "book.xlsx")
    for name in ("orders.csv", "notes.jsonl", "book.xlsx"):
        ws.load(name.partition(".")[0], path=name)
    ws.map("Late?", "notes", "moods", ["late", "fine"])
    query = """SELECT region, quantile_cont(amount, 0.95) AS p95, sum(amount) AS total
        FROM orders o JOIN "book/Shops" USING (shop) JOIN moods m ON m."order" = o.id
        WHERE m.value = 'late' GROUP BY ALL ORDER BY 1"""
    reply = mcp("sql", query=query, output_name="late", export="late.csv")
    assert (values(reply), reply["total"]) == ([("East", 19.7625, 30.75), ("West", 7, 7)], 2)
    assert ws.search("late", "West")["total"] == 1
    assert ws.map("Late?", "late", "again", ["late", "fine"])["counts"]["fine"] == 2
    assert values(ws.sql("SELECT sum(total) FROM late")) == [(37.75,)]
    with (project / "late.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == ["East", "19.7625", "30.75"]
    (project / "notes.jsonl").write_text('{"order": 1, "note": "good"}\n{"order": 2}\n')
    ws.load("notes", path="notes.jsonl")
    assert ws.sql("SELECT count(*) FROM moods")["stale"] is ws.reduce("moods")["stale"] is True
    assert "stale" not in ws.sql("FROM late")
    (project / "orders.csv").write_text("changed")
    assert ws.sql("FROM late")["stale"] is True


def test_stored_rows_keep_their_types_places_and_caveats(ws):
    ws.load("t", "zip,v,day\n01234,3.10,5 Mar 2024\n12345,3.9,6 Mar 2024\n")
    ws.sql("SELECT * FROM t WHERE zip = '12345'", output_name="u")
    assert values(ws.sql("SELECT *, day + 1 FROM u")) == [
        ("12345", "3.9", "2024-03-06", "t", 3, "2024-03-07")
    ]
    ws.runtime.store.results.replace("r", [("a", {})], {"status": "partial"})
    ws.sql("FROM r", output_name="u")
    assert (ws.sql("FROM u")["status"], "partial" in ws.reduce("u")["caveat"]) == ("partial", True)


def test_rows_keep_their_source_and_line_in_every_kind_of_block(ws, project):
    rows = [
        f'{n},"100% ""of""\nit",{n % 7}' if n % 1000 == 5 else f"{n},{'x' * 40},{n % 7}"
        for n in range(60_000)
    ]
    rows[50_000] += "\n"
    (project / "a%.csv").write_text("id,text,n\n" + "\n".join(rows))
    (project / "b.csv").write_text("id,text,n\n-1,y,3\n")
    ws.load("t", path=".")
    found = ws.sql('SELECT source, line, text FROM "t/*.csv" WHERE id IN (5, 6, 59999, -1)')
    assert values(found) == [
        ("a%.csv", 7, '100% "of"\nit'),
        ("a%.csv", 9, "x" * 40),
        ("a%.csv", 60_062, "x" * 40),
        ("b.csv", 2, "y"),
    ]
    assert values(ws.sql('SELECT count(*), sum(n) FROM "t/a%"')) == [
        (60_000, sum(n % 7 for n in range(60_000)))
    ]


def test_any_text_is_a_table_of_lines_and_named_groups_make_columns(ws):
    ws.load("log", "GET /a took 12ms\nnoise\nGET /b took 30ms\nGET /a took 20ms\n")
    assert values(ws.sql("SELECT line FROM log WHERE regexp_matches(text, '/a')")) == [(1,), (4,)]
    ws.transform("log", "calls", "extract", {"pattern": r"(?P<path>/\w) took (?P<ms>\d+)"})
    assert values(ws.sql("SELECT path, avg(ms), max(line) FROM calls GROUP BY 1 ORDER BY 1")) == [
        ("/a", 16, 4),
        ("/b", 30, 3),
    ]
    assert ws.sql('FROM "calls/lines"')["total"] == 3


def test_nested_json(ws):
    rows = [
        {
            "user": {"id": 1, "tags": []},
            "items": [{"sku": "x", "n": 2}],
            "any": 1,
            "ok": True,
            "s": "",
        },
        {
            "user": {"id": 2, "tags": ["a"]},
            "items": [{"sku": "x", "n": 0.5}, {}],
            "any": {"a": 1},
            "ok": False,
            "s": "\0",
        },
    ]
    ws.load("t", "\n".join(map(json.dumps, rows)))
    assert values(ws.sql("SELECT sum(i.n), max(t.user.id) FROM t, unnest(items) u(i)")) == [
        (2.5, 2)
    ]
    assert values(ws.sql('SELECT "any", s FROM t')) == [(1, ""), ({"a": 1}, "\0")]
    assert values(ws.sql("SELECT t.user ->> 'id' FROM t WHERE ok")) == [("1",)]


def test_rare_keys_share_a_column_unless_they_are_named(ws):
    ws.load("t", "\n".join(json.dumps({f"k{n}": n, "a": 1}) for n in range(5000)))
    (last,) = ws.sql("FROM t OFFSET 4999")["rows"]
    assert (len(last) < 110, last["other"]) == (True, {"k4999": 4999})
    assert values(ws.sql("SELECT sum(a), sum(k4000) FROM t")) == [(5000, 4000)]


def test_parquet_and_sqlite(ws, project):
    rows = "SELECT * FROM (VALUES ('3.10', 1.5, DATE '2024-03-05', [1]), ('12', 2, NULL, [])) t(v, n, d, l)"
    duckdb.execute(f"COPY ({rows}) TO '{project}/a.parquet'")
    with closing(sqlite3.connect(project / "b.sqlite")) as db, db:
        db.executescript("CREATE TABLE names (v, name); INSERT INTO names VALUES ('x', 'Peña')")
    ws.load("t", path=".")
    assert values(ws.sql('SELECT list(v), sum(n), max(year(d)), sum(len(l)) FROM "t/a"')) == [
        (["3.10", "12"], 3.5, 2024, 1)
    ]
    assert values(ws.sql('SELECT name FROM "t/names"')) == [("Peña",)]
    assert ws.search("t", "Peña|2024-03-05")["total"] == 2


def test_inspect_shows_what_a_first_query_needs(ws, project):
    (project / "a.csv").write_text("day,amount,code\n5 Mar 2024,$1.50,7\n6 Mar 2024,$9,x\n")
    (project / "b.json").write_text('{"orders": [{"to": {"city": "Oslo"}}], "refunds": [{"n": 5}]}')
    ws.load("t", path=".")
    ws.load("j", path="b.json")
    (first,) = ws.inspect("t")["tables"]["first"][:1]
    assert list(first["columns"].values()) == [
        "date",
        "decimal ($)",
        "text (mixes numbers and other text, such as 'x')",
    ]
    assert first["rows"][0] == ["5 Mar 2024", "$1.50", "7"]
    assert ws.sql(f'FROM "t/{first["source"]}"')["total"] == 2
    orders, refunds = ws.inspect("j")["tables"]["first"]
    assert (orders["columns"], refunds["source"]) == ({"to": "object (city)"}, "refunds")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM t",
        "WITH gone AS (DELETE FROM t RETURNING *) FROM gone",
        "ATTACH 'made.db'",
        "COPY t TO 'made.csv'",
        "INSTALL json",
        "SET threads = 1",
        "PRAGMA database_list",
        "SHOW TABLES",
        "SELECT 1; SELECT 2",
        "FROM read_text('own.csv')",
        "FROM 'own.csv'",
        "FROM query($$FROM 'own.csv'$$)",
        "WITH a AS (FROM 'own.csv'), \"own.csv\" AS (SELECT 1) FROM a",
        "SELECT current_setting('allowed_paths')",
        "FROM duckdb_views",
        "-- nothing",
        "SELECT '\0'",
    ],
)
def test_sql_only_reads_tables(ws, project, query):
    (project / "own.csv").write_text("a,b\n1,2\n")
    ws.load("t", "a,b\n1,2\n")
    with pytest.raises((InputError, NotFoundError)):
        ws.sql(query)
    assert [path.name for path in project.iterdir()] == ["own.csv"]


def test_the_database_itself_cannot_open_a_file(ws, project):
    (project / "own.csv").write_text("secret,b\n1,2\n")
    (plan,) = values(ws.sql(f"SELECT json_serialize_plan($$FROM '{project}/own.csv'$$)"))
    assert "disabled by configuration" in str(plan)


def test_limits_of_output_memory_and_time(ws, monkeypatch):
    with pytest.raises(LimitError, match="bytes"):
        ws.sql("SELECT repeat('x', 100000) FROM range(1000000)", output_name="u")
    with pytest.raises(LimitError, match="sandbox_memory"):
        ws.sql("SELECT len(list(repeat('x', 1000) || range)) FROM range(100000000)")
    monkeypatch.setattr(worker, "SECONDS", 0.5)
    with pytest.raises(TimeLimitError):
        ws.sql(ENDLESS.format("count(*)"))
    assert ws.list()["total"] == 0


def test_errors_name_the_columns_and_the_tables(ws):
    ws.load("t", "a,b\nx,2\ny,3\n")
    with pytest.raises(InputError, match=r"nope.*t has: a text, b integer, source text"):
        ws.sql("SELECT nope FROM t")
    with pytest.raises(NotFoundError, match="loaded context: t"):
        ws.sql("FROM u")


def test_a_limit_keeps_the_total_and_pages_keep_the_rows(mcp, rlm):
    assert (
        mcp("sql", query="FROM range(500)")["total"],
        mcp("sql", query="FROM range(500)")["omitted"],
    ) == (500, 300)
    pages = mcp.pages("sql", query="FROM range(9000)", limit=9000)
    assert [row["range"] for page in pages for row in page["rows"]] == list(range(9000))
    assert rlm("sql", "SELECT 7 / 2 AS half").stdout.split() == ["half", "3.5"]


def test_confined_code_has_the_same_sql(ws):
    ws.load("t", "a,b\nx,2\ny,3\n")
    ws.load("u", "a,c\nx,10\nz,1\n")
    code = "result = sql('SELECT b * c AS n FROM context JOIN u USING (a)')"
    assert ws.exec(code, "t")["result"] == [{"n": 20}]


def test_a_table_is_parsed_once_and_goes_with_its_context(ws):
    def kept():
        return {
            path: path.stat().st_mtime_ns for path in ws.runtime.store.folder.rglob("*.parquet")
        }

    ws.load("t", "a,b\nx,2\ny,3\n")
    ws.store_result("r", "secret")
    ws.sql("FROM t, r")
    first = kept()
    ws.reduce("t", sum="b")
    ws.reduce("r")
    assert (len(first), kept()) == (2, first)
    ws.store_result("r", "another")
    assert ws.sql("FROM r")["total"] == 2
    ws.delete("t")
    ws.delete("r", results=True)
    assert not kept()


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS lists no memory maps")
def test_no_operation_imports_duckdb_into_the_caller(tmp_path):
    code = (
        "import sys, rlm_core; ws = rlm_core.Workspace(data_dir=sys.argv[1]); ws.load('t', 'a,b\\nx,2\\ny,3\\n');"
        "ws.inspect('t'); ws.chunk('t'); ws.filter('t', 'u', 'x'); ws.transform('t', 'u', 'sort', {'key': 'b'});"
        "import psutil; print([m for p in psutil.Process().children() for m in p.memory_maps() if 'duckdb' in m.path]);"
        "ws.sql('FROM t'); print('duckdb' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["[]", "False"]


def test_the_files_of_a_path_are_tables_as_they_are_now(ws, project):
    (sales := project / "Sales.csv").write_text("shop,amount\na,1\nb,20\n")
    (project / "shops.csv").write_text("shop,town\na,Oslo\nb,Oslo\n")
    query = 'SELECT sum(amount) AS n FROM sales JOIN "shops.csv" USING (shop)'
    assert ws.sql(query, path=".")["rows"] == [{"n": 21}]
    sales.write_text("shop,amount\na,1\nb,20\na,300\n")
    assert ws.sql(query, path=".", output_name="kept")["rows"] == [{"n": 321}]
    assert ws.sql("SELECT max(n + amount) AS n FROM kept, sales", path=".")["rows"] == [{"n": 621}]
    with pytest.raises(NotFoundError, match=r"Sales\.csv"):
        ws.sql("FROM sale", path=".")
    with pytest.raises(NotFoundError):
        ws.sql(query)
