"""Tables as people save them, and the values that they must give."""

import json
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings, strategies as st

from rlm_core import ColumnSample, InputError, LimitError, column_types

SUBTOTALS = "region,item,amount,margin\nEast,a,100,10%\nEast,b,300,30%\nEast {0},,400,25%\nWest,a,100,20%\nWest,b,400,10%\nWest {0},,500,12%\n{0},,900,18%\nSource: finance,,,\n"
NESTED = "state,city,amount\nA,x,11\nA,x,23\nA,,34\nA,y,5\nA,y,47\nA,,52\n,,86\nB,z,19\nB,z,60\nB,,79\n,,79\n,,165\n"


@pytest.fixture
def query(ws, project):
    def run(text, sql="SELECT count(*), sum(amount) FROM t", name="t.csv", **options):
        (project / name).write_text(text, encoding="utf-8")
        ws.load("t", path=name)
        return [tuple(row.values()) for row in ws.sql(sql, **options)["rows"]]

    return run


def column(*cells):
    return "k\tn\n" + "".join(f"row\t{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("text", "count", "total"),
    [
        *((SUBTOTALS.format(word), 4, 900) for word in ("Total", "yhteensä", "Σύνολο")),
        (NESTED, 6, 165),
        ("country,amount\nA,10.1\nB,20.2\nC,30.4\nTotal,60.8\nNote: rounded,\n", 3, 60.7),
        ("item,amount\nEast,\na,17\nb,31\nTotal,48\nWest,\nc,5\nd,72\nTotal,77\n", 4, 125),
        ("item,amount\na,17\nb,31\nSubtotal,48\nTax,9.60\nTotal,57.60\n", 3, 57.6),
        (",amount,2024\n1,5,7\n2,6,9\n", 2, 11),
        ("car,rating,amount\na,poor,5\nb,average,90\nc,good,7\n", 3, 102),
        ("id,amount\n1,10\n2,20\n3,30\n", 3, 60),
        ("item,amount\na,5\nb,5\nc,5\nd,5\n", 4, 20),
        (
            '"id","size","amount"\n"1","pipe 5\\" long",2\n"2","said \\"no\\", left",3\n"3","plain",4\n',
            3,
            9,
        ),
        ('path,amount\n"C:\\dir\\",2\n"D:\\",5\n', 2, 7),
        ("'name','amount'\n'Peru, PE',3\n'Côte d''Ivoire',4\n", 2, 7),
        ("item,amount,\nbolt,2,\nnut,3,\npin,4,checked\n", 3, 9),
        ("item,amount,\n" + "bolt,2,\n" * 300 + "pin,4,checked\n", 301, 604),
        ("item,amount\na,7\nb,n/a\nc,-\nd,11\n", 4, 18),
    ],
)
def test_counts_and_sums(query, text, count, total):
    assert query(text) == [(count, total)]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("code,\nalpha,\nbeta,\ngamma,\n", 3),
        ("name,\nAda,\nBen,\nCy,\nDee,left early\nEd,\nFay,\n", 6),
    ],
)
def test_no_line_of_data_is_taken_for_a_title(query, text, count):
    assert query(text, "SELECT count(*) FROM t") == [(count,)]


@pytest.mark.parametrize(
    ("text", "kept", "dropped"),
    [
        ("item,amount\na,100\nb,300\nc,600\nAll,1000\n", 2000, 1000),
        ("payee,memo,amount\nShell,,50\nTotal,,50\nAldi,food,23\nLidl,food,11\n", 134, 84),
        ("payee,amount,ref\nrent,500.10,a\ngas,250.15,b\ntransfer,750.25,\n", 1500.5, 750.25),
        ("product,amount\na,1\nb,2\n\nTargets,2025\nx,100\ny,200\n", 2328, 3),
        ("land,amount\nChad,1712\nWorld,9151\nPeru,3305\nOman,4134\n", 18302, 9151),
    ],
)
def test_a_doubtful_row_stops_only_a_query_that_it_changes(query, text, kept, dropped):
    with pytest.raises(InputError, match="Set `summary_rows` to keep or drop"):
        query(text)
    assert [query(text, summary_rows=how)[0][1] for how in ("keep", "drop")] == [kept, dropped]
    assert query(text, "SELECT count(*) FROM t WHERE line = 2") == [(1,)]


def test_even_a_certain_total_can_be_kept(query):
    assert query(SUBTOTALS.format("Total"), summary_rows="keep_all") == [(8, 2700)]


