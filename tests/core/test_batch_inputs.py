"""What an unfinished batch job reads stays as it is, since its replies are paid for."""

from functools import partial

import pytest
from support.reviews import Reviewer, tables
from support.vendor_batches import batching

from rlm_core import InputError, Workspace

MOODS = ["glad", "sad", "calm"]
JOIN = "SELECT count(*) AS n FROM reviews JOIN films USING (film) WHERE ai_if(body, 'glad')"
BATCH = {"tier": "batch", "wait": 0}


@pytest.fixture
def vendor(monkeypatch):
    with batching("openai", monkeypatch) as server:
        server.respond, server.slow = Reviewer(), True
        yield server


@pytest.fixture
def ws(vendor):
    with Workspace() as workspace:
        for name, text in tables().items():
            workspace.load(name, text)
        yield workspace


def finished(ws, vendor, job_id):
    vendor.work()
    reply = ws.job(job_id, wait=120)
    assert (reply["status"], len(vendor.submitted)) == ("completed", 1)
    return reply


def refused(job_id, change):
    with pytest.raises(InputError, match=rf"Job {job_id} .* rlm_job.* cancel"):
        change()


def test_a_context_cannot_be_replaced_in_any_way(ws, vendor):
    text = ws.slice("reviews")["text"]
    ws.load("reviews", "earlier")
    version = ws.load("reviews", text)["previous_version"]
    job_id = ws.map("Mood?", "reviews", "out", MOODS, **BATCH)["job_id"]
    for change in (
        lambda: ws.load("reviews", "other"),
        lambda: ws.filter("reviews", "reviews", "glad"),
        lambda: ws.transform("films", "reviews", "sort"),
        lambda: ws.sql("FROM films", "reviews"),
        lambda: ws.restore(version),
        lambda: ws.auto_analyze("reviews", "other"),
    ):
        refused(job_id, change)
    ws.load("reviews", text)
    assert finished(ws, vendor, job_id)["coverage"]["read"] == 200
    ws.load("reviews", "other")


def test_cancelling_is_the_way_out(ws):
    job_id = ws.map("Mood?", "reviews", "out", MOODS, **BATCH)["job_id"]
    ws.job(job_id, "cancel", wait=0)
    assert ws.load("reviews", "other")["length"] == 5


def test_chunks_stay_only_if_the_job_reads_them(ws, vendor):
    vendor.respond = lambda _: "Yes"
    ws.chunk("films", size=4)
    job_id = ws.sub_query_batch("Any?", "films", **BATCH)["job_id"]
    refused(job_id, lambda: ws.chunk("films", size=2))
    refused(job_id, lambda: ws.load("films", tables()["films"]))
    ws.chunk("films", size=4)
    assert finished(ws, vendor, job_id)["successful"] == 3
    ws.sub_query("Which?", "films", **BATCH)
    assert ws.chunk("films", size=2)["chunk_count"] == 6


@pytest.mark.parametrize("how", ["sql", "where"])
def test_every_table_of_a_query_stays_and_is_not_refreshed(ws, vendor, project, how):
    (films := project / "films.csv").write_text(tables()["films"])
    ws.load("films", path="films.csv", follow=True)
    if how == "sql":
        job_id = ws.sql(JOIN, **BATCH)["job_id"]
    else:
        where = "film IN (SELECT film FROM films)"
        job_id = ws.map("Mood?", "reviews", "out", MOODS, where=where, **BATCH)["job_id"]
    with films.open("a") as file:
        file.write("f0,drama,ann\n")
    refused(job_id, lambda: ws.load("films"))
    assert ws.sql("FROM films")["total"] == 10
    finished(ws, vendor, job_id)
    assert ws.sql("FROM films")["total"] == 11


def test_a_refused_append_leaves_the_text_whole(ws, vendor, project, monkeypatch):
    monkeypatch.setattr("rlm_core.loading.appends._WORTH_IT", 1)
    (log := project / "a.txt").write_text("so glad\n")
    ws.load("log", path="a.txt")
    job_id = ws.map("Mood?", "log", "out", MOODS, **BATCH)["job_id"]
    with log.open("a") as file:
        file.write("so sad\n")
    refused(job_id, lambda: ws.load("log"))
    assert finished(ws, vendor, job_id)["counts"] == {"glad": 1, "sad": 0, "calm": 0}


@pytest.fixture(params=["map", "sql"])
def over_results(request, ws):
    """Starts a batch job over the results `moods`."""
    ws.map("Mood?", "reviews", "moods", MOODS)
    if request.param == "map":
        return partial(ws.map, "long", "moods", "out", ["yes", "no"], columns=["body"], **BATCH)
    return partial(ws.sql, "SELECT count(*) FROM moods WHERE ai_if(body, 'long')", **BATCH)


def test_results_cannot_be_replaced_and_nothing_is_paid_for_trying(ws, vendor, over_results):
    job_id, asked = over_results()["job_id"], len(vendor.prompts)
    refused(job_id, lambda: ws.map("Mood?", "films", "moods", MOODS))
    assert len(vendor.prompts) == asked
    finished(ws, vendor, job_id)


def test_a_job_does_not_resume_on_other_results(ws, vendor, over_results):
    job_id = over_results()["job_id"]
    ws.job(job_id, "cancel", wait=0)
    vendor.work()
    ws.map("Mood?", "reviews", "moods", MOODS, where="film = 'f1'")
    with pytest.raises(InputError, match=r"'moods' .* Make the call again"):
        ws.job(job_id, "resume", wait=0)
    assert len(vendor.submitted) == 1


def test_deleting_results_cancels_the_batch(ws, vendor, over_results):
    over_results()
    assert "at_vendor" in ws.delete("moods", results=True)
    assert vendor.submitted[0].cancelled


def test_findings_cannot_be_added_to_but_a_job_may_replace_its_own_input(ws, vendor):
    ws.store_result("notes", "so glad")
    job_id = ws.map("Mood?", "notes", "moods", MOODS, **BATCH)["job_id"]
    refused(job_id, lambda: ws.store_result("notes", "so sad"))
    finished(ws, vendor, job_id)
    vendor.slow = False
    assert ws.map("glad", "moods", "moods", ["yes", "no"], tier="batch")["counts"]["yes"] == 1


def test_old_results_that_a_new_job_reads_are_not_pruned(ws, vendor):
    ws.store_result("notes", "so glad")
    ws.store._catalog.query("UPDATE results SET created = 0")
    job_id = ws.map("Mood?", "notes", "moods", MOODS, **BATCH)["job_id"]
    assert ws.prune("1d")["stores"][0]["removed"] == []
    finished(ws, vendor, job_id)


def test_pruning_all_projects_cancels_and_deletes_the_batches_of_each(
    vendor, monkeypatch, tmp_path, rlm
):
    monkeypatch.delenv("RLM_DATA_DIR")
    (tmp_path / "other").mkdir()
    with Workspace(project_dir=tmp_path / "other") as other:
        other.load("t", "so glad")
        other.map("Mood?", "t", "out", MOODS, **BATCH)
    assert "still holds 1" in rlm("prune", "--older-than", "0s", "--all-projects").stdout
    assert vendor.submitted[0].cancelled
    vendor.slow = False
    with Workspace() as own:
        assert ("at_vendor" in own.prune("1d", all_projects=True), vendor.kept) == (False, [])
