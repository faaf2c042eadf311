import os

import pytest
from support.interfaces import Mcp

from rlm_core import InputError, NotFoundError, UnreadableError

GERMAN = "Die Prüfung der Größe für Müller ist fällig.\nCafé à la crème: 5 €\n"


def read_back(ws, project, data, **arguments):
    (project / "f").write_bytes(data)
    return ws.load("t", path="f", **arguments), ws.slice("t")["text"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_the_same_however_it_was_saved(ws, project, encoding, line_end):
    loaded, text = read_back(ws, project, GERMAN.replace("\n", line_end).encode(encoding))
    assert text == GERMAN
    assert ("encodings" in loaded) == (not encoding.startswith("utf-8"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как дела у тебя сегодня?\n", "cp1251"),
        ("これは日本語のテキストです。東京は首都です。\n", "cp932"),
        ("name;city\nJosé;Zürich\n", "cp1252"),
        ("plain line\n" * 200_000 + GERMAN, "cp1252"),
        ("\x1b[31mERROR\x1b[0m +AGE- ~{abcd~}\n" * 50, "ascii"),
        ("before a crash\n" * 400 + "\0" * 3000 + "after it\n", "ascii"),
    ],
    ids=range(6),
)
def test_other_text_reads_correctly(ws, project, text, encoding):
    assert read_back(ws, project, text.encode(encoding))[1] == text


def test_a_stray_byte_spoils_only_itself(ws, project):
    loaded, text = read_back(ws, project, GERMAN.encode() + b"\xff" + GERMAN.encode())
    assert (text, loaded["undecodable"]) == (f"{GERMAN}\ufffd{GERMAN}", 1)


@pytest.mark.parametrize("tail", ["\r\n", "😀\n"])
def test_nothing_breaks_where_blocks_meet(ws, project, tail):
    text = "a\n" + "x" * (2**20 - 3) + tail + "b"
    assert read_back(ws, project, text.encode())[1] == text.replace("\r\n", "\n")


def test_a_named_encoding_is_used_or_refused(ws, project):
    assert read_back(ws, project, "é".encode("cp850"), encoding="cp850")[1] == "é"
    for name in ("klingon", "zlib"):
        with pytest.raises(InputError, match="not a text encoding"):
            ws.load("t", path="f", encoding=name)


def test_bad_input_leaves_the_old_text(ws, project):
    ws.load("t", "old")
    (project / "binary").write_bytes(b"\x7fELF\2\1\1" + bytes(range(256)) * 9)
    with pytest.raises(NotFoundError, match=r"nope\.txt"):
        ws.load("t", path="nope.txt")
    with pytest.raises(UnreadableError, match="binary"):
        ws.load("t", path="binary")
    for arguments in ({}, {"content": "x", "path": "binary"}, {"path": ""}, {"path": "a\0"}):
        with pytest.raises(InputError):
            ws.load("t", **arguments)
    assert ws.slice("t")["text"] == "old"


def test_standard_input(rlm, ws):
    assert rlm.json("load", "t", stdin="a\r\nb\n")["lines"] == 2
    assert "empty" in rlm("load", "t", status=2).stderr
    assert ws.search("t", "b")["matches"][0]["source"] == "stdin"


def test_results_say_when_the_source_has_changed(ws, project):
    read_back(ws, project, b"one")
    ws.filter("t", "u", "one")
    assert "stale" not in ws.search("u", "one")
    (project / "f").write_text("other")
    assert ws.search("u", "one")["stale"] is True


def test_the_server_reads_only_allowed_folders(mcp, project, tmp_path):
    (tmp_path / "project-secrets").mkdir()
    secret = tmp_path / "project-secrets" / "key"
    secret.write_text("canary")
    (project / "link").symlink_to(secret)
    (project / "folder").symlink_to(secret.parent)
    for path in (str(secret), "../project-secrets/key", "link", "folder/key", "../absent", "~/x"):
        for tool, arguments in (("load_context", {"name": "t"}), ("ask", {"question": "Key?"})):
            refusal = mcp.error(tool, path=path, **arguments)
            assert refusal["error"] == "path_not_allowed"
            assert "RLM_ALLOWED_DIRS" in refusal["message"]
    assert mcp.error("load_context", name="t", path="-")["error"] == "not_found"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
def test_the_server_does_not_wait_on_a_pipe(mcp, project):
    os.mkfifo(project / "pipe")
    assert "regular file" in mcp.error("load_context", name="t", path="pipe")["message"]


@pytest.mark.parametrize("start", ["home", "."])
def test_the_home_folder_is_allowed_only_outright(monkeypatch, tmp_path, start):
    notes = tmp_path / "home" / "notes"
    notes.write_text("x")
    monkeypatch.chdir(tmp_path / start)
    with Mcp(in_process=True) as mcp:
        assert mcp.error("load_context", name="t", path=str(notes))["error"] == "path_not_allowed"
    monkeypatch.setenv("RLM_ALLOWED_DIRS", f"{tmp_path / 'other'}{os.pathsep}~")
    with Mcp(in_process=True) as mcp:
        assert mcp("load_context", name="t", path=str(notes))["length"] == 1


def test_cr_ends_rows_but_not_a_progress_bar(ws, project):
    assert read_back(ws, project, b'a,b\r1,"x\ny"\r2,z\r')[1] == 'a,b\n1,"x\ny"\n2,z\n'
    assert read_back(ws, project, b"10%\r50%\r100%\ndone\n")[0]["lines"] == 2


LOG = b"Dec 10 11:04:45 host sshd[1]: session opened\n" * 2000
MULLER = "user Müller\n".encode()


@pytest.mark.parametrize(
    "data",
    [
        LOG + MULLER + b"Bad protocol \x16\x03\x01\xfc\n",
        LOG + MULLER + b"x \xff\xfe\n",
        b"x\0\n" + LOG + MULLER,
        b"\0" * 4096 + LOG + MULLER,
        LOG + b"\x1b[31mERROR\x1b[0m user M\xfcller\n",
    ],
    ids=range(5),
)
def test_a_few_odd_bytes_do_not_decide_for_a_log(ws, project, data):
    read_back(ws, project, data)
    assert ws.search("t", "Müller")["total"] == 1


def test_undecodable_counts_what_was_lost(ws, project):
    assert read_back(ws, project, "\ufffd".encode() * 10 + b"\xff")[0]["undecodable"] == 1
    assert read_back(ws, project, LOG + "full".encode("utf-16-le"))[0]["undecodable"] == 4


def test_stale_sees_new_files_moved_links_and_files_that_a_filter_emptied(mcp, project):
    (project / "logs").mkdir()
    for name in ("logs/a", "b"):
        (project / name).write_text("ok")
    (project / "current").symlink_to("logs/a")
    mcp("load_context", name="folder", path="logs")
    mcp("load_context", name="link", path="current")
    mcp("load_context", name="b", path="b")
    mcp("filter_context", name="b", output_name="errors", pattern="ERROR")
    assert mcp("slice", name="errors") == {"lines": 0, "text": ""}
    assert not any("stale" in mcp("inspect_context", name=name) for name in ("folder", "link"))
    (project / "logs" / "new").write_text("ERROR")
    (project / "b").write_text("ERROR")
    (project / "current").unlink()
    (project / "current").symlink_to("b")
    assert all(
        mcp("search", name=name, query="ERROR")["stale"] for name in ("folder", "link", "errors")
    )


def test_text_given_as_a_path_is_not_found(mcp):
    assert "`content`" in mcp.error("load_context", name="t", path="a\n" * 300)["message"]


def test_a_large_file_that_shrinks_when_decoded_has_no_padding(ws, project):
    loaded, text = read_back(ws, project, b"0123456789abcd\r\n" * 2_200_000)
    assert (loaded["lines"], text) == (2_200_000, "0123456789abcd\n" * 2_200_000)