def test_subtotals_are_found_far_down_a_large_table(query):
    groups = [[(n * 7919 + g) % 1000 - 100 for n in range(40_000)] for g in range(3)]
    text = "".join(
        "".join(f"group {g},an item,{n}\n" for n in own) + f"group {g},,{sum(own)}\n"
        for g, own in enumerate(groups)
    )
    assert query(f"group,item,amount\n{text}") == [(120_000, sum(map(sum, groups)))]


def test_rows_that_are_all_wider_than_the_header_are_refused(query):
    with pytest.raises(InputError, match="line 2, has more cells"):
        query("item,amount\na,1,500\nb,2,750\nc,3,200\nd,900\n")


@pytest.mark.parametrize(
    ("cells", "total", "largest"),
    [
        (["9", "10", ""], 19, 10),
        (["1,234", "2.5"], 1236.5, 1234),
        (["1.234", "2,5"], 1236.5, 1234),
        (["1.234,50 €", "\u22124,50 €"], 1230, 1234.5),
        (["$1,234", "($34)", "-$100"], 1100, 1234),
        (["1\u00a0234", "1,23,456", "10"], 124_700, 123_456),
        (["0.1", " 0.2 "], 0.3, 0.2),
        (["1e3", "2.5"], 1002.5, 1000),
        (["12%", "7.5%"], 19.5, 12),
    ],
)
def test_written_numbers_are_numbers(query, cells, total, largest):
    assert query(column(*cells), "SELECT sum(n), max(n) FROM t") == [(total, largest)]


@settings(max_examples=50)
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.booleans())
def test_money_is_read_exactly_in_either_notation(cents, commas):
    cells = [f"{Decimal(c) / 100:,.2f}" for c in cents]
    cells = [c.translate(str.maketrans(".,", ",.")) for c in cells] if commas else cells
    (sample := ColumnSample()).add(cells)
    assert [column_types([sample])[0].value(cell) * 100 for cell in cells] == cents


@pytest.mark.parametrize(
    "cells",
    [
        ["12/15/2023", "3/5/2024"],
        ["15/12/23", "05/03/24"],
        ["15.12.2023", "5.3.2024"],
        ["Dec 15, 2023", "Tuesday, March 5th, 2024"],
        ["15-DEC-23", "05-Mar-24"],
        ["15. Dezember 2023", "5. März 2024"],
        ["15 de diciembre de 2023", "5 mars 2024"],
        ["2023年12月15日", "2024/3/5"],
        ["2023-12-15T23:30:00-07:00", "2024-03-05T23:30:00-07:00"],
        ["12/15/2023 1:05 PM", "N/A", "3/5/2024 12:00:01 am"],
    ],
)
def test_dates_are_dates(ws, query, cells):
    assert query(column(*cells), "SELECT min(n)::DATE, max(n)::DATE FROM t") == [
        ("2023-12-15", "2024-03-05")
    ]
    ws.transform("t", "u", "sort", {"key": "n", "reverse": True})
    assert ws.slice("u")["text"].splitlines()[1] == f"row\t{cells[-1]}"


def test_a_type_is_judged_by_the_whole_column(query):
    rows = [f"{n % 12 + 1}/{n % 11 + 1}/2024,{n}.000\n" for n in range(1, 999)] * 80
    text = "day,amount\n" + "".join(rows) + '31/12/2024,"0,5"\n'
    assert query(text, "SELECT max(day), min(amount), max(amount) FROM t") == [
        ("2024-12-31", 0.5, 998_000)
    ]


@pytest.mark.parametrize(
    ("cells", "option", "largest"),
    [
        (["01/02/2024", "03/01/2024"], {"date_order": "dmy"}, "2024-02-01"),
        (["1,234", "5"], {"decimal_mark": ","}, 5),
        (["3.9", "3.10"], {"decimal_mark": "."}, 3.9),
    ],
)
def test_an_open_notation_is_named_with_its_option(ws, query, cells, option, largest):
    with pytest.raises(InputError, match=f"Set `{next(iter(option))}`"):
        query(column(*cells), "SELECT max(n) FROM t")
    with pytest.raises(InputError, match=f"Set `{next(iter(option))}`"):
        ws.transform("t", "u", "sort", {"key": "n"})
    assert query(column(*cells), "SELECT max(n) FROM t", **option) == [(largest,)]


