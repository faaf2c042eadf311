import random
import struct

import pytest
from support.office import pdf, tarred, zipped

from rlm_core import InputError, UnreadableError

NOISE = random.Random(0).randbytes(4000)
PAGE = "<h1>Hi</h1>\n<form>\n<script>eval(x)</script>\n</form>\n"


def catalog():
    """A gettext catalog, whose table of small numbers looks like UTF-16."""
    table = b"".join(struct.pack("<2I", 20, 9000 + n) for n in range(3000))
    return struct.pack("<7I", 0x950412DE, 0, 1500, 28, 12028, 0, 0) + table


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (catalog(), "GNU message catalog"),
        (b"7z\xbc\xaf\x27\x1c\0\4" + NOISE, "7-zip"),
        (b"RIFF\0\1\0\0WAVEfmt \x10\0\0\0\1\0\1\0" + b"\xe0\xe5\xf0" * 9000, "transcribe"),
    ],
    ids=["mo", "7z", "wav"],
)
def test_a_binary_file_is_refused_under_its_real_name(ws, project, data, named):
    (project / "notes.txt").write_bytes(data)
    (project / "other").write_text("text")
    with pytest.raises(UnreadableError, match=named) as refusal:
        ws.load("t", path="notes.txt")
    assert "encoding" not in str(refusal.value)
    assert named in ws.load("t", path=".")["skipped"][0]["reason"]


@pytest.mark.parametrize(
    "data",
    [
        "MZ is where it began\nIrène\n".encode("cp1252"),
        "BM 5, ID3 and GIF89a\nIrène\n".encode("utf-16-le"),
        b"\0" * 4096 + "\x1b[31mIrène\x1b[0m came\n".encode() * 200,
        "ID3\nIrène\x01 came\n".encode() + b"a line\n" * 200,
    ],
)
def test_text_that_starts_like_a_binary_file_is_text(ws, project, data):
    (project / "f").write_bytes(data)
    ws.load("t", path="f")
    assert ws.search("t", "Irène")["total"] >= 1


@pytest.mark.parametrize("name", ["report", "report.zip", "report.gz"])
def test_content_decides_where_the_name_is_wrong(ws, project, name):
    (project / name).write_bytes(pdf("An otter"))
    assert ws.load("t", path=name)["converted"] == {"pdf": 1}
    assert ws.slice("t")["text"] == "An otter\n"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ["Irène", "Peña", "João", "Niccolò", "Noël", "Åsa"]),
        ("Wałęsa", "cp1250"),
        ("Иван", "cp1251"),
        ("Νίκος", "cp1253"),
    ],
)
@pytest.mark.parametrize("rest", ["", ",Asked when the new card would arrive at the address"])
def test_one_rare_name_is_read_in_its_code_page(ws, project, name, encoding, rest):
    rows = (f"{n},{'John Smith' if n % 500 else name}{rest}\n" for n in range(5000))
    (project / "names.csv").write_bytes("".join(rows).encode(encoding))
    ws.load("t", path="names.csv")
    assert ws.search("t", name)["total"] == 10


def write(project, names):
    for name in names:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(PAGE if name.endswith(".html") else "x = 1\n")


@pytest.mark.parametrize(
    ("names", "path", "is_code"),
    [
        (["t.html", "app.py"], ".", True),
        (["t.html", "app.py"], "t.html", True),
        (["t.html", "app.js"], ".", True),
        (["src/resources/t.html", "src/java/App.java"], ".", True),
        (["t.html", "t_files/jquery.js", "t_files/style.css", "notes.txt"], ".", False),
        ([*(f"site/{n}.html" for n in range(9)), "site/t.html", "fetch.sh"], ".", False),
    ],
)
def test_html_beside_source_code_is_source_code(ws, project, names, path, is_code):
    write(project, names)
    assert ("converted" not in ws.load("t", path=path)) == is_code
    found = ws.search("t", r"eval\(|<form", glob="t.html")["matches"]
    assert [match["line"] for match in found] == [2, 3] * is_code


def test_html_is_read_again_once_code_has_joined_it(ws, project):
    write(project, ["pages/t.html"])
    assert ws.load("t", path=".")["converted"] == {"html": 1}
    write(project, ["app.py"])
    ws.load("t", path=".")
    assert ws.search("t", "<form")["total"] == 1


def test_slice_takes_a_page(ws, project):
    (project / "a.pdf").write_bytes(pdf("One", "", "Three"))
    (project / "notes.txt").write_text("No pages")
    ws.load("t", path=".")
    reply = ws.slice("t", page=3)
    assert (reply["source"], reply["page"], reply["text"]) == ("a.pdf", 3, "Three\n")
    (project / "b.pdf").write_bytes(pdf("Uno", "Dos"))
    ws.load("t", path=".")
    assert ws.slice("t", source="b.pdf", page=1)["text"] == "Uno\n"
    for arguments, message in [
        ({"page": 1}, "Give the `source`"),
        ({"page": 2, "source": "a.pdf"}, "no text of page 2"),
        ({"page": 4, "source": "a.pdf"}, "has 3 pages"),
        ({"page": 1, "source": "notes.txt"}, "has 0 pages"),
        ({"page": 1, "end": 2}, "only one of"),
    ]:
        with pytest.raises(InputError, match=message):
            ws.slice("t", **arguments)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_html_in_an_archive_of_code_is_source_code(ws, project, pack):
    (project / "code").write_bytes(pack({"a/t.html": PAGE.encode(), "z/app.py": b"x = 1"}))
    (project / "site").write_bytes(pack({"t.html": PAGE.encode(), "notes.txt": b"x"}))
    assert ws.load("t", path=".")["converted"] == {"html": 1}
    assert [match["source"] for match in ws.search("t", "<form")["matches"]] == ["code!/a/t.html"]
