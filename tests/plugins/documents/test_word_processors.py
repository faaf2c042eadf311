import pytest
from support.binary_office import doc
from support.office import load, opendocument, paragraph, run, word, zipped

LEASE = """\
# Lease
The fee is ~~500~~ 750 euros.[^1] Kept on.[^comment1]
5 μg, 10^6, José, Привет
Warranty ends.
4. Clause
| 3 | 0 |
Boxed
[^1]: Noted
[^comment1]: Bo: Sure?
Header: Draft
"""
CELL, ROW = b"\x16\x24\1", b"\x16\x24\1\x17\x24\1"
DOC = doc(
    [
        ("Lease\r", b"", b"\x40\x26\0"),
        "The fee is ",
        ("500", b"\x37\x08\x81", b""),
        "750 euros.\2 Kept ",
        ("gone", b"\0\x08\1", b""),
        "\x13 REF a \x14on\x15.\5\r5 ",
        ("(", b"\x09\x6a\0\0\x6d\xf0", b""),
        "g, 10",
        ("6", b"\x48\x2a\1", b""),
        ", José, Привет\r",
        ("W\r", b"", b"\x2c\x44\x19\0"),
        "arranty ends.\r",
        ("Clause\r", b"", b"\x0b\x46\1\0"),
        ("3\x070\x07", b"", CELL),
        ("\x07", b"", ROW),
    ],
    footnote="\2Noted\r",
    comment="\5Sure?\r",
    header="Draft\r",
    box="Boxed\r",
)
RTF = rb"""{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}
{\f2\fcharset204{\*\panose 02}Arial;}}{\stylesheet{\s1 heading 1;}}{\info{\author Nobody}}
{\header Draft\par}\pard\s1 Lease\par\pard The fee is {\strike 5}{\strike 00}750 euros.
{\footnote\chftn Noted} Kept {\deleted gone}{\field{\*\fldinst REF a}{\fldrslt on}}.
{\*\atnauthor Bo}{\*\annotation Sure?}\par 5 {\f1 m}g, 10{\super 6}, Jos\u233\'65,
 {\f2\'cf\'f0\'e8\'e2\'e5\'f2}{\pict\bin2 }{}\par{\dropcapli3 W\par}arranty ends.\par
{\listtext 4.\tab}Clause\par\trowd\intbl 3\cell 0\cell\row\pard
{\shp{\*\shpinst{\sp{\sn fill}{\sv 1}}{\shptxt Boxed\par}}{\shprslt Boxed}}\par}"""
ODT = opendocument(
    "text",
    "<text:tracked-changes><text:p>gone</text:p></text:tracked-changes><text:h>Lease</text:h>"
    '<text:p>The fee is <text:span text:style-name="Old">500</text:span>750 euros.<text:note>'
    "<text:note-citation>1</text:note-citation><text:note-body><text:p>Noted</text:p>"
    "</text:note-body></text:note><text:s/>Kept on.<office:annotation><creator>Bo</creator>"
    "<text:p>Sure?</text:p></office:annotation></text:p>"
    '<text:p>5 <text:span text:style-name="Greek">m</text:span>g, 10'
    '<text:span text:style-name="Up">6</text:span>, José, Привет</text:p>'
    '<text:p>Warranty ends.</text:p><text:list text:style-name="L">'
    '<text:list-item text:start-value="4"><text:p>Clause</text:p></text:list-item></text:list>'
    "<table:table><table:table-row><table:table-cell><text:p>3</text:p></table:table-cell>"
    "<table:table-cell><text:p>0</text:p></table:table-cell></table:table-row></table:table>"
    "<text:p><drawing:frame><drawing:text-box><text:p>Boxed</text:p></drawing:text-box>"
    "</drawing:frame></text:p>",
    '<style:default-style family="paragraph"/>'
    '<style name="Old" family="text" parent-style-name="Struck"/>'
    '<style name="Struck" family="text"><text-properties text-line-through-style="solid"/></style>'
    '<style name="Greek" family="text"><text-properties font-name="Symbol"/></style>'
    '<style name="Up" family="text"><text-properties text-position="super 58%"/></style>'
    '<list-style name="L"><level level="1" num-format="1" num-suffix="."/></list-style>',
    "<master-page><header><text:p>Draft</text:p></header></master-page>",
)


def text_of(ws, project, name, data, **arguments):
    texts, skipped = load(ws, project, {name: data}, **arguments)
    assert not skipped
    return texts[name].replace("\n\n", "\n")


@pytest.mark.parametrize("name", ["a.doc", "a.rtf", "a.odt", "a.xls", "unnamed"])
@pytest.mark.parametrize("data", [DOC, RTF, ODT], ids=["doc", "rtf", "odt"])
def test_every_format_gives_the_same_text_under_any_name(ws, project, name, data):
    assert text_of(ws, project, name, data) == LEASE