@pytest.mark.parametrize(("order", "first"), [("dmy", "03/01/2024"), ("mdy", "01/02/2024")])
def test_sort_takes_the_date_order_of_a_column_among_its_options(ws, order, first):
    ws.load("t", content=column("01/02/2024", "03/01/2024"))
    ws.transform("t", "u", "sort", {"key": "n", "date_order": order})
    assert ws.slice("u")["text"].splitlines()[1] == f"row\t{first}"
    with pytest.raises(InputError, match="date_order"):
        ws.transform("t", "u", "sort", {"key": "n", "date_order": "backwards"})


@pytest.mark.parametrize("cells", [["12", "abc", "9"], ["$1", "€2"], ["010", "9"], ["7%", "0.07"]])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(n) FROM t",
        "SELECT count(*) FROM t WHERE n > 3",
        "SELECT count(*) FROM t WHERE trim(n) BETWEEN '1' AND '9'",
        "SELECT max(a) FROM (SELECT coalesce(n, '') AS a FROM t)",
        "WITH u(a) AS (SELECT n FROM t) SELECT a FROM u ORDER BY a",
        "SELECT n FROM t GROUP BY 1 ORDER BY 1 DESC LIMIT 1",
        "SELECT rank() OVER (ORDER BY r.n) FROM t r",
        "SELECT arg_max(k, n) FROM t",
        "SELECT * FROM t ORDER BY 2",
        "SELECT * EXCLUDE (k) FROM t ORDER BY 1",
        "SELECT * FROM (SELECT n FROM t) ORDER BY ALL",
        "WITH u(a, b) AS (FROM t) SELECT k FROM (FROM u ORDER BY 2 LIMIT 1) v(k)",
        "SELECT b.* FROM (SELECT 1 AS x, 'row' AS k) a JOIN t b USING (k) ORDER BY 2",
        "SELECT * FROM (SELECT 1 AS x, 'row' AS k) a JOIN t USING (k) ORDER BY 3",
        "SELECT 'x' UNION SELECT n FROM t ORDER BY 1",
        "SELECT max(COLUMNS(*)) FROM t",
    ],
)
def test_what_only_looks_like_numbers_is_neither_added_nor_ranked(query, cells, sql):
    with pytest.raises(InputError, match=r"number\(column"):
        query(column(*cells), sql)


@pytest.mark.parametrize(
    ("sql", "first"),
    [
        ("SELECT * FROM t ORDER BY 4 DESC", ("row", "abc", "t.csv", 4)),
        ("SELECT * EXCLUDE (n, source) FROM t ORDER BY 2", ("row", 2)),
        ("SELECT * REPLACE (number(n) AS n) FROM t ORDER BY 2", ("row", 9, "t.csv", 3)),
        ("FROM (SELECT n, min(line) FROM t GROUP BY 1) ORDER BY 2", ("12", 2)),
        ("SELECT max(COLUMNS(* EXCLUDE (n, source))) FROM t", ("row", 4)),
        ("SELECT count(*), count(COLUMNS('^n')) FROM t", (3, 3)),
    ],
)
def test_the_other_columns_behind_a_star_can_be_ranked(query, sql, first):
    assert query(column("12", "9", "abc"), sql)[0] == first


def test_stars_that_keep_doubling_are_refused(query):
    steps = ", ".join(f"c{n + 1} AS (FROM c{n} a, c{n} b)" for n in range(40))
    with pytest.raises(LimitError, match="too many columns"):
        query(column("12", "abc"), f"WITH c0 AS (FROM t), {steps} FROM c40")


def test_such_a_column_can_be_grouped_and_converted(query):
    text = column("3.1", "3.10", "3.9", "3.10")
    assert query(text, "SELECT n, count(*) FROM t GROUP BY n ORDER BY n") == [
        ("3.1", 1),
        ("3.10", 2),
        ("3.9", 1),
    ]
    assert query(column("1,234", "5", "soon"), "SELECT number(n, '.') AS n FROM t ORDER BY n") == [
        (5,),
        (1234,),
        (None,),
    ]
    assert query(column("01234", "12345"), "SELECT max(n) FROM t") == [("12345",)]


