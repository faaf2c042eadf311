import re
from datetime import date

import openpyxl
import pytest
import xlwt
from openpyxl.utils import range_boundaries
from support.office import saved, unzipped, zipped

from rlm_core import LimitError

PART = "xl/worksheets/sheet1.xml"


def xlsx(rows, merged=(), code=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if code:
        book.active["A1"].number_format = code
    files = unzipped(saved(book))
    # openpyxl would make an object for every cell of a range.
    ranges = "".join(f'<mergeCell ref="{ref}"/>' for ref in merged)
    end = f"</sheetData><mergeCells>{ranges}</mergeCells>".encode()
    return zipped(files | {PART: files[PART].replace(b"</sheetData>", end)})


def xls(rows, merged=(), code=None):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet")
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            shown = "yyyy-mm-dd" if isinstance(value, date) else code
            sheet.write(y, x, value, xlwt.easyxf(num_format_str=shown))
    for left, top, right, bottom in map(range_boundaries, merged):
        sheet.merged_ranges.append((top - 1, bottom - 1, left - 1, right - 1))
    return saved(book)


def ods(rows, merged=()):
    spans = {
        (
            top,
            left,
        ): f'number-rows-spanned="{bottom - top + 1}" number-columns-spanned="{right - left + 1}"'
        for left, top, right, bottom in map(range_boundaries, merged)
    }

    def cell(value, span):
        if value is None:
            return "<covered-table-cell/>"
        name = {str: "string-value", date: "date-value"}.get(type(value), "value")
        return f'<table-cell {name}="{value}" {span}/>'

    return ods_of(
        "".join(
            f"<table-row>{''.join(cell(v, spans.get((y, x), '')) for x, v in enumerate(row, 1))}</table-row>"
            for y, row in enumerate(rows, 1)
        )
    )


def ods_of(rows):
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<m/>",
            "content.xml": f'<d><table name="Sheet">{rows}</table></d>',
        }
    )


@pytest.fixture
def lines_of(ws, project):
    def read(data, **arguments):
        (project / "a.xls").write_bytes(data)
        assert ws.load("t", path="a.xls")["skipped"] == []
        return ws.slice("t", **arguments)["text"].splitlines()

    return read


_ = None
MERGES = {
    "text downwards": (
        [["East", "a", 1], [_, "b", 2], [_, "c", 4], [_, "d", 8]],
        ["A1:A3"],
        ["East,a,1", "East,b,2", "East,c,4", ",d,8"],
    ),
    "text and dates after numbers": (
        [[1, date(2024, 2, 29), "77"], [2]],
        ["B1:B2", "C1:C2"],
        ["1,2024-02-29,77", "2,2024-02-29,77"],
    ),
    "title and note": (
        [["Report"], [], ["a", "b", "c"], [_, "Provisional"]],
        ["A1:C2", "B4:C4"],
        ["Report,,", "", "a,b,c", ",Provisional,"],
    ),
    "two rows of headings": (
        [["Region", "Sales", _, "Costs"], [_, "Q1", "Q2", "Q1", "Q2"]],
        ["A1:A2", "B1:C1", "D1:E1"],
        ["Region,Sales,Sales,Costs,Costs", "Region,Q1,Q2,Q1,Q2"],
    ),
    "years as headings": (
        [["Region", 2023, _, 2024], [_, "Q1", "Q2", "Q1", "Q2"]],
        ["B1:C1", "D1:E1"],
        ["Region,2023,2023,2024,2024", ",Q1,Q2,Q1,Q2"],
    ),
    "totals": ([["Total", _, 2024]], ["A1:B1"], ["Total,,2024"]),
    "an amount sideways": ([["Total", _, 15]], ["A1:B1", "C1:D1"], ["Total,,15"]),
    "a block beside numbers": ([["East", _, 1], [_, _, 2]], ["A1:B2"], ["East,,1", "East,,2"]),
    "a key and a fee": (
        [["a", 1001, 2, 9.5, 7], ["b", _, 3, _, 8], ["c", _, _, _, 9]],
        ["B1:B3", "D1:D3"],
        ["a,1001,2,9.5,7", "b,1001,3,,8", "c,1001,,,9"],
    ),
    "a key and a fee with no other number": (
        [[1001, "a", 9.5], [_, "b"]],
        ["A1:A2", "C1:C2"],
        ["1001,a,9.5", "1001,b,"],
    ),
    "empty rows": ([["East", 1], [], [_, 2]], ["A1:A9"], ["East,1", "", "East,2"]),
    "an empty range": ([[_, 1], [_, 2]], ["A1:A2", "F1:G2"], [",1", ",2"]),
    "a covered value": ([["East", 1], ["West", 2]], ["A1:A2"], ["East,1", "West,2"]),
}


