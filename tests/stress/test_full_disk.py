"""A disk that is really full: a small file system, mounted where only one process sees it."""

import errno
import os
import shutil

import pytest
from support.fakes import text_of
from support.interfaces import until
from support.office import zipped
from support.stress import small_disk, times
from support.tickets import ASK, LABELS, labeller, tickets, truth

from rlm_core import StoreError

TEXT = "".join(f"line {n} has the word w{n * 7919 % 100_003}\n" for n in range(30_000))
MAP = {"instruction": ASK, "context_name": "tickets", "output_name": "out", "labels": LABELS}


@pytest.fixture
def disk(tmp_path, monkeypatch, ollama):
    ollama.window, ollama.respond = 32_768, labeller()
    with small_disk(tmp_path, monkeypatch) as disk:
        disk.call("load", name="t", content=TEXT)
        disk.call("load", name="old", content="old")
        disk.call("chunk", name="t", size=10_000)
        yield disk


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("load", {"name": "old", "path": "folder"}),
        ("filter", {"name": "t", "output_name": "old", "pattern": "word"}),
        ("transform", {"name": "t", "output_name": "old", "transform": "sort"}),
        ("chunk", {"name": "t", "size": 1}),
        ("search", {"name": "t", "query": "word", "filter": "bm25", "options": {"unit": "lines"}}),
        ("store_result", {"name": "r", "result": TEXT}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_work_fails_cleanly_until_there_is_room(disk, project, operation, arguments):
    (project / "folder").mkdir()
    (project / "folder" / "a.txt").write_text("small")
    (project / "folder" / "b.zip").write_bytes(zipped({"inner.txt": TEXT}))
    for free in range(0, 8_000_000, times(400_000, 20_000)):
        disk.call("close")
        disk.leave(free)
        reply = disk.call(operation, **arguments)
        assert disk.debris() == []
        if "error" not in reply:
            break
        assert (reply["error"], "Free some space" in reply["message"]) == ("store_error", True), (
            reply
        )
        until(lambda least=free - (1 << 17): shutil.disk_usage(disk.root).free >= least)
        assert disk.call("slice", name="old")["text"] == "old"
        assert disk.call("inspect", name="t")["chunk_count"] == 3
        assert disk.call("get_results", name="r")["count"] == 0
    assert free
    assert "error" not in reply
    assert not reply.get("skipped")
    assert disk.call("search", name="t", query="word", limit=1)["total"] == 30_000
    assert reply.get("total", 30_000) == 30_000


def test_a_map_that_runs_out_of_space_writes_no_table_and_resumes(disk, ollama):
    for number, free in enumerate(range(0, 1_200_000, times(190_000, 10_000))):
        lines = [f"{number} {line}" for line in tickets(1000, number)]
        disk.call("load", name="tickets", content="\n".join(lines))
        disk.call("close")
        disk.leave(free)
        ollama.prompts.clear()
        reply = disk.call("map", **MAP, concurrency=1)
        rows = [row["result"] for row in disk.call("get_results", name="out")["results"]]
        if "error" in reply:
            assert (reply["error"], rows) == ("store_error", [])
        elif reply["status"] != "completed":
            assert reply["failure"]["error"] == "store_error"
        jobs = disk.call("job")["jobs"]
        assert disk.debris() == []
        disk.empty()
        done = (
            disk.call("job", job_id=jobs[0]["job_id"], action="resume")
            if jobs
            else disk.call("map", **MAP)
        )
        assert done["status"] == "completed"
        assert (
            sum(text_of(prompt).count("\n") + 1 for prompt in ollama.prompts) == 1000
        )  # None twice.
        rows = [row["result"] for row in disk.call("get_results", name="out")["results"]]
        assert rows == list(map(truth, lines))
        disk.call("delete", name="tickets")
        disk.call("delete", name="out", results=True)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_full_disk_can_be_read_and_cleared(disk, restarted):
    disk.call("chunk", name="t", size=1)
    disk.call("store_result", name="r", result=TEXT)
    job_id = disk.call("sub_query", query="q", context_name="old", provider="mock")["job_id"]
    for operation, arguments in [
        ("slice", {"name": "old"}),
        ("job", {"job_id": job_id, "action": "delete"}),
        ("delete", {"name": "r", "results": True}),
        ("delete", {"name": "t"}),
        ("prune", {"older_than": "0.001s"}),
    ]:
        if restarted:
            disk.call("close")
        disk.leave(0)
        assert "error" not in (reply := disk.call(operation, **arguments)), reply
    assert disk.call("list")["total"] == 0
    assert disk.debris() == []
    assert sum(path.stat().st_size for path in disk.store.iterdir()) < 1_000_000


def test_a_full_disk_never_passes_for_an_unreadable_file(ws, project, monkeypatch):
    """Scratch space is let go when its file fails, so the rest of the load would then fit."""

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (project / "a.txt").write_text("small")
    (project / "b.zip").write_bytes(zipped({"inner.txt": "text"}))
    monkeypatch.setattr("tempfile.SpooledTemporaryFile.seek", full)
    with pytest.raises(StoreError, match="Free some space"):
        ws.load("t", path=".")


def test_a_followed_log_stays_readable_until_there_is_room(disk, project):
    (log := project / "a.log").write_text(TEXT * 2)
    disk.call("load", name="log", path="a.log", follow=True)
    log.write_text(TEXT * 4)
    for free in (0, 2_500_000):  # The second is enough to start the append, but not to finish it.
        disk.leave(free)
        reply = disk.call("search", name="log", query="word", limit=0)
        assert (reply["total"], reply["stale"]) == (60_000, True)
    disk.empty()
    assert disk.call("search", name="log", query="word", limit=0)["total"] == 120_000
    assert disk.debris() == []
