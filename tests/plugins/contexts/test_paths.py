import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest
from support.interfaces import until
from support.office import pdf

from rlm_core import (
    AccessError,
    Extracted,
    InputError,
    NotFoundError,
    UnreadableError,
    Workspace,
    loads,
)
from rlm_core.components import Component
from rlm_plugin_filters import word_index

LOG = "2024-03-01 10:00:00 INFO all is well\n" * 40_000


@pytest.fixture
def reads(ws):
    """The files that a loader has been given."""
    given = []

    @loads(".slow")
    def loader(file, /):
        given.append(file.source)
        yield Extracted([file.text()])

    ws.runtime.registry.add(Component("loaders", "slow", "test", loader))
    return given


def texts(store):
    return sorted((store / "texts").glob("*/text"))


def test_each_interface_takes_a_path(mcp, rlm, ws, project):
    (project / "a.txt").write_text("one\nan otter\nthree\n")
    (project / "b.pdf").write_bytes(pdf("Nothing", "An otter"))
    (project / ".env").write_text("otter=1")
    reply = mcp("search", path=".", query="otter")
    assert [(m["source"], m["line"]) for m in reply["matches"]] == [("a.txt", 2), ("b.pdf", 2)]
    assert reply["skipped_by_reason"] == {"likely a secret": 1}
    assert mcp("slice", path="b.pdf", page=2)["text"] == "An otter\n"
    assert mcp("inspect_context", path=["a.txt", "b.pdf"])["documents"] == 2
    assert rlm.json("search", "--path", ".", "otter")["total"] == 2
    assert rlm("slice", "--path=a.txt", 2, 2).stdout.strip() == "an otter"
    assert ws.list()["contexts"] == []
    for arguments in ({}, {"name": "t", "path": "."}):
        with pytest.raises(InputError, match="exactly one"):
            ws.search(query="otter", **arguments)


def test_only_what_changed_is_read_again(ws, project, reads, ollama):
    for name in "abc":
        (project / f"{name}.slow").write_text("An otter\n")
    with ThreadPoolExecutor() as pool:
        totals = pool.map(lambda _: ws.search(query="otter", path=".")["total"], range(4))
    assert list(totals) == [3] * 4
    (project / "b.slow").write_text("An otter\nTwo otters\n")
    assert ws.search(query="otter", path=".")["total"] == 4
    ws.ask("How many otters?", path=".", strategy="direct")
    assert reads == ["a.slow", "b.slow", "c.slow", "b.slow"]


@pytest.mark.parametrize("where", [{"name": "t"}, {"path": "app.log"}])
def test_an_append_is_written_in_place_and_indexed_alone(ws, project, store, where, monkeypatch):
    monkeypatch.setattr(word_index, "SEGMENT_BYTES", 1 << 16)
    (log := project / "app.log").write_text(LOG)
    if "name" in where:
        ws.load("t", path="app.log", follow=True)
    assert ws.search(query="otter", filter="bm25", **where)["total"] == 0
    (before,) = (text.stat().st_ino for text in texts(store))
    indexed, lines = [], word_index._lines
    monkeypatch.setattr(
        word_index, "_lines", lambda part: indexed.append(part.whole.size) or lines(part)
    )
    with log.open("a") as file:
        file.write("2024-03-01 10:00:01 ERROR an otter\n")
    (match,) = ws.search(query="otter", filter="bm25", **where)["matches"]
    assert (match["line"], [text.stat().st_ino for text in texts(store)]) == (40_001, [before])
    assert sum(indexed) < len(LOG) / 20


def test_an_edit_far_above_an_append_is_seen(ws, project):
    (log := project / "app.log").write_text(LOG)
    assert ws.search(query="ill", path="app.log")["total"] == 0
    log.write_text(LOG[:700_000] + LOG[700_000:].replace("all", "ill", 1) + "more\n")
    assert ws.search(query="ill", path="app.log")["total"] == 1


def test_a_later_page_reads_what_the_first_did(mcp, project):
    (log := project / "app.log").write_text("otter\n" * 30)
    first = mcp("search", path="app.log", query="otter")
    log.write_text("otter\n" * 31)
    rest = mcp("search", path="app.log", query="otter", cursor=first["cursor"])
    assert (len(rest["matches"]), rest["total"], rest["stale"]) == (10, 30, True)