def test_a_damaged_file_is_read_or_reported_and_spares_the_folder(ws, project):
    files = {}
    for kind, data in {"doc": DOC, "rtf": RTF, "odt": ODT}.items():
        for at in range(8, len(data), len(data) // 20):
            files[f"cut{at}.{kind}"] = data[:at]
            files[f"bad{at}.{kind}"] = data[:at] + b"\xff" * 9 + data[at + 9 :]
    texts, skipped = load(ws, project, files)
    assert {*texts, *skipped} == set(files)
    assert all(
        name in skipped or texts[name] == texts["bad8.rtf"] for name in files if "cut" in name
    )
    assert not [reason for reason in skipped.values() if "plugin" in reason.lower()]


def test_sectors_that_lead_in_a_circle_are_damage(ws, project):
    data = bytearray(DOC)
    entry = DOC.index("WordDocument".encode("utf-16-le"))
    data[entry + 116 : entry + 124] = b"\0\0\0\0\0\0\0\x7f"  # 2 GB, from the first sector.
    data[-512:-508] = bytes(4)  # That sector is followed by itself.
    assert "damaged" in load(ws, project, {"a.doc": bytes(data), "z.txt": "z"})[1]["a.doc"]


def test_text_formats_under_a_documents_name(ws, project):
    page = "<html><p>Rent &amp; fees</p></html>"
    files = {"a.doc": page, "b.doc": "Just text\n", "c.rtf": RTF, "d.msg": "int32 x\n"}
    assert load(ws, project, files)[0]["a.doc"] == "Rent & fees\n"
    assert load(ws, project, files, raw=True)[0] == files | {"c.rtf": RTF.decode()}


def styled(text, properties):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(*pieces):
    instruction = "".join(f"<w:instrText>{piece}</w:instrText>" for piece in pieces)
    return f'<w:r><w:fldChar w:fldCharType="begin"/>{instruction}<w:fldChar w:fldCharType="end"/></w:r>'


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        (styled("5", "<w:strike/>") + styled("00", "<w:dstrike/>") + run("750"), "~~500~~ 750"),
        (run("a") + styled(" b ", "<w:strike/>") + run("c"), "a ~~b~~ c"),
        (styled("old", '<w:rStyle w:val="Old"/>'), "~~old~~"),
        (styled("new", '<w:rStyle w:val="Old"/><w:strike w:val="0"/>'), "new"),
        (
            '<w:sym w:font="Wingdings" w:char="F0A8"/><w:sym w:font="Wingdings" w:char="F0FE"/>',
            "☐☑",
        ),
        ('<w:sym w:font="Rare" w:char="F041"/>', "[Rare F041]"),
        (run("5 ") + styled("\uf06d", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        (field("SYMBOL 17", '9 \\f "Symbol"'), "≥"),
        (field("EQ \\o\\ad(\\s\\up 9(きもん),", "鬼門)"), "鬼門(きもん)"),
    ],
    ids=range(9),
)
def test_word_marks_struck_text_and_translates_symbols(ws, project, inside, text):
    styles = '<w:style w:styleId="Old"><w:rPr><w:strike/></w:rPr></w:style>'
    data = word(f"<w:p>{inside}</w:p>", styles=styles)
    assert text_of(ws, project, "a.docx", data) == f"{text}\n"


def test_a_drop_cap_in_word_joins_its_word(ws, project):
    letter = f'<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr>{run("W")}</w:p>'
    assert text_of(ws, project, "a.docx", word(letter + paragraph("arranty"))) == "Warranty\n"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<s>500</s>750 <del>a<br>b</del>", "~~500~~ 750 ~~a~~\n~~b~~"),
        ('<style>.c1{text-decoration: line-through}</style><b class="c0 c1">x</b>.', "~~x~~."),
        ('<table><tr style="text-decoration:line-through"><td>1<td>2', "| ~~1~~ | ~~2~~ |"),
        ("5 <font face=Symbol>m</font>g <i style=\"font-family:'Wingdings'\">þ</i>", "5 μg ☑"),
        ('<p style="font-family:Arial,Symbol">m', "m"),
        ('<div style="float:left">W</div><p>arranty', "Warranty"),
        ('<div style="float:left">A</div><p>Alice', "A Alice"),
        ('<p><img alt="W">arranty', "Warranty"),
        ("<div style='mso-element:dropcap-dropped'><table><tr><td><p>W</table></div><p>ar", "War"),
        ("<div>A</div><p>list", "A\nlist"),
    ],
    ids=range(10),
)
def test_html_marks_struck_text_and_reads_symbols_and_drop_caps(ws, project, page, text):
    assert text_of(ws, project, "a.html", page) == f"{text}\n"


BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container><rootfile full-path="b/p.opf"/></container>',
    "b/p.opf": "<package><metadata><title>Leases</title></metadata><manifest>"
    '<item id="a" href="a%20b.xhtml"/><item id="z" href="z.xhtml"/><item id="m" href="m.xhtml"/>'
    '</manifest><spine><itemref idref="z"/><itemref idref="a"/><itemref idref="m"/></spine></package>',
    "b/z.xhtml": '<?xml version="1.0" encoding="UTF-8"?><html><head><title/><script src="x"/></head>'
    "<body><h1>First</h1><p>José pays</p></body></html>",
    "b/a b.xhtml": '<link rel="stylesheet" href="s.css"/><p><span class="x">Bo</span> pays</p>',
    "b/s.css": "span.x { text-decoration: line-through }",
}


def test_a_book_has_a_document_for_each_chapter_in_reading_order(ws, project):
    texts, skipped = load(ws, project, {"book": zipped(BOOK)})
    assert [(m["source"], m["text"]) for m in ws.search("t", "pays")["matches"]] == [
        ("book!/z.xhtml", "José pays"),
        ("book!/a b.xhtml", "~~Bo~~ pays"),
    ]
    assert texts["book!/metadata"] == "Title: Leases\n"
    assert "missing" in skipped["book!/m.xhtml"]


def test_a_protected_book_is_refused(ws, project):
    locked = {"META-INF/encryption.xml": '<e><CipherReference URI="b/z.xhtml"/></e>'}
    assert "DRM" in load(ws, project, {"a.epub": zipped(BOOK | locked), "z.txt": "z"})[1]["a.epub"]


def test_an_equation_in_rtf_keeps_its_brackets_and_roots(ws, project):
    data = rb"{\rtf1{\mmath{\*\moMath{\md{\me{\mr a+b}}}{\mr c}{\mrad{\me{\mr 2}}}}}\par}"
    assert text_of(ws, project, "a.rtf", data).strip() == "(a+b)croot(2)"
