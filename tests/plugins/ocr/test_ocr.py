"""Scans, read by the real engine. The images are small, so that it is quick."""

import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image, ImageOps
from support.office import load
from support.pdfs import at, cid_font, document, encoded, grid, scan, with_unicode_map

MARK = "[Read by OCR]"
SENTENCE = "The tenant pays the rent on the first day of each month."
PARAGRAPH = at(20, 30, "The tenant pays the rent on the\nfirst day of each month.")


def small(content):
    return scan(content, 200, 80)


@pytest.mark.parametrize("angle", [0, 90, 180, 270, 4])
def test_a_turned_scan_reads_as_an_upright_one(ws, project, angle):
    image = small(PARAGRAPH).rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    assert load(ws, project, {"a.png": encoded(image, "PNG")}) == (
        {"a.png": f"{MARK}\n{SENTENCE}\n"},
        {},
    )


def test_rows_stay_rows(ws, project):
    rows = [["Depot", "Sold", "Lost"], ["North", "31", "20"], ["South", "1,250", "17"]]
    image = small(grid(rows, [20, 80, 130], y=25, pitch=16))
    texts, _ = load(ws, project, {"a.jpg": encoded(image, "JPEG", quality=90)})
    assert texts["a.jpg"].splitlines()[1:] == [f"| {' | '.join(row)} |" for row in rows]


def test_each_frame_of_a_tiff_is_a_page(ws, project):
    first, *others = (small(at(20, 40, text, 14)) for text in ("Cover sheet", "", "Invoice 4471"))
    data = encoded(first, "TIFF", save_all=True, append_images=others)
    _, skipped = load(ws, project, {"fax": data})
    assert [match["page"] for match in ws.search("t", "Invoice 4471")["matches"]] == [3]
    assert skipped["fax"].endswith("1 of 3 pages: 2")


def test_transparent_and_deep_images_are_read(ws, project):
    image = small(at(20, 40, "Invoice 4471", 14))
    clear = Image.new("RGBA", image.size)
    clear.putalpha(ImageOps.invert(image))
    deep = image.convert("I").point(lambda value: value * 200 + 5000).convert("I;16")
    texts, _ = load(ws, project, {"a.png": encoded(clear, "PNG"), "b.png": encoded(deep, "PNG")})
    assert texts == dict.fromkeys(["a.png", "b.png"], f"{MARK}\nInvoice 4471\n")


SMALL_PAGE = "/CropBox[0 712 200 792]"


def test_only_the_scanned_page_of_a_pdf_is_read_by_ocr(ws, project):
    pages = at(20, 30, "Cover"), "q 200 0 0 80 0 712 cm /P Do Q" + at(130, 70, "EXHIBIT 4")
    data = document(*pages, picture=small(PARAGRAPH), page=SMALL_PAGE)
    texts, skipped = load(ws, project, {"a.pdf": data})
    assert (texts["a.pdf"].splitlines(), skipped) == (["Cover", MARK, SENTENCE, "EXHIBIT 4"], {})
    assert ws.search("t", "the first day")["matches"][0]["page"] == 2


def test_a_broken_text_layer_gives_way_to_ocr(ws, project):
    data = with_unicode_map(PARAGRAPH.replace("/F", "/X"), lambda c: c - 29, page=SMALL_PAGE)
    assert load(ws, project, {"a.pdf": data}) == ({"a.pdf": f"{MARK}\n{SENTENCE}\n"}, {})


def test_a_page_that_is_drawn_as_gibberish_is_not_read(ws, project):
    font = "/C" + cid_font("Arial", "Identity-H", "Identity")
    data = document("BT /C 12 Tf 20 750 Td <002200230024002500260027> Tj ET", fonts=font)
    texts, skipped = load(ws, project, {"a.pdf": data, "z.txt": "fine"})
    assert list(texts) == ["z.txt"]
    assert "for want of a font" in skipped["a.pdf"]


def claiming(side):
    """A PNG whose header says that it is a square of that side."""
    data = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def test_huge_and_damaged_images_are_refused(ws, project):
    cut = encoded(small(PARAGRAPH), "PNG")[:300]
    files = {"a.png": claiming(10_000), "b.png": claiming(90_000), "c.png": cut, "z.txt": "fine"}
    _, skipped = load(ws, project, files)
    assert "over 80,000,000 pixels" in skipped["a.png"]
    assert skipped["b.png"] == skipped["a.png"]
    assert "damaged" in skipped["c.png"]


def test_an_icon_loads_no_model():
    program = (
        "import sys; from rlm_plugin_ocr import rapidocr\n"
        "print(rapidocr(sys.stdin.buffer.read()), 'onnxruntime' in sys.modules)"
    )
    icon = encoded(Image.radial_gradient("L").resize((64, 64)), "PNG")
    done = subprocess.run(
        [sys.executable, "-c", program], input=icon, capture_output=True, check=True
    )
    assert done.stdout.strip() == b"[''] False"
