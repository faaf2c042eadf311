"""Rows, paragraphs, columns and headings in PDFs."""

import re
import textwrap

import pytest
from support.office import load, pdf
from support.pdfs import at, cid_font, document, grid, stream

LEASE = (
    "The tenant pays the rent on the first day of each month, and the landlord keeps the roof and "
    "the walls in good repair for as long as this lease with Acme Holdings is in force."
)
NOTICE = (
    "Either party may end the lease by giving notice in writing at least three months before the "
    "day on which it is to end, and no reason for doing so need be stated in that notice."
)


def wrapped(text, width):
    return textwrap.fill(text, width)


@pytest.fixture
def lines_of(ws, project):
    def read(data):
        texts, skipped = load(ws, project, {"a.pdf": data})
        assert not skipped
        return texts["a.pdf"].splitlines()

    return read


def test_cells_that_one_string_draws_stay_apart(lines_of):
    page = grid([["Depot", "Sold", "Lost"]], [72, 172, 232]) + at(72, 114, "North")
    assert lines_of(document(page + "BT /F 10 Tf 172 678 Td 54.4 Tc (30) Tj ET")) == [
        "| Depot | Sold | Lost |",
        "| North | 3 | 0 |",
    ]


ROWS = [["Item", "Debit", "Credit"], ["Rent", "900", ""], ["Refund", "", "40"], ["Fee", "1", "2"]]
TABLE = ["| Item | Debit | Credit |", "| Rent | 900 |  |", "| Refund |  | 40 |", "| Fee | 1 | 2 |"]
TURNS = ["1 0 0 1 0 0", "0 1 -1 0 800 0", "-1 0 0 -1 612 792", "0 -1 1 0 -400 700"]


@pytest.mark.parametrize("turn", TURNS)
def test_an_empty_cell_keeps_its_place_however_the_page_is_turned(lines_of, turn):
    assert lines_of(document(f"{turn} cm {grid(ROWS, [72, 172, 232])}")) == TABLE


def test_a_table_that_is_drawn_column_by_column_is_read_by_row(lines_of):
    columns = (grid([[row[n]] for row in ROWS], [x]) for n, x in enumerate([72, 172, 232]))
    assert lines_of(document("".join(columns))) == TABLE


def test_signs_that_are_set_apart_stay_with_their_number(lines_of):
    rows = [["Sales", "$", "1,200", "$", "\\(35", "\\)"], ["Costs", "", "800", "", "20", ""]]
    assert lines_of(document(grid(rows, [72, 170, 200, 229, 270, 295]))) == [
        "| Sales | $1,200 | $(35) |",
        "| Costs | 800 | 20 |",
    ]


def test_spaces_of_monospaced_type_that_line_up_divide_no_cells(lines_of):
    rows = [
        "on   CACHE     16   Watch cache files being written",
        "on   SCAN     128   Watch fonts being scanned",
        "off  PARSE     64   Check 12 of them",
        "on   CONFIG 10240   Light match",
    ]
    font = (
        "/C<</Type/Font/Subtype/Type1/BaseFont/Courier/FontDescriptor<</FontName/Courier/Flags 33"
        "/FontBBox[0 -150 600 630]/Ascent 630/Descent -150>>>>"
    )
    page = "".join(
        at(72 + 6 * word.start(), 100 + 12 * number, word[0], font="C")
        for number, row in enumerate(rows)
        for word in re.finditer(r"\S+", row)
    )
    assert lines_of(document(page, fonts=font)) == [
        f"| {' | '.join(row.split(maxsplit=3))} |" for row in rows
    ]


def test_a_raised_digit_does_not_join_its_number(lines_of):
    page = "BT /F 10 Tf 72 700 Td (A total of 250) Tj /F 6 Tf 4 Ts (1) Tj ET"
    assert lines_of(document(page)) == ["A total of 250^1"]


def test_a_footnote_mark_is_no_negative_number(lines_of):
    page = grid([["Sales", "120", "90"], ["Costs", "100", "80"]], [72, 172, 272])
    assert lines_of(document(page + at(200, 96, "(1)", 6)))[0] == "| Sales | 120 ^(1) | 90 |"


def test_wrapped_cells_are_joined_and_rows_are_not(lines_of):
    rows = [
        ["Risk", "Remedy", "Cost"],
        ["The supplier delivers the\nparts late", "Keep a second source in\nNorthern Europe", "12"],
        ["The exchange rate moves\nagainst us", "Buy forward", "7"],
    ]
    assert lines_of(document(grid(rows, [72, 220, 380], pitch=30))) == [
        "| Risk | Remedy | Cost |",
        "| The supplier delivers the parts late | Keep a second source in Northern Europe | 12 |",
        "| The exchange rate moves against us | Buy forward | 7 |",
    ]


def test_rows_under_a_name_that_is_given_once_stay_rows(lines_of):
    rows = [["France", "Paris", "open"], ["", "Lyon", "closed"], ["Spain", "Vigo", "open"]]
    assert lines_of(document(grid(rows, [72, 172, 272])))[1] == "|  | Lyon | closed |"


@pytest.mark.parametrize("width", range(30, 100, 7))
def test_a_paragraph_is_one_line(lines_of, width):
    page = at(72, 100, wrapped(LEASE, width)) + at(72, 220, wrapped(NOTICE, width))
    assert lines_of(document(page)) == [LEASE, NOTICE]


