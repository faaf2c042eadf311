import gzip
import io
import json
from datetime import date, datetime, time, timedelta

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
import xlwt
from openpyxl.comments import Comment
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from support.office import load, paragraph, pdf, run, saved, unzipped, word, zipped

from rlm_core import LimitError, UnreadableError


@pytest.fixture
def text_of(ws, project):
    def read(name, data, **arguments):
        texts, skipped = load(ws, project, {name: data}, **arguments)
        assert not skipped
        return texts[name]

    return read


def six_formats():
    report = docx.Document()
    for cell, text in zip(
        report.add_table(1, 2).rows[0].cells, ["Owner", "FACT Okoye"], strict=True
    ):
        cell.text = text
    return {
        "a.pdf": pdf("Cover", "Filler\nFACT 4471", "End"),
        "b.docx": saved(report),
        "c.html": "<p>FA<b>CT</b> caf&eacute;</p><script>FACT</script>",
        "d.csv": "name;city\r\nFACT José;Zürich\r\n".encode("cp1252"),
        "e.log.gz": gzip.compress(b"start\nFACT rotated\n"),
        "f.txt": "FACT Größe\n".encode("utf-16"),
    }


def test_six_formats_load_in_one_call_and_keep_their_places(mcp, project):
    for name, data in six_formats().items():
        (project / name).write_bytes(data.encode() if isinstance(data, str) else data)
    loaded = mcp("load_context", name="all", path=".")
    assert (loaded["documents"], loaded["skipped"]) == (6, [])
    mcp("filter_context", name="all", output_name="facts", pattern="FACT")
    for name in ("all", "facts"):
        matches = mcp("search", name=name, query="FACT")["matches"]
        assert [(m["source"], m["line"], m.get("page"), m["text"]) for m in matches] == [
            ("a.pdf", 3, 2, "FACT 4471"),
            ("b.docx", 1, None, "| Owner | FACT Okoye |"),
            ("c.html", 1, None, "FACT café"),
            ("d.csv", 2, None, "FACT José;Zürich"),
            ("e.log.gz", 2, None, "FACT rotated"),
            ("f.txt", 1, None, "FACT Größe"),
        ]


def test_a_reload_reuses_what_has_not_changed(ws, project):
    load(
        ws,
        project,
        six_formats()
        | {"g.zip": zipped({"x.txt": "x", "y.pdf": pdf("", "deep"), "id_rsa": "secret"})},
    )
    (project / "c.html").write_text("<p>new</p>")
    again = ws.load("t", path=".")
    assert (again["reused"], len(again["skipped"])) == (7, 1)
    assert [m["page"] for m in ws.search("t", "4471|deep")["matches"]] == [2, 2]


OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.docx", word(paragraph("text"))[:5000], "damaged"),
        ("a.docx", word(""), "no text"),
        ("a.docx", zipped(unzipped(word("")) | {"word/document.xml": "<a><b>"}), "damaged"),
        ("a.xlsx", OLE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.xls", OLE, "damaged"),
        ("a.html", "<script>render()</script>", "`raw`"),
        ("a.html", "", "no text"),
        ("a.ipynb", '{"cells": [3]}', "damaged"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_gives_its_reason_and_spares_the_folder(ws, project, name, data, reason):
    texts, skipped = load(ws, project, {name: data, "z.txt": "fine\n"})
    assert texts == {"z.txt": "fine\n"}
    assert reason in skipped[name]
    with pytest.raises(UnreadableError, match=reason):
        ws.load("t", path=name)


def test_word_keeps_its_order_tables_and_margins(text_of):
    document = docx.Document()
    document.add_heading("Plan", 2)
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "wide"
    table.cell(0, 2).merge(table.cell(1, 2)).text = "tall"
    table.cell(1, 0).text = "two\nlines"
    for index, cell in enumerate(table.cell(2, 1).add_table(1, 2).rows[0].cells):
        cell.text = f"inner{index}"
    last = document.add_paragraph("item", "List Bullet")
    document.add_comment(last.runs, "Sure?", author="Bo")
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.sections[0].footer.paragraphs[0].text = "Acme"
    assert text_of("a.docx", saved(document)).split("\n\n") == [
        "## Plan",
        "| wide |  | tall |\n| two lines |  |  |\n|  | [inner0; inner1] |  |",
        "- item[^comment0]",
        "[^comment0]: Bo: Sure?",
        "Header: Draft",
        "Footer: Acme\n",
    ]


BOX = f"<w:txbxContent>{paragraph('boxed')}</w:txbxContent>"
RAISED = '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>{}</w:t></w:r>'


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        (f"<w:sdt><w:sdtContent>{run('chosen')}</w:sdtContent></w:sdt>", "chosen"),
        (f"<w:ins>{run('new')}</w:ins><w:moveFrom>{run('old')}</w:moveFrom>", "new"),
        (f"<w:del><w:r><w:tab/><w:delText>old</w:delText></w:r></w:del>{run('kept')}", "kept"),
        (f"<w:r><w:instrText>REF a</w:instrText></w:r><w:hyperlink>{run('a')}</w:hyperlink>", "a"),
        (
            f"{run('an')}<mc:AlternateContent><mc:Choice>{BOX}</mc:Choice>"
            f"<mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent>{run('chor')}",
            "anchor\n\nboxed",
        ),
        ("<m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f>", "(1)/(2)"),
        (run("10") + RAISED.format(1) + RAISED.format(2), "10^12"),
        (
            "<w:r><w:t>e</w:t><w:noBreakHyphen/><w:t>ma</w:t><w:softHyphen/><w:t>il</w:t></w:r>",
            "e-mail",
        ),
        ('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>', "[x]"),
    ],
    ids=range(9),
)
def test_word_keeps_what_a_paragraph_shows(text_of, inside, text):
    assert text_of("a.docx", word(f"<w:p>{inside}</w:p>")) == f"{text}\n"


def test_word_keeps_footnotes_and_rows_in_content_controls(text_of):
    cell = f'<w:tc><w:p>{run("a")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p></w:tc>'
    body = f"<w:tbl><w:sdt><w:sdtContent><w:tr>{cell}</w:tr></w:sdtContent></w:sdt></w:tbl>"
    data = word(body, footnotes=f'<w:footnote w:id="2">{paragraph("small print")}</w:footnote>')
    assert text_of("a.docx", data) == "| a[^2] |\n\n[^2]: small print\n"


def test_word_clauses_have_their_numbers(text_of):
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (form, text) in enumerate(
            [("decimal", "%1."), ("lowerLetter", "%1(%2)"), ("upperRoman", "%3")]
        )
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
        '<w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num>'
    )
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{key}"/></w:numPr></w:pPr>{run("x")}</w:p>'
        for key, depth in "10 11 11 10 11 12 12 20 20".split()
    )
    labels = text_of("a.docx", word(body, numbering=numbering)).split()[::2]
    assert labels == "1. 1(a) 1(b) 2. 2(a) I II 7. 8.".split()


def test_external_entities_are_not_read(text_of, tmp_path):
    (tmp_path / "outside").write_text("PRIVATE")
    files = unzipped(word(paragraph("before MARK")))
    declared = f'?><!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "outside").as_uri()}">]>'.encode()
    body = files["word/document.xml"].replace(b"?>", declared, 1).replace(b"MARK", b"&e;")
    assert text_of("a.docx", zipped(files | {"word/document.xml": body})) == "before\n"


def test_an_office_file_that_expands_too_far_is_refused(ws, project):
    data = bytearray(word(paragraph("text")))
    size = data.rindex(b"PK\1\2") + 24
    data[size : size + 4] = (2**31).to_bytes(4, "little")
    (project / "a.docx").write_bytes(data)
    with pytest.raises(LimitError, match="RLM_MAX_EXPANSION"):
        ws.load("t", path="a.docx")