def test_json_files_are_records_or_wrap_them(ws, project, query):
    items = [{"sku": "x", "amount": 30}, {"sku": "y", "amount": 60}]
    for n in range(3):
        (project / f"order{n}.json").write_text(
            json.dumps({"id": n, "amount": 100, "items": items[: 2 * n]})
        )
        (project / f"page{n}.json").write_text(json.dumps({"page": n, "items": items}))
    ws.load("c", path=".")
    assert ws.reduce("c", source="order*.json", sum="amount")["rows"] == [{"count": 3, "sum": 300}]
    assert ws.reduce("c", source="order*.json!/items", sum="amount")["rows"] == [
        {"count": 4, "sum": 180}
    ]
    assert ws.reduce("c", source="page*.json", sum="amount")["rows"] == [{"count": 6, "sum": 270}]
    with pytest.raises(InputError, match=r"page\*.json/items, page\*.json/top"):
        ws.reduce("c", source="page*.json")
    both = json.dumps({"orders": items, "refunds": items[:1]})
    with pytest.raises(InputError, match="orders, refunds"):
        query(both, name="t.json")
    assert query(both, 'SELECT sum(amount) FROM "t/refunds"', name="t.json") == [(30,)]
    assert query(
        '{"u1": {"amount": 1}, "u2": {"amount": 2}}', "SELECT key, amount FROM t", name="t.json"
    ) == [("u1", 1), ("u2", 2)]


@pytest.mark.parametrize(("rows", "count"), [("", 0), ("a,\nb,\n", 2)])
def test_a_column_without_values_fits_any_use(query, rows, count):
    sql = "SELECT count(*), sum(amount), max(lower(amount)), bool_or(amount LIKE 'a%') FROM t"
    assert query(f"item,amount\n{rows}", sql) == [(count, None, None, None)]


@pytest.mark.parametrize(
    ("text", "count", "total"),
    [
        ("n,amount\na,1.2e3\nb,3.4e3\nc,7.7e2\nTotal,5.37e3\n", 3, 5370),
        ("n,amount\na,0.00000012\nb,0.00000034\nc,0.00000077\nTotal,0.00000123\n", 3, 1.23e-6),
        ("n,amount\na,5\nb,8\nTotal,=SUM(B2:B3)\n", 2, 13),
        ("n,amount\n---,------\na,5\nb,8\n", 2, 13),
        ('n,amount\na," $ 1,200.00 ", \nb, $ -   \nc, $ (5.00)\n', 3, 1195),
        ("amount,2024-01,2024-02\n5,5,6\n8,8,1\n", 2, 13),
        ("n,amount,Sales,Sales\nn,amount,Q1,Q2\na,4,1,2\nb,9,5,9\nc,2,3,30\n", 3, 15),
    ],
)
def test_tables_as_programs_export_them(query, text, count, total):
    assert query(text) == [(count, total)]


@pytest.mark.parametrize(
    "foot", ["Average,160.46\nMin,33.10\nMax,410.00\n", "Min,33.10\nMean,160.46\nMax,410.00\n"]
)
def test_statistics_below_a_table_are_in_doubt(query, foot):
    text = f"n,amount\na,120.50\nb,33.10\nc,78.25\nd,410.00\n{foot}"
    with pytest.raises(InputError, match="summary_rows"):
        query(text)
    assert query(text, summary_rows="drop") == [(4, 641.85)]


def test_a_total_of_what_is_no_number_is_in_doubt(query):
    with pytest.raises(InputError, match="summary_rows"):
        query("n,time\na,1:30\nb,2:15\nTotal,3:45\n", "SELECT count(*) FROM t")


def test_dates_can_name_columns(query):
    text = "region,1/1/2024,2/1/2024\nEast,5,6\nWest,8,1\n"
    assert query(text, 'SELECT count(*), sum("1/1/2024") FROM t') == [(2, 13)]


def test_no_column_is_lost_to_another_of_its_name(query):
    assert query("a,b,a,a_3\n1,2,3,4\n", "SELECT * EXCLUDE (source, line) FROM t") == [(1, 2, 3, 4)]


def test_the_cells_of_a_sheet_are_not_divided(ws, project):
    book = openpyxl.Workbook()
    for cell in ("tags", "a;b;c", "d;e;f"):
        book.active.append([cell])
    book.save(project / "t.xlsx")
    ws.load("t", path="t.xlsx")
    assert ws.sql("SELECT count(tags) AS n FROM t")["rows"] == [{"n": 2}]


@pytest.mark.parametrize(
    "cells",
    [["9:30", "10:15"], ["09:30 AM", "01:15 PM"], ["Jan-24", "Feb-24"], ["1/2024", "2/2023"]],
)
def test_parts_of_dates_are_not_ranked_as_text(query, cells):
    with pytest.raises(InputError, match="try_strptime"):
        query(column(*cells), "SELECT max(n) FROM t")
    assert query(column("09:30", "10:15"), "SELECT max(n) FROM t") == [("10:15",)]