@pytest.mark.parametrize("build", [xlsx, xls, ods])
@pytest.mark.parametrize("case", MERGES)
def test_merged_cells_are_filled_where_that_is_right(lines_of, build, case):
    rows, merged, lines = MERGES[case]
    assert lines_of(build(rows, merged)) == lines


def test_a_total_that_was_never_calculated_keeps_its_label_single(lines_of):
    assert lines_of(xlsx([["Total", _, "=1+1"]], ["A1:B1"])) == ["Total,,=1+1"]


def test_repeated_opendocument_rows_are_filled_apart(lines_of):
    rows = """<table-row><table-cell string-value="a" number-rows-spanned="2"/></table-row>
      <table-row number-rows-repeated="2"><covered-table-cell/><table-cell value="1"/></table-row>"""
    assert lines_of(ods_of(rows)) == ["a,", "a,1", ",1"]


@pytest.mark.parametrize("before_the_boundary", [1, 12, 22])
def test_a_range_is_found_across_blocks_and_with_a_prefix(lines_of, before_the_boundary):
    files = unzipped(xlsx([["a", 1], [_, 2]], ["A1:A2"]))
    start, end = files[PART].split(b'<mergeCell ref="A1:A2"')
    start = start.ljust((1 << 20) - before_the_boundary)
    files[PART] = start + b"<x:mergeCell xmlns:x='urn:x' ref='A1:A2'" + end
    assert lines_of(zipped(files)) == ["a,1", "a,2"]


@pytest.mark.parametrize("build", [xlsx, ods])
def test_a_range_over_the_whole_sheet_adds_little(lines_of, build):
    assert lines_of(build([["a"], [_, "b"]], ["A1:XFD1048576"])) == ["a,", "a,b"]


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr("rlm_core.loading.load.FREE_EXPANSION", 1_000_000)


@pytest.mark.parametrize(
    ("rows", "merged"),
    [
        ([["a", "x" * 30_000]], ["B1:IV1"]),
        ([["x" * 30_000], *[[_, 1]] * 200], ["A1:A201"]),
    ],
    ids=["sideways", "downwards"],
)
def test_filling_counts_towards_the_size_limit(lines_of, small_limit, rows, merged):
    with pytest.raises(LimitError, match="RLM_MAX_EXPANSION"):
        lines_of(xlsx(rows, merged))


def test_padding_counts_towards_the_size_limit(lines_of, small_limit):
    rows = """<table-row number-rows-repeated="9000"><table-cell value="1"/></table-row>
      <table-row><table-cell value="1" number-columns-repeated="256"/></table-row>"""
    with pytest.raises(LimitError, match="RLM_MAX_EXPANSION"):
        lines_of(ods_of(rows))


def test_a_sheet_counts_once_towards_the_size_limit(lines_of, small_limit):
    files = unzipped(xlsx([["a"]]))
    assert lines_of(zipped(files | {PART: files[PART].ljust(700_000)})) == ["a"]


@pytest.mark.parametrize("build", [xlsx, xls, ods])
def test_every_row_is_as_wide_as_the_widest(lines_of, build):
    lines = lines_of(build([["a", "b"], *[[1, 2]] * 1500, [], [3, 4, _, "note"]]))
    assert lines == ["a,b,,", *["1,2,,"] * 1500, "", "3,4,,note"]


def test_padding_follows_a_line_break_and_stops_at_256_cells(lines_of):
    assert lines_of(xlsx([["a\nb"], [1] * 300])) == ['"a', 'b"' + "," * 255, ",".join("1" * 300)]