CELLS = [
    (42, "General", "42"),
    (0.1 + 0.2, "General", "0.3"),
    (1234.5, '#,##0.00 "days";[Red]-0', "1234.50"),
    (1.2345, "0.0", "1.2345"),
    (0.07, "0%", "7%"),
    (501, "00000", "00501"),
    (12345, "000-000", "012345"),
    (1.25, "0.00E+00", "1.25"),
    (4111111111111110, "0", "4111111111111110"),
    (True, "General", "TRUE"),
    (date(2024, 2, 29), "dd/mm/yyyy", "2024-02-29"),
    (datetime(2024, 3, 1, 9, 30), "m/d/yy h:mm", "2024-03-01 09:30:00"),
    (time(17, 5), "h:mm AM/PM", "17:05:00"),
    (timedelta(hours=36) / timedelta(1), "[h]:mm", "36:00:00"),
    (5550001234, "yyyy-mm-dd", "5550001234"),
    ('say "a, b"', "General", '"say ""a, b"""'),
]


@pytest.mark.parametrize("kind", ["xlsx", "1904", "xls"])
def test_cells_read_as_people_see_them(ws, project, kind):
    if kind == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("S")
        for row, (value, code, _) in enumerate(CELLS):
            sheet.write(row, 0, value, xlwt.easyxf(num_format_str=code))
        data = saved(book)
    else:
        with xlsxwriter.Workbook(buffer := io.BytesIO(), {"date_1904": kind == "1904"}) as book:
            sheet = book.add_worksheet("S")
            for row, (value, code, _) in enumerate(CELLS):
                sheet.write(row, 0, value, book.add_format({"num_format": code}))
        data = buffer.getvalue()
    texts, _ = load(ws, project, {"a.xls": data})
    assert texts["a.xls!/S"].splitlines() == [text for *_, text in CELLS]


def test_each_sheet_is_a_table_whose_lines_are_its_rows(ws, project):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Q1 Büro")
    sheet["A3"], sheet["C3"], sheet["B5"], sheet["A6"] = "a", "c", "=1+1", "#N/A"
    sheet["A3"].comment = Comment("Ask Bo", "me")
    far = book.create_sheet("Far")
    far["A1"], far["XFD1048576"], far.sheet_state = "near", "corner", "hidden"
    texts, skipped = load(ws, project, {"a.xlsx": saved(book)})
    assert texts["a.xlsx!/Q1 Büro"] == "\n\na,,c\n\n,=1+1,\n#N/A,,\n"
    assert texts["a.xlsx!/Q1 Büro/notes"] == "A3: Ask Bo\n"
    assert skipped == {"a.xlsx!/Sheet": "the sheet has no values"}
    assert ws.search("t", "corner")["matches"][0]["line"] == 1048576


def test_opendocument_sheets_expand_their_repeats(ws, project):
    content = """<d xmlns="urn:d"><table name="S">
      <table-row number-rows-repeated="2"><table-cell number-columns-repeated="16384"/></table-row>
      <table-row number-rows-repeated="2">
        <table-cell number-columns-repeated="2"><p>a<s/><span>b</span></p></table-cell>
        <table-cell value-type="percentage" value="0.15"><p>15 %</p></table-cell>
        <table-cell date-value="2024-02-29"><annotation><p>leap</p></annotation><p>29.2.</p></table-cell>
      </table-row>
      <table-row number-rows-repeated="1048572"><table-cell/></table-row>
    </table><table name="T"><table-row><table-cell value="1.5"/></table-row></table></d>"""
    files = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content}
    texts, _ = load(ws, project, {"a.ods": zipped(files | {"META-INF/manifest.xml": "<m/>"})})
    assert texts == {
        "a.ods!/S": "\n\n" + "a b,a b,15%,2024-02-29\n" * 2,
        "a.ods!/S/notes": "Row 3: leap\n",
        "a.ods!/T": "1.5\n",
    }


def test_an_export_that_only_calls_itself_a_workbook_is_text(text_of):
    assert text_of("a.xls", "a\tb\n1\t2\n") == "a\tb\n1\t2\n"