def test_a_double_spaced_paragraph_is_one_line(lines_of):
    rows = [[line] for line in textwrap.wrap(NOTICE, 60)]
    assert lines_of(document(grid(rows, [72], pitch=24))) == [NOTICE]


@pytest.mark.parametrize(
    "lines",
    [
        ["Ada Okoye", "12 Mill Road", "Leeds"],
        ["1. Sign the lease and send it to the landlord", "2. Pay the deposit to the agent"],
        [f"Order {n} was packed and left the depot on time" for n in range(4)],
    ],
)
def test_lines_that_do_not_wrap_stay_apart(lines_of, lines):
    assert lines_of(document(at(72, 100, "\n".join(lines)))) == lines


def test_line_numbers_in_the_margin_do_not_cut_sentences(lines_of):
    rows = [[str(n), line] for n, line in enumerate(textwrap.wrap(f"{LEASE} {NOTICE}", 35), 1)]
    assert lines_of(document(grid(rows, [40, 72]))) == [f"{LEASE} {NOTICE}"]


def test_a_clause_with_a_hanging_number_is_no_table(lines_of):
    assert lines_of(document(at(40, 100, "A.") + at(72, 100, wrapped(LEASE, 70)))) == [
        f"A. {LEASE}"
    ]


@pytest.mark.parametrize("line_by_line", [False, True])
def test_two_columns_are_read_in_turn(lines_of, line_by_line):
    lines = textwrap.wrap(f"{LEASE} {NOTICE}", 45)
    left, right = lines[:5], [*lines[5:], ""][:5]
    if line_by_line:
        page = grid(list(zip(left, right, strict=True)), [72, 310], pitch=12)
    else:
        page = at(72, 100, "\n".join(left)) + at(310, 100, "\n".join(right))
    assert lines_of(document(page)) == [f"{LEASE} {NOTICE}"]


def test_chinese_wraps_without_a_space_even_if_its_font_is_missing(lines_of):
    lines = ["请先核对库存然后再通知客户发货的", "日期和数量。"]
    page = "".join(
        f"BT /C 12 Tf {72 + 12 * x} {700 - 15 * y} Td <{letter.encode('gbk').hex()}> Tj ET "
        for y, line in enumerate(lines)
        for x, letter in enumerate(line)
    )
    fonts = "/C" + cid_font("SimSun", "GBK-EUC-H", "GB1")
    assert lines_of(document(at(72, 50, "Order 17") + page, fonts=fonts)) == [
        "Order 17",
        "".join(lines),
    ]


def test_mapped_glyphs_of_a_missing_font_are_kept(lines_of):
    table = "begincmap 2 beginbfchar <2328> <5e93> <2329> <5b58> endbfchar endcmap"
    font = "/C" + cid_font("Unknown", "Identity-H", "Identity")[:-2] + "/ToUnicode 3 0 R>>"
    page = "BT /C 12 Tf 72 700 Td <2328> Tj 12 0 Td <2329> Tj ET"
    assert lines_of(document(page, fonts=font, objects=[stream(table)])) == ["库存"]


def test_a_sentence_is_on_the_page_where_it_starts(ws, lines_of):
    first, second = textwrap.wrap(LEASE, 95)
    bodies = [first, f"{second}\n{wrapped(NOTICE, 95)}", "The end."]
    lines_of(
        document(
            *(
                at(72, 40, "Lease of Unit 4") + at(72, 100, body) + at(300, 760, str(number))
                for number, body in enumerate(bodies, 1)
            )
        )
    )
    for words, page in [(LEASE, 1), ("Acme Holdings", 1), ("Either party", 2)]:
        assert [match["page"] for match in ws.search("t", words)["matches"]] == [page]


def test_type_sizes_give_sections(ws, lines_of):
    page = at(72, 60, "Lease", 20) + at(72, 100, "Rent", 14) + at(72, 130, wrapped(LEASE, 90))
    page += at(72, 170, "# not a heading") + at(72, 200, "Ending", 10, "B")
    lines = lines_of(document(page + at(72, 220, wrapped(NOTICE, 90))))
    assert lines == ["# Lease", "## Rent", LEASE, "\\# not a heading", "### Ending", NOTICE]
    found = ws.search("t", "notice in writing", filter="bm25")["matches"]
    assert found[0]["section"].startswith("Lease")


def test_the_outline_gives_headings_in_plain_type(lines_of):
    outline = [
        "<</First 4 0 R/Last 4 0 R>>",
        "<</Title(Terms)/Parent 3 0 R/Dest[6 0 R/Fit]/First 5 0 R/Last 5 0 R>>",
        "<</Title(Rent)/Parent 4 0 R/Dest[6 0 R/Fit]>>",
    ]
    page = at(72, 60, "1 Terms") + at(72, 90, "1.1 Rent") + at(72, 120, wrapped(LEASE, 90))
    data = document(page, objects=outline, root="/Outlines 3 0 R")
    assert lines_of(data) == ["# 1 Terms", "## 1.1 Rent", LEASE]


def test_words_broken_at_the_end_of_a_line_are_found(ws, lines_of):
    page = "an inter-\nnational and cost-\neffective, well-\nknown manage-\nment plan"
    lines = lines_of(pdf(page, "Our well-known management"))
    for words in ("an international and", "cost-effective", "well-known management plan"):
        assert ws.search("t", words)["matches"][0]["page"] == 1
    assert "manage-ment" not in "".join(lines)