@pytest.mark.parametrize("build", [xlsx, xls])
@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (1200.5, '"$"#,##0.00', "$1200.50"),
        (-5, "$#,##0.00;[Red]($#,##0.00)", "-$5.00"),
        (1.2345, r"\$0", "$1.2345"),
        (80, "[$€-407]#,##0", "€80"),
        (80, '#,##0.00 "€"', "€80.00"),
        (80, "[$$-409]0", "$80"),
        (-12, "[$CHF] 0.00", "-CHF 12.00"),
        (12, r"#,##0.00\ [$zł-415]", "zł 12.00"),
        (12, '"R$" 0', "R$12"),
        (1200, '0,"K$"', "$1200"),
        (7, r'_-"£"* #,##0.00_-;\-"£"* #,##0.00_-;_-"£"* "-"??_-;_-@_-', "£7.00"),
        (7, r"#,##0.00\ _€", "7.00"),
        (7, "[$-409]0.00", "7.00"),
        (7, '0 "CHF"', "7"),
        (45351, "[$-409]d-mmm-yy", "2024-02-29"),
        (0.075, "0.00%", "7.50%"),
    ],
)
def test_a_number_keeps_its_currency_or_percent_sign(lines_of, build, value, code, text):
    assert lines_of(build([[value]], code=code)) == [text]


@pytest.mark.parametrize(
    ("key", "text"), [(5, "¤3"), (6, "¤3"), (7, "¤3.00"), (8, "¤3.00"), (42, "¤3"), (44, "¤3.00")]
)
def test_a_built_in_currency_format_has_no_symbol_of_its_own(lines_of, key, text):
    files = unzipped(xlsx([[3]], code="0.00"))
    files["xl/styles.xml"] = re.sub(
        rb'numFmtId="2"', b'numFmtId="%d"' % key, files["xl/styles.xml"]
    )
    assert lines_of(zipped(files)) == [text]
    code = xlwt.Style.StyleCollection._std_num_fmt_list[key if key < 23 else key - 14]
    assert lines_of(xls([[3]], code=code)) == [text]


def test_an_old_workbook_may_state_the_symbol_of_a_built_in_format(lines_of):
    book = xlwt.Workbook()
    book._Workbook__styles._num_formats['"£"0.00'] = 7
    book._Workbook__styles._all_num_formats = lambda: xlwt.BIFFRecords.NumberFormatRecord(
        7, '"£"0.00'
    ).get()
    book.add_sheet("S").write(0, 0, 3, xlwt.easyxf(num_format_str='"£"0.00'))
    assert lines_of(saved(book)) == ["£3.00"]


@pytest.mark.parametrize(
    ("attributes", "shown", "text"),
    [
        ('value-type="currency" currency="USD" value="-1200.55"', "($1,201)", "-$1200.55"),
        ('value-type="currency" currency="EUR" value="80"', "80 EUR", "€80"),
        ('value-type="currency" currency="CAD" value="12"', "$12", "CAD 12"),
        ('value-type="currency" value="12"', "12 kr", "¤12"),
        ('value-type="float" value="12"', "£12", "£12"),
        ('value-type="percentage" value="0.075"', "8 %", "7.5%"),
    ],
)
def test_opendocument_keeps_currencies_and_percent_signs(lines_of, attributes, shown, text):
    row = f"<table-row><table-cell {attributes}><p>{shown}</p></table-cell></table-row>"
    assert lines_of(ods_of(row)) == [text]


def test_a_drawing_that_is_listed_but_was_never_written_costs_no_sheet(ws, project):
    book = openpyxl.Workbook()
    book.active.append(["first"])
    book.create_sheet("Second").append(["second"])
    listing = (
        '<Relationships><Relationship Id="rId1" Type="relationships/drawing" '
        'Target="../drawings/drawing1.xml"/></Relationships>'
    )
    files = unzipped(saved(book)) | {"xl/worksheets/_rels/sheet1.xml.rels": listing}
    (project / "a.xlsx").write_bytes(zipped(files))
    assert ws.load("a", path="a.xlsx")["skipped"] == []
    assert ws.slice("a")["text"] == "first\nsecond\n"
