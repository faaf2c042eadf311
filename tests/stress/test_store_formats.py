"""Stores of every earlier format open whole, and those of a later one are refused untouched."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import xxhash
from support.fakes import text_of
from support.tickets import ASK, LABELS, tickets, truth

from rlm_core import StoreError, Workspace
from rlm_core.store.catalog import VERSION

STORES = Path(__file__).parents[1] / "support" / "stores"
CHUNKS = ["\n".join(tickets(6)[at : at + 2]) for at in (0, 2, 4)]


@pytest.fixture(params=range(1, VERSION + 1))
def old(request, store):
    with zipfile.ZipFile(STORES / f"format-{request.param}.zip") as archive:
        archive.extractall(store)


def test_its_contexts_and_results_are_whole(old, ws):
    assert [row["name"] for row in ws.list()["contexts"]] == ["documents", "otters", "tickets"]
    for name in ("documents", "otters"):
        found = [
            (m["source"], m["line"], m.get("page"), m["text"])
            for m in ws.search(name, "otter")["matches"]
        ]
        assert found == [
            ("stdin!/report.pdf", 2, 2, "An otter on page two"),
            ("stdin!/notes.txt", 2, None, "No otter"),
        ]
    assert ws.search("documents", "Grüße", filter="bm25")["total"] == 1
    assert [ws.get_chunk("tickets", n).strip() for n in range(3)] == CHUNKS
    assert ws.get_results("notes")["results"] == [
        {"result": "1.10", "metadata": {"chunk": 1}},
        {"result": {"a": [1]}, "metadata": {}},
    ]
    assert [row["result"] for row in ws.get_results("labels")["results"]] == list(
        map(truth, tickets(6))
    )
    assert ws.reduce("labels", sql="SELECT count(*) AS n FROM results")["rows"] == [{"n": 6}]


def test_its_jobs_resume_and_its_replies_are_not_paid_for_again(old, ws, ollama):
    ollama.respond = text_of
    unfinished, finished, mapped = ws.job()["jobs"]
    assert [job["status"] for job in (unfinished, finished, mapped)] == [
        "partial",
        "completed",
        "completed",
    ]
    assert ws.job(finished["job_id"], "trace")["calls_total"] == 3
    for reply in (ws.job(finished["job_id"]), ws.sub_query_batch("Finished?", "tickets")):
        assert [row["response"] for row in reply["results"]] == CHUNKS
    assert ws.map(ASK, "tickets", "again", LABELS)["counts"] == ws.job(mapped["job_id"])["counts"]
    assert ollama.prompts == []
    assert [row["response"] for row in ws.job(unfinished["job_id"], "resume")["results"]] == CHUNKS
    assert len(ollama.prompts) == 1


def test_what_it_holds_survives_a_replacement(old, ws):
    assert ws.slice(ws.load("tickets", "new")["previous_version"])["text"].startswith(CHUNKS[0])


def test_its_spending_is_kept_and_it_can_be_emptied(old, ws, store):
    spending = ws.runtime.spending
    ((day,),) = spending.catalog.query("SELECT day FROM days")
    assert spending.spent(day) == (pytest.approx(0.003), 0)
    for name in ("documents", "otters", "tickets"):
        ws.delete(name)
    assert (ws.job()["jobs"], list((store / "texts").iterdir())) == ([], [])


def test_the_schema_changes_only_with_the_format(store, tmp_path):
    with zipfile.ZipFile(STORES / f"format-{VERSION}.zip") as archive:
        archive.extractall(tmp_path / "kept")

    def schema(folder):
        with Workspace(folder) as ws:
            sql = "SELECT name, sql FROM sqlite_schema"
            catalogs = ws.runtime.store._catalog, ws.runtime.spending.catalog
            return [dict(catalog.query(sql)) for catalog in catalogs]

    assert schema(store) == schema(tmp_path / "kept")


def contents(folder):
    """`-shm` is only SQLite's shared memory, which any reader rebuilds."""
    files = (
        path for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-shm")
    )
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("crashed", [False, True])
def test_a_newer_store_is_refused_untouched(monkeypatch, tmp_path, project, crashed):
    monkeypatch.delenv("RLM_DATA_DIR")
    with Workspace() as ws:
        ws.load("t", "text")
        folder = ws.runtime.store.folder
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {VERSION + 1}")
        shutil.copytree(folder, tmp_path / "as a kill leaves it")
    if crashed:
        shutil.copytree(tmp_path / "as a kill leaves it", folder, dirs_exist_ok=True)
    (folder / "texts" / ("0" * 32)).mkdir()
    (folder / "texts" / ("0" * 32) / "text").write_text("which this version would sweep")
    before = contents(folder)
    with Workspace() as ws:
        for call in (
            ws.list,
            ws.job,
            lambda: ws.load("t", "new"),
            lambda: ws.delete("t"),
            lambda: ws.prune("0s"),
        ):
            with pytest.raises(StoreError, match="newer rlm"):
                call()
        assert any("newer rlm" in row["detail"] and not row["ok"] for row in ws.doctor()["checks"])
    with Workspace(project_dir=tmp_path / "home") as other:
        try:
            said = other.prune("0s", all_projects=True)
        except StoreError as error:
            said = error
        assert "newer rlm" in str(said)
    assert contents(folder) == before


def test_the_shorter_stamps_of_format_1_still_tell_what_is_stale(ws, project, store):
    (project / "a").write_text("text")
    (project / "link").symlink_to("a")
    ws.load("t", path=".")
    stat = (project / "a").stat()
    stamps = {
        str(project): "holds " + xxhash.xxh3_64_hexdigest(b"a/link"),
        str(project / "a"): f"4:{stat.st_mtime_ns}:{stat.st_ctime_ns}",
    }
    ws.store._catalog.query("UPDATE layouts SET watched = ?", json.dumps(stamps))
    with Workspace(store) as upgraded:
        assert "stale" not in upgraded.slice("t")
        (project / "a").write_text("more text")
        assert upgraded.slice("t")["stale"]