def test_a_copy_gives_no_rights_that_the_caller_lacks(ws, project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a").write_text("classified\n")
    (project / "sub").mkdir()
    for name in ("a", "sub/a"):
        (project / name).write_text("public\n")
    assert ws.search(query="classified", path=outside)["total"] == 1
    ws.load("t", path=outside, follow=True)
    with Workspace(confined=True) as server:
        with pytest.raises(AccessError):
            server.search(query="classified", path=outside)
        assert server.search(query="public", path=[".", "sub/a"])["total"] == 2
        assert server.search(query="public", path=".")["total"] == 2
        (project / "sub").rename(tmp_path / "moved")
        (project / "sub").symlink_to(outside)
        (project / "keep").write_text("text")
        (project / "a").unlink()
        (project / "a").symlink_to(outside / "a")
        assert server.search(query="classified", path=".")["total"] == 0
        with pytest.raises(AccessError):
            server.search(query="classified", path=[".", "sub/a"])
        (outside / "a").write_text("classified\nnew\n")
        assert server.search("t", "new") == {"total": 0, "stale": True, "matches": [], "note": ANY}
        with pytest.raises(AccessError):
            server.load("t")


def test_the_cache_is_bounded_and_can_be_pruned(project, store):
    for name in "abcd":
        (project / name).write_text(name * 1000)
    with Workspace(cache_bytes=2500) as ws:
        for name in "abcd":
            ws.slice(path=name)
            time.sleep(0.02)
        assert sorted(text.read_text()[0] for text in texts(store)) == ["c", "d"]
        for text in texts(store):
            os.utime(text.parent, (0, 0))
        ws.slice(path="a")
        assert len(texts(store)) == 1
        (project / "a").unlink()
        with pytest.raises(NotFoundError):
            ws.slice(path="a")
        assert texts(store) == []
        ws.slice(path="b")
        assert [row["kind"] for row in ws.prune("0s")["stores"][0]["removed"]] == ["cache"]
        assert texts(store) == []


def test_a_copy_that_a_power_cut_spoiled_is_made_again(ws, project, store):
    (project / "a").write_text("An otter\n")
    ws.slice(path="a")
    texts(store)[0].write_text("\0" * 9)
    ws.store._catalog.query("UPDATE contexts SET created = 1")
    assert ws.slice(path="a")["text"] == "An otter\n"


def test_a_pipe_is_read_each_time_and_not_kept(rlm, store):
    for text in ("one", "two"):
        assert rlm("slice", "--path", "-", stdin=text).stdout.strip() == text
    assert texts(store) == []


def test_a_name_alone_refreshes_a_snapshot(ws, rlm, project, tmp_path, monkeypatch):
    for name in ("a.py", "a.txt"):
        (project / name).write_text("old\n")
    ws.load("t", path=".", include="*.py")
    (project / "a.py").write_text("new\n")
    assert ws.slice("t") | {"text": "old\n", "stale": True} == ws.slice("t")
    with pytest.raises(InputError, match="keeps the earlier options"):
        ws.load("t", include="*.txt")
    monkeypatch.chdir(tmp_path)
    assert rlm.json("load", "t")["documents"] == 1
    assert ws.search("t", "new")["matches"][0]["source"] == "a.py"
    rlm("load", "t", stdin="piped")
    assert ws.slice("t")["text"] == "piped"
    with pytest.raises(InputError, match="no record of paths"):
        ws.load("t")
    with pytest.raises(InputError, match="Only files"):
        ws.load("t", "text", follow=True)


def test_a_followed_file_that_is_gone_keeps_its_text(ws, project):
    (log := project / "app.csv").write_text("name,n\na,1\n")
    ws.load("t", path="app.csv", follow=True)
    log.rename(project / "app.csv.1")
    assert ws.slice("t") | {"text": "name,n\na,1\n", "stale": True} == ws.slice("t")
    log.write_text("name,n\nb,2\nc,3\n")
    assert ws.sql("SELECT sum(n) AS n FROM t")["rows"] == [{"n": 5}]


def test_stale_is_never_late(ws, project):
    for number in range(600):
        (project / f"{number}.txt").write_text("text")
    ws.load("t", path=".")
    assert "stale" not in ws.search("t", "text")
    (project / "7.txt").write_text("next")
    assert ws.search("t", "text")["stale"]


def test_a_refresh_keeps_the_tables_that_did_not_change(ws, project, store):
    def totals():
        rows = [ws.sql(f'SELECT sum({n}) AS n FROM "t/{n}.csv"')["rows"] for n in "ab"]
        return rows, {file.stat().st_ino for file in store.glob("texts/*/index-*/rows.parquet")}

    (project / "a.csv").write_text("name,a\nx,1\n")
    (project / "b.csv").write_text("b,city\n2,Oslo\n")
    ws.load("t", path=".", follow=True)
    _, before = totals()
    held = [file.open("rb") for file in store.glob("texts/*/index-*/rows.parquet")]
    (project / "a.csv").write_text("name,a\nx,1\ny,40\n")
    rows, after = totals()
    assert (rows, len(before & after)) == ([[{"n": 41}], [{"n": 2}]], 1)
    for file in held:  # So that no new file got the number of an old one.
        file.close()
    ws.sql('SELECT * FROM "t/a.csv"', output_name="copy")
    with pytest.raises(InputError, match="no record of paths"):
        ws.load("copy")


def test_callers_at_the_same_time_each_read_their_own_pipe(rlm, store):
    with rlm.start("search", "--path", "-", r"(a+)+\1$", stdin=subprocess.PIPE) as slow:
        try:
            slow.stdin.write(b"a" * 60 + b"b\n")
            slow.stdin.close()
            until(lambda: any("draft" not in text.parent.name for text in texts(store)))
            assert rlm("slice", "--path", "-", stdin="two").stdout.strip() == "two"
        finally:
            slow.kill()


def test_a_file_that_becomes_a_folder_is_seen(ws, project):
    for name in ("a.py", "tool"):
        (project / name).write_text("text")
    assert ws.search(query="otter", path="**/*.py")["total"] == 0
    (project / "tool").unlink()
    (project / "tool").mkdir()
    (project / "tool" / "b.py").write_text("otter")
    assert ws.search(query="otter", path="**/*.py")["total"] == 1


def test_a_folder_that_is_swapped_for_its_twin_is_seen(ws, project):
    for name in "ab":
        (project / name).mkdir()
    for name in "ab":  # Without Python's look at each file, both get the same tick of the clock.
        os.write(file := os.open(project / name / "x", os.O_CREAT | os.O_WRONLY), name.encode())
        os.close(file)
    assert ws.slice(path="a")["text"] == "a"
    (project / "a").rename(project / "c")
    (project / "b").rename(project / "a")
    assert ws.slice(path="a")["text"] == "b"


def test_a_file_is_ranked_by_the_suffix_that_it_has_now(ws, project):
    (project / "a.py").write_text('"Jos\\u00e9"\n')
    how = {"query": "José", "path": ".", "filter": "bm25", "options": {"unit": "lines"}}
    assert ws.search(**how)["total"] == 0
    (project / "a.py").rename(project / "a.json")
    assert ws.search(**how)["total"] == 1


def test_a_copy_goes_once_its_files_may_not_be_read(ws, project, store):
    (project / "a").write_text("text")
    ws.slice(path=".")
    (project / "a").rename(project / ".env")
    with pytest.raises(UnreadableError):
        ws.slice(path=".")
    assert texts(store) == []


def test_a_query_s_output_can_be_loaded_over(ws):
    ws.load("t", "name,n\na,1\n")
    ws.sql("SELECT * FROM t", output_name="out")
    with pytest.raises(InputError, match="no record of paths"):
        ws.load("out")
    ws.load("out", "text")
    assert ws.slice("out")["text"] == "text"


def test_a_script_can_start_to_follow_a_context(ws, rlm, project):
    (project / "a").write_text("old")
    ws.load("t", path="a")
    assert "Only files" in rlm("load", "t", "--follow", stdin="piped", status=2).stderr
    rlm("load", "t", "--follow")
    (project / "a").write_text("new")
    assert ws.slice("t")["text"] == "new"


def test_a_followed_file_that_outgrows_the_limit_keeps_its_text(project):
    (project / "a").write_text("old")
    with Workspace(max_bytes=100) as ws:
        ws.load("t", path="a", follow=True)
        (project / "a").write_text("new" * 100)
        assert ws.slice("t") | {"text": "old", "stale": True} == ws.slice("t")


def test_a_server_s_context_is_not_followed_outside_by_the_user(ws, project, tmp_path):
    (tmp_path / "outside").write_text("classified")
    (project / "a").write_text("public")
    with Workspace(confined=True) as server:
        server.load("t", path="a", follow=True)
        (project / "a").unlink()
        (project / "a").symlink_to(tmp_path / "outside")
        assert ws.inspect("t")["stale"]
        assert server.slice("t")["text"] == "public"


def test_a_followed_folder_is_current_while_a_file_is_locked_away(ws, project):
    for name in "ab":
        (project / name).write_text("text")
    ws.load("t", path=".", follow=True)
    (project / "a").chmod(0)
    if os.access(project / "a", os.R_OK):
        pytest.skip("this user can read any file")
    assert ws.search("t", "text", limit=0) == {"total": 1, "matches": []}
