import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, strategies as st
from support.interfaces import until

from rlm_core import StoreError, Workspace

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def texts(store):
    return sorted(path.name for path in (store / "texts").iterdir())


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("\r\n\ufeff")))
def test_stored_text_reads_back(ws, text):
    expected = text.removeprefix("\ufeff").replace("\r\n", "\n")
    loaded = ws.load("t", text)
    assert loaded["length"] == len(expected)
    assert loaded["lines"] == len(expected.removesuffix("\n").split("\n")) * bool(expected)
    assert ws.inspect("t", 10**6)["preview"] == expected
    assert not expected or ws.slice("t")["text"] == expected


@pytest.mark.parametrize(
    "name", ["src/main.py", "../up", "a.meta.b", "{tmp}/abs", "x" * 300, "😀", "a'b\"%"]
)
def test_names_are_only_keys(ws, tmp_path, name):
    name = name.replace("{tmp}", str(tmp_path))
    ws.load(name, "text")
    ws.store_result(name, "found")
    assert ws.slice(name)["text"] == "text"
    assert [row["name"] for row in ws.list()["contexts"]] == [name]
    assert {path.name for path in tmp_path.iterdir()} == {"home", "project", "store"}


def test_deleting_frees_everything_but_spares_what_others_share(ws, store):
    ws.load("a", "confidential words")
    ws.load("b", "confidential words")
    ws.search("a", "words", filter="bm25")
    ws.delete("a")
    assert ws.slice("b")["text"] == "confidential words"
    ws.delete("b")
    assert texts(store) == []


@posix
def test_files_are_private(ws, store):
    ws.load("t", "a\nb")
    ws.filter("t", "u", "a")
    paths = [store, *store.rglob("*")]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_each_project_has_its_own_store(monkeypatch, tmp_path):
    monkeypatch.delenv("RLM_DATA_DIR")
    for name in ("one", "two"):
        (tmp_path / name / ".git").mkdir(parents=True)
        (tmp_path / name / "sub").mkdir()
        monkeypatch.chdir(tmp_path / name)
        with Workspace() as ws:
            ws.load("logs", name)
    monkeypatch.chdir(tmp_path / "one" / "sub")
    with Workspace() as ws:
        assert ws.slice("logs")["text"] == "one"


def test_the_data_folder_expands_a_tilde_and_keeps_what_is_not_ours(monkeypatch, tmp_path):
    mine = tmp_path / "home" / "data" / "texts" / "novel"
    mine.mkdir(parents=True)
    monkeypatch.setenv("RLM_DATA_DIR", "~/data")
    with Workspace() as ws:
        ws.load("t", "x")
    assert mine.exists()
    assert (tmp_path / "home" / "data" / "catalog.sqlite").exists()


def test_damaged_text_is_never_served_and_loading_mends_it(ws, store):
    ws.load("t", "whole text")
    (store / "texts" / texts(store)[0] / "text").write_text("whole")
    with pytest.raises(StoreError, match="Load it again"):
        ws.slice("t")
    ws.load("t", "whole text")
    assert ws.slice("t")["text"] == "whole text"


def test_readers_see_the_old_version_or_the_new_one_whole(ws):
    ws.load("t", "0\n" * 20_000)

    def write():
        with Workspace() as other:
            for version in range(1, 40):
                other.load("t", f"{version}\n" * 20_000)

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert ws.search("t", r"\d")["total"] == 20_000
            assert len(set(ws.slice("t")["text"].split())) == 1
        writing.result()


def test_processes_can_make_one_store_at_once(rlm, ws):
    for process in [rlm.start("load", f"c{n}", "--content", n) for n in range(4)]:
        assert process.communicate()[1] == b""
    assert ws.list()["total"] == 4


def test_a_kill_during_a_reload_keeps_the_old_text_and_leaves_nothing(ws, rlm, store):
    ws.load("t", "old")
    with rlm.start("load", "t", "-", stdin=subprocess.PIPE) as loading:
        loading.stdin.write(b"new\n" * 100_000)
        until(lambda: len(texts(store)) == 2)
        ws.load("other", "old")
        assert len(texts(store)) == 2  # A live draft is not swept.
        loading.kill()
        loading.communicate()
    assert ws.slice("t")["text"] == "old"
    ws.delete("other")
    assert len(texts(store)) == 1


@posix
def test_a_full_disk_keeps_the_old_text(ws, project, store):
    ws.load("t", "old")
    (project / "big").write_text("x" * 3_000_000)
    limited = (
        "import resource, sys; from rlm_core.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)); sys.exit(main())"
    )
    command = [sys.executable, "-c", limited, "load", "t", "big", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert '"error":"store_error"' in done.stdout
    assert ws.slice("t")["text"] == "old"
    assert len(texts(store)) == 1
