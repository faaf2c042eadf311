"""What a PDF holds besides text, and what cannot be read without an OCR engine."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from support.office import load, pdf
from support.pdfs import WHOLE_PAGE, at, cid_font, document, encoded, scan, stream, with_unicode_map

from rlm_core import UnreadableError
from rlm_plugin_documents import pdf_workers

LOCKED = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>"
SENTENCE = "The tenant pays the rent each month to the owner of the estate"


@pytest.fixture(autouse=True)
def no_engine(project, monkeypatch):
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "ocr")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (pdf("", ""), "blank"),
        (pdf("text", trailer=LOCKED), "encrypted"),
        (pdf("text")[:60], "damaged"),
        (pdf("text").replace(b"Kids[4 ", b"Kids[9 "), "every page"),
    ],
    ids=range(4),
)
def test_an_unreadable_pdf_gives_its_reason_and_spares_the_folder(ws, project, data, reason):
    texts, skipped = load(ws, project, {"a.pdf": data, "z.txt": "fine\n"})
    assert texts == {"z.txt": "fine\n"}
    assert reason in skipped["a.pdf"]
    with pytest.raises(UnreadableError, match=reason):
        ws.load("t", path="a.pdf")


def test_scanned_pages_are_reported_even_with_a_stamp_and_blank_ones_are_not(ws, project):
    pages = WHOLE_PAGE, at(72, 72, "Two"), "", WHOLE_PAGE + at(500, 770, "EXHIBIT 4"), WHOLE_PAGE
    data = document(*pages, picture=scan(at(72, 72, SENTENCE)))
    _, skipped = load(ws, project, {"a.pdf": data})
    assert skipped["a.pdf"].startswith("scanned pages")
    assert "pip install ./plugins/ocr" in skipped["a.pdf"]
    assert skipped["a.pdf"].endswith("3 of 5 pages: 1, 4-5")
    assert [match["page"] for match in ws.search("t", ".")["matches"]] == [2, 4]


def test_backgrounds_and_scans_that_have_text_are_not_reported(ws, project):
    logo, shaded = scan(at(72, 72, SENTENCE)), Image.linear_gradient("L")
    files = {
        "slides.pdf": document(
            *(WHOLE_PAGE + at(72, 300, t) for t in ("Hi", SENTENCE)), picture=logo
        ),
        "cover.pdf": document(WHOLE_PAGE + at(72, 300, "Report"), picture=shaded),
        "read.pdf": document(f"{WHOLE_PAGE} 3 Tr {at(72, 72, SENTENCE)}", picture=logo),
    }
    texts, skipped = load(ws, project, files)
    assert (texts.keys(), skipped) == (files.keys(), {})


def first_use(code):
    return 33 + list(dict.fromkeys(SENTENCE + chr(code))).index(chr(code))


@pytest.mark.parametrize(
    "target",
    [lambda c: 0xE000 + c, lambda c: c - 29, first_use, lambda c: 0xE0 + c % 32, lambda _: 0xFFFD],
    ids=["private use", "glyph numbers", "subset order", "another code page", "unknown"],
)
def test_gibberish_is_reported_and_left_out(ws, project, target):
    data = with_unicode_map(at(72, 72, SENTENCE, font="X"), target)
    texts, skipped = load(ws, project, {"a.pdf": data, "z.txt": "fine\n"})
    assert list(texts) == ["z.txt"]
    assert skipped["a.pdf"].startswith("pages whose text is garbled; to read them, install")


@pytest.mark.parametrize("target", [lambda c: 0xE000 + c, lambda _: 0, lambda _: 0xFFFD])
def test_a_few_lost_words_are_reported_and_the_rest_is_kept(ws, project, target):
    page = at(72, 72, "\n".join([f"{SENTENCE}."] * 9)) + at(72, 300, "Signed", font="X")
    texts, skipped = load(ws, project, {"a.pdf": with_unicode_map(page, target)})
    assert texts["a.pdf"].count(SENTENCE) == 9
    assert "garbled" in skipped["a.pdf"]


def test_a_symbol_without_unicode_is_no_fault(ws, project):
    page = "".join(at(72, y, "a", font="X") + at(90, y, "Milk and eggs") for y in (72, 90))
    assert not load(ws, project, {"a.pdf": with_unicode_map(page, lambda c: 0xF000 + c)})[1]


def test_a_bitmap_font_with_ascii_codes_is_no_fault(ws, project):
    names = "".join(f"/a{code}" for code in range(128))
    font = (
        "/X<</Type/Font/Subtype/Type3/FontBBox[0 0 500 700]/FontMatrix[.001 0 0 .001 0 0]"
        f"/FirstChar 0/LastChar 127/Widths[{'500 ' * 128}]/Encoding<</Differences[0{names}]>>"
        f"/CharProcs<<{''.join(f'/a{code} 3 0 R' for code in range(128))}>>>>"
    )
    glyph = stream("500 0 0 0 400 700 d1 0 0 400 700 re f")
    data = document(
        at(72, 72, "CONTENTS of the \x0crst part", font="X"), fonts=font, objects=[glyph]
    )
    assert load(ws, project, {"a.pdf": data}) == ({"a.pdf": "CONTENTS of the first part\n"}, {})


def test_glyph_numbers_of_a_missing_font_are_reported(ws, project):
    glyphs = "".join(f"{ord(letter) - 29:04x}" for letter in SENTENCE[:30])
    pages = at(72, 72, "Cover"), f"BT /C 12 Tf 72 700 Td <{glyphs}> Tj ET"
    data = document(*pages, fonts="/C" + cid_font("Arial", "Identity-H", "Identity"))
    texts, skipped = load(ws, project, {"a.pdf": data})
    assert texts == {"a.pdf": "Cover\n"}
    assert skipped["a.pdf"].endswith("includes its fonts; 1 of 2 pages: 2")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP"])
def test_an_image_is_known_by_its_content(ws, project, kind):
    files = {"scan": encoded(Image.new("L", (300, 300)), kind), "cars": "BMW and Audi\n"}
    texts, skipped = load(ws, project, files)
    assert list(texts) == ["cars"]
    assert skipped["scan"].startswith("image; to read its text, install")


def test_form_fields_and_comments_are_on_their_page(ws, project):
    notes = (
        "/Annots[<</Subtype/Widget/FT/Tx/T(Name)/V(Ada)/Rect[0 0 9 9]>>"
        "<</Subtype/Text/Contents(Check this)/Rect[0 0 9 9]>>]"
    )
    data = pdf("Form", page_extra=notes, root_extra="/AcroForm<</Fields[]>>")
    assert load(ws, project, {"a.pdf": data}) == (
        {"a.pdf": "Form\n[Name: Ada]\n[Comment: Check this]\n"},
        {},
    )


def test_attached_files_are_members(ws, project):
    data = document(
        at(72, 72, "Invoice"),
        objects=[stream("total 12\n"), stream(pdf("Terms").decode())],
        root="/Names<</EmbeddedFiles<</Names[(a)<</Type/Filespec/F(sum.txt)/EF<</F 3 0 R>>>>]>>>>",
        page="/Annots[<</Subtype/FileAttachment/Rect[0 0 9 9]/FS<</F(t.pdf)/EF<</F 4 0 R>>>>>>]",
    )
    assert load(ws, project, {"a.pdf": data}) == (
        {"a.pdf": "Invoice\n", "a.pdf!/sum.txt": "total 12\n", "a.pdf!/t.pdf": "Terms\n"},
        {},
    )


def test_pages_keep_their_order_across_workers_and_threads(ws, project):
    def read(name):
        pages = [f"{name} {number}." for number in range(200)]
        (project / name).write_bytes(pdf(*pages))
        ws.load(name, path=name)
        return ws.slice(name)["text"].splitlines() == pages

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(read, [f"{n}.pdf" for n in range(6)]))


def test_a_large_file_is_read_from_a_copy_that_is_then_removed(ws, project, store):
    data = document(at(72, 72, "Large"), objects=[stream("0" * 2_000_000)])
    assert load(ws, project, {"a.pdf": data}) == ({"a.pdf": "Large\n"}, {})
    assert not list(store.rglob("copy.pdf"))


CRASHING = """
exec(compile(open({path!r}).read(), {path!r}, "exec"))
whole = lay_out
lay_out = lambda found: os._exit(9) if found[0].text == "Crash" else whole(found)
"""


@pytest.mark.parametrize("bad", [0, 2])
def test_a_crash_costs_only_its_page(ws, project, tmp_path, monkeypatch, bad):
    reader = pdf_workers.__file__.replace("pdf_workers", "pdf_pages")
    (tmp_path / "pdf_pages.py").write_text(CRASHING.format(path=reader))
    monkeypatch.setattr(pdf_workers, "__file__", str(tmp_path / "pdf_workers.py"))
    pages = ["One.", "Two.", "Three."]
    texts, skipped = load(ws, project, {"a.pdf": pdf(*pages[:bad], "Crash", *pages[bad:])})
    assert texts["a.pdf"].splitlines() == pages
    assert skipped["a.pdf"] == f"damaged pages; get a fresh copy; 1 of 4 pages: {bad + 1}"
