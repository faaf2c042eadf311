"""`rlm doctor` and `rlm prune`."""

import threading
import time
from pathlib import Path

import pytest
from support.fakes import filler

from rlm_core import InputError, Workspace


def problems(reply):
    return [(row["check"], row["detail"]) for row in reply["checks"] if not row["ok"]]


def test_the_doctor_finds_nothing_wrong_with_a_working_set_up(rlm, ollama):
    report = rlm("doctor").stdout
    assert "auto is ollama gemma3:4b, on this machine" in report
    assert "PROBLEM" not in report
    assert ollama.prompts == []


def test_the_doctor_gives_each_problem_with_its_fix(rlm, ws, store, monkeypatch):
    digest = ws.load("t", "text")["hash"]
    (store / "texts" / digest / "text").unlink()
    monkeypatch.setenv("RLM_SANDBOX", "nope")
    monkeypatch.setenv("RLM_PROVIDERS", '{"ollama": {"windw": 1}}')
    found = problems(rlm.json("doctor", status=1))
    assert [check for check, _ in found] == ["store", "sandbox", "providers", "providers"]
    for (_, detail), fix in zip(
        found, ["Load it again", "monty", "window", "RLM_PROVIDER"], strict=True
    ):
        assert fix in detail


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by some days."""
    now = time.time
    return lambda days: monkeypatch.setattr(time, "time", lambda: now() + days * 86_400)


def names(reply, key):
    return sorted((row["kind"], row["name"]) for store in reply["stores"] for row in store[key])


def test_prune_shows_everything_and_removes_only_what_is_old(
    ws, rlm, ollama, project, store, later
):
    ollama.respond = lambda _: "a private reply"
    (project / "a.txt").write_text("an unnamed input")
    ws.load("old", filler(1000))
    ws.store_result("notes", "an old finding")
    job = ws.ask("What?", path="a.txt", strategy="direct")["job_id"]
    everything = [("cache", "a.txt"), ("context", "old"), ("job", job), ("results", "notes")]
    assert names(ws.prune(), "kept") == everything
    assert ws.prune()["stores"][0]["kept"][0]["bytes"] == len(filler(1000))
    assert "Only caches and previous versions expire" in rlm("prune").stdout
    assert names(ws.prune("1h"), "removed") == []
    later(10)
    ws.load("new", "text")
    assert names(ws.prune("1w", dry_run=True), "would_remove") == everything
    reply = ws.prune("1 week")
    assert (names(reply, "removed"), names(reply, "kept")) == (everything, [("context", "new")])
    left = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert not any(text in left for text in (b"private reply", b"old finding", b"Entry 1"))


def test_use_keeps_a_context_young_but_the_doctor_does_not(ws):
    for name in ("used", "idle"):
        ws.load(name, name)
    time.sleep(0.05)
    moment = time.time()
    time.sleep(0.05)
    ws.slice("used")
    ws.doctor()
    age = time.time() - moment
    assert names(ws.prune(f"{age:.3f}s"), "removed") == [("context", "idle")]


def test_prune_spares_a_running_job_and_its_context(ws, ollama, later):
    go = threading.Event()
    ollama.respond = lambda _: go.wait(30) and "done"
    ws.load("t", "text")
    job = ws.sub_query("q", "t", wait=0.5)["job_id"]
    later(10)
    assert names(ws.prune("1d"), "removed") == []
    go.set()
    assert ws.job(job, wait=30)["response"] == "done"


def test_other_projects_are_pruned_only_on_request(monkeypatch, tmp_path, later):
    monkeypatch.delenv("RLM_DATA_DIR")
    (tmp_path / "other").mkdir()
    with Workspace(project_dir=tmp_path / "other") as other:
        other.load("theirs", "text")
    later(10)
    with Workspace() as workspace:
        assert names(workspace.prune("1d"), "removed") == []
        assert names(workspace.prune("1d", all_projects=True), "removed") == [("context", "theirs")]


@pytest.mark.parametrize("age", ["30", "3m", "3 months", "-1d", "d", ""])
def test_an_unclear_age_removes_nothing(ws, age):
    with pytest.raises(InputError, match="such as"):
        ws.prune(age)


def test_a_store_that_cannot_be_opened_does_not_hide_what_was_pruned(rlm, monkeypatch):
    monkeypatch.delenv("RLM_DATA_DIR")
    rlm("load", "t", "--content", "text")
    broken = Path(rlm.json("prune")["stores"][0]["folder"]).with_name("broken")
    broken.mkdir()
    (broken / "catalog.sqlite").write_text("not a database" * 100)
    own, other = rlm.json("prune", "--older-than", "0s", "--all-projects", status=1)["stores"]
    assert (own["removed"][0]["name"], other["failure"]["error"]) == ("t", "store_error")
