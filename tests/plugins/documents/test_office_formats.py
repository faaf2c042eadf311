import sqlite3
from contextlib import closing
from struct import pack

import duckdb
import openpyxl
import pytest
import xlwt
from support.binary_office import compound_file, ppt, record, shape, utf16, wide, xlsb
from support.office import load, opendocument, saved, unzipped, zipped

RAISED = pack("<IHI", 4, 0, 0) + pack("<2I", 2, 0) + pack("<2IH", 2, 1 << 19, 30)
TABLE = [
    record(0xF004, [record(0xF122, pack("<HI", 0x39F, 1), 1)]),
    shape("0", anchor=(9, 0)),
    shape("3", anchor=(0, 0)),
]
COMMENT = record(5003, record(12000, [record(4026, utf16("Sure?"), 1)]))
PPT = ppt(
    [shape("106", style=RAISED), shape("Plan", role=0), shape("*")],
    [],
    [record(0xF003, TABLE), COMMENT],
    notes="Slowly",
)
ODP = opendocument(
    "presentation",
    '<page><frame><p>10^6</p></frame><frame class="title"><p>Plan</p></frame>'
    "<notes><frame><p>Slowly</p></frame></notes></page><page/><page><frame><table><table-row>"
    "<table-cell><p>3</p></table-cell><table-cell><p>0</p></table-cell></table-row></table></frame>"
    "<annotation><p>Sure?</p></annotation></page>",
)


@pytest.mark.parametrize("name", ["a.ppt", "a.odp", "unnamed"])
@pytest.mark.parametrize("data", [PPT, ODP], ids=["ppt", "odp"])
def test_slides_are_pages(ws, project, name, data):
    _, skipped = load(ws, project, {name: data})
    assert [(m["page"], m["text"]) for m in ws.search("t", ".")["matches"]] == [
        (1, "# Plan"),
        (1, "10^6"),
        (1, "Notes: Slowly"),
        (3, "| 3 | 0 |"),
        (3, "Comment: Sure?"),
    ]
    assert skipped == {name: "1 of 3 slides have no text: 2"}


def test_a_binary_workbook_keeps_formats_comments_and_hidden_sheets(ws, project):
    cells = [
        (0, pack("<I", 0)),
        (7, pack("<3I", 0, 0, 0)),
        (5, pack("<2Id", 1, 1, 45351)),
        (2, pack("<2Ii", 2, 2, 7 << 2 | 3)),
        (13, pack("<Ii", 3, -5 << 2 | 2)),
        (0, pack("<I", 1)),
        (8, pack("<2I", 1, 0) + wide("result")),
        (4, pack("<2IB", 2, 0, 1)),
        (3, pack("<2IB", 3, 0, 7)),
        (176, pack("<4I", 0, 1, 0, 0)),
    ]
    data = xlsb(cells, ["dd/mm/yy", "0%", '"$"0.00'], "Check")
    assert load(ws, project, {"book": data})[0] == {
        "book!/Q1": "shared,2024-02-29,7%,-$5.00\nshared,result,TRUE,#DIV/0!\n",
        "book!/Q1/notes": "C2: Check\n",
    }


def test_a_workbook_may_keep_its_parts_anywhere(ws, project):
    book = openpyxl.Workbook()
    book.active.append(["depot", 10])
    parts = {
        n.removeprefix("xl/"): d.replace(b"xl/", b"") for n, d in unzipped(saved(book)).items()
    }
    assert load(ws, project, {"a.xlsx": zipped(parts)})[0] == {"a.xlsx!/Sheet": "depot,10\n"}


@pytest.mark.parametrize("stated", [1, 3, 90])
def test_an_old_workbook_may_miscount_its_strings(ws, project, stated):
    words = ["depot", "Я" * 9000, "North"]  # The second goes on in further records.
    sheet = (book := xlwt.Workbook()).add_sheet("S")
    for at, text in enumerate(words):
        sheet.write(at, 0, text)
    before, counts, after = saved(book).partition(pack("<2I", 3, 3) + b"\5\0")
    assert counts
    (project / "a.xls").write_bytes(before + pack("<2I", 3, stated) + b"\5\0" + after)
    ws.load("t", path="a.xls")
    assert [m["line"] for m in ws.search("t", "^(depot|Я{9000}|North)$")["matches"]] == [1, 2, 3]


def package(kind):
    link = f'<Relationships><Relationship Id="a" Type="x/{kind}" Target="a.xml"/></Relationships>'
    return zipped({"_rels/.rels": link, "a.xml": "<a/>"})


def test_documents_that_are_not_read_are_refused_by_name(ws, project):
    files = {
        "a.pages": (zipped({"Index/Document.iwa": "x"}), "Apple Pages"),
        "b.numbers": (zipped({"index.xml": "<a/>"}), "Apple Numbers"),
        "c": (zipped({"index.apxl": "<a/>"}), "Keynote"),
        "d.docx": (package("document"), "Visio"),
        "e": (package("fixedrepresentation"), "XPS"),
        "f.odg": (opendocument("graphics", ""), "OpenDocument drawing"),
        "g.doc": (compound_file({"VisioDocument": b"x"}), "Visio"),
        "h": (compound_file({"EncryptedPackage": b"x"}), "encrypted"),
        "i.xlsb": (
            zipped({"[Content_Types].xml": "<a/>", "xl/workbook.bin": ""}),
            "binary workbook",
        ),
    }
    others = {"z.nupkg": package("manifest"), "site.zip": zipped({"index.xml": "<a/>"})}
    texts, skipped = load(ws, project, {name: data for name, (data, _) in files.items()} | others)
    assert {name.partition("!")[0] for name in texts} == set(others)
    for name, (_, real_name) in files.items():
        assert real_name in skipped[name]


@pytest.mark.parametrize("kind", ["parquet", "sqlite"])
def test_tables_are_searchable_and_queryable_without_a_suffix(ws, project, kind):
    rows = "SELECT 'José \"Pepe\" Peña' AS name, 7 AS amount UNION ALL SELECT 'Bo', 5"
    if kind == "parquet":
        duckdb.sql(rows).write_parquet(str(project / "data"))
    else:
        with closing(sqlite3.connect(project / "data")) as database:
            database.execute(f"CREATE TABLE people AS {rows}")
    ws.load("t", path="data")
    assert [match["line"] for match in ws.search("t", 'José "Pepe"')["matches"]] == [1]
    assert ws.sql("SELECT sum(amount) AS total FROM t")["rows"] == [{"total": 12}]


def test_times_and_truth_values_in_opendocument_are_as_in_excel(ws, project):
    values = ['time-value="PT17H05M00S"', 'time-value="PT30H00M01S"', 'boolean-value="true"']
    cells = "".join(f"<table-cell {value}><p>shown</p></table-cell>" for value in values)
    data = opendocument("spreadsheet", f'<table name="S"><table-row>{cells}</table-row></table>')
    assert load(ws, project, {"a.ods": data})[0] == {"a.ods!/S": "17:05:00,30:00:01,TRUE\n"}