def test_each_slide_is_a_page(ws, project):
    deck = pptx.Presentation()
    last, _, first = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(3))
    deck.slides._sldIdLst[:] = deck.slides._sldIdLst[::-1]
    first.shapes.title.text = "Results"
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "grouped"
    table = first.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(0, 1).text = "a", "b\nc"
    first.notes_slide.notes_text_frame.text = "pause"
    data = CategoryChartData()
    data.categories = ["Q1", "Q2"]
    data.add_series("Sales", [3, 4.5])
    last.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    _, skipped = load(ws, project, {"a.pptx": saved(deck)})
    assert [(match["page"], match["text"]) for match in ws.search("t", ".")["matches"]] == [
        (1, "# Results"),
        (1, "grouped"),
        (1, "| a | b c |"),
        (1, "Notes: pause"),
        (3, "|  | Q1 | Q2 |"),
        (3, "| Sales | 3 | 4.5 |"),
    ]
    assert skipped == {"a.pptx": "1 of 3 slides have no text: 2"}


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<style>a{}</style><h2>Big<br><i>n</i>ews</h2>a&nbsp;b\n c<!-- d -->",
            "## Big news\n\na b c",
        ),
        ("<div>a</div><div>b<br>c</div>d</html><p>e", "a\nb\nc\nd\n\ne"),
        ("<table><tr><th>a<td><p>b<p>c<tr><td><td>d</table>", "| a | b c |\n|  | d |"),
        (
            "<table><tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td>d</table>",
            "| a | b |  |\n|  | c | d |",
        ),
        ("<table><tr><td><h1>a</h1><table><tr><td>b<td>c</table></table>", "# a\n\n| b | c |"),
        ("<ol start=3><li><p>a<ul><li>b</ul><li>c</ol>", "3. a\n\n  - b\n4. c"),
        ("<pre>\n# a\n  <b>b</b>c\n</pre>", "```\n# a\n  bc\n```"),
        ("10<sup>6</sup> 1<sup>st</sup> co&shy;op<img alt=Map>", "10^6 1st coop [Image: Map]"),
        ("<div>" * 5000 + "deep", "deep"),
        ('<meta charset="utf-16"><p>Größe für Müller'.encode("cp1252"), "Größe für Müller"),
    ],
    ids=range(10),
)
def test_html_reads_as_a_browser_shows_it(text_of, html, text):
    assert text_of("a.html", html) == f"{text}\n"


def test_html_is_source_in_a_repository_or_when_raw(ws, project, monkeypatch):
    def read(**arguments):
        return load(ws, project, {"site/a.html": "<p>a</p>"}, **arguments)[0]["site/a.html"]

    assert read(raw=True) == "<p>a</p>"
    (project / ".git").mkdir()
    assert read() == "<p>a</p>"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project))
    assert read() == "a\n"


def test_notebooks_keep_cells_and_text_outputs(text_of):
    outputs = [
        {"output_type": "stream", "text": ["1\n", "2\n"]},
        {"data": {"image/png": "QUJD", "text/plain": "<Figure size 6x4>"}},
        {"data": {"text/html": "<b>rich</b>", "text/plain": "<IPython.core.display.HTML object>"}},
        {"output_type": "error", "traceback": ["\x1b[0;31mKeyError\x1b[0m"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Title\n", "![](data:image/png;base64,QUJD)"]},
        {"cell_type": "code", "source": "f()", "outputs": outputs},
    ]
    data = json.dumps({"cells": cells, "metadata": {"language_info": {"name": "python"}}})
    assert text_of("a.ipynb", data).strip().split("\n\n") == [
        "# Title\n![](data:image/png;base64,)",
        "```python\nf()\n```",
        *(f"```output\n{text}\n```" for text in ["1\n2", "<Figure size 6x4>", "rich", "KeyError"]),
    ]
    assert text_of("a.ipynb", data, raw=True) == data