def test_nested_numbers_in_quotes_are_not_ranked_as_text(query):
    text = '{"u": {"n": "9", "id": "9"}, "id": 1}\n{"u": {"n": "12", "id": "12"}, "id": 2}\n'
    with pytest.raises(InputError, match=r"number\(column"):
        query(text, "SELECT max(u.n) FROM t", name="t.jsonl")
    assert query(text, "SELECT max(number(u.n)), max(id) FROM t", name="t.jsonl") == [(12, 2)]


def test_a_tiny_number_does_not_become_zero(query):
    with pytest.raises(InputError, match="AS DOUBLE"):
        query(column("1e-12", "3e-12", "x"), "SELECT sum(number(n)) FROM t")


def test_a_time_at_the_start_of_the_calendar_is_read(query):
    text = column("0001-01-01T00:00:00+01:00", "2024-01-01T05:00:00+02:00")
    assert query(text, "SELECT max(n) FROM t") == [("2024-01-01 03:00:00",)]


@pytest.mark.parametrize(
    ("record", "total"),
    [
        ({"amount": 2**64 - 1}, 2**64 - 1),
        ({"amount": None}, None),
        ({"amount": 1, "a": "\ud83d"}, 1),
    ],
)
def test_unusual_json_values_are_read(query, record, total):
    assert query(json.dumps(record), name="t.jsonl") == [(1, total)]


def test_an_empty_result_can_be_queried(ws, query):
    query("day,amount\n2024-01-01,5\n", "SELECT * FROM t WHERE amount > 5", output_name="e")
    assert ws.sql("SELECT count(*) AS n, sum(e.amount) AS s FROM e")["rows"] == [
        {"n": 0, "s": None}
    ]
    assert ws.reduce("e", where={"day": ">2024-01-01"}, sum="amount")["matched"] == 0


@pytest.mark.parametrize(
    "text", ["land,2024\nPeru,5\nChad,17\nOman,9\n", "n,1,2,3\na,5,1,7\nb,17,4,4\nc,9,0,2\n"]
)
def test_a_header_of_numbers_is_never_silently_a_record(query, text):
    with pytest.raises(InputError, match="line 1, may be a record or the header"):
        query(text, "SELECT sum(column2) FROM t")
    assert query(text, "SELECT sum(column2) FROM t", summary_rows="drop") == [(31,)]


def test_json_keys_in_another_letter_case_are_one_column(query):
    assert query('{"amount": 1}\n{"Amount": 2}\n', name="t.jsonl") == [(2, 3)]


def test_notes_scattered_above_and_below_are_no_header_and_no_records(query):
    rows = "".join(f"person {n},{n * n},x,y,z,w\n" for n in range(1, 9))
    above = "A title,,,,,\nsome words,,,,,more\nat,the,top,,of,it\nname,amount,a,b,c,d\n"
    assert query(above + rows) == [(8, 204)]
    below = "Some,,,,,\n,more words,at the,,,\n,,,,,end\n"
    with pytest.raises(InputError, match="may be a record or a note"):
        query(above + rows + below)
    assert query(above + rows + below, summary_rows="drop") == [(8, 204)]
    assert query(above + rows + "late,,,,,x\nlater,,x,,,\n") == [(10, 204)]


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("SELECT DISTINCT * FROM t", 2),
        ("SELECT DISTINCT * EXCLUDE (source, line) FROM t", 2),
        ("SELECT *, count(*) FROM t GROUP BY ALL", 2),
        ("FROM t UNION FROM u", 3),
        ("FROM t INTERSECT FROM u", 1),
        ("FROM t EXCEPT FROM u", 1),
        ("FROM t NATURAL JOIN u", 2),
        ("SELECT DISTINCT *, line FROM t", 3),
    ],
)
def test_where_a_row_stands_does_not_make_it_differ(ws, query, sql, count):
    ws.load("u", "item,amount\nc,50\na,7\n")
    assert len(query("item,amount\na,7\na,7\nb,20\n", sql)) == count
    assert len(ws.sql("FROM t UNION ALL FROM u")["rows"][0]) == 4
    with pytest.raises(InputError, match="USING"):
        ws.sql("SELECT t.line FROM t NATURAL JOIN u")


@pytest.mark.parametrize("sql", ["max(n)", "sum(n)", "sum(number(n))"])
def test_numbers_with_units_are_neither_ranked_as_text_nor_dropped(query, sql):
    with pytest.raises(InputError, match="regexp_extract"):
        query(column("$96.3M", "$858.4M", "$12.0K", "$123"), f"SELECT {sql} FROM t")
